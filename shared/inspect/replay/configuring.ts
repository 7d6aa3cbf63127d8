import type { Origin } from "../../engine/input.ts";
import type { Configured, Event } from "../../engine/record.ts";
import type { Today } from "./today.ts";

/** The functions of the turn whose recorded answers stand: `instructions`, and the `when` of these tools. */
export interface Pinned {
  instructions: boolean;
  tools: readonly string[];
}

/** A step ran between the record before its own and its commit. */
interface Span {
  fromMs: number;
  toMs: number;
}

type Given = ReturnType<Today["configure"]>;

/** How long before its commit a step may have started a turn, and how finely that time is searched. */
const STEP_MS_MAX = 60_000;
const FINE_MS = 500;

/** Asks today's `instructions` and `when` at the points, and the times, at which a log's were asked. */
export class Configuring {
  /** What they gave then. */
  recorded: Configured | undefined;
  readonly #today: Today;
  readonly #pinned: Pinned | undefined;
  #instructed: Span = { fromMs: 0, toMs: 0 };
  #dueAtMs: number | undefined;

  constructor(today: Today, pinned?: Pinned) {
    [this.#today, this.#pinned] = [today, pinned];
  }

  note(event: Event, span: Span): void {
    if (event.kind !== "turn-started" && event.kind !== "configured") return;
    // Where a tool is lost in the middle of a turn, the instructions are still those of its start.
    if (event.kind === "turn-started" || event.instructions !== this.recorded?.instructions) this.#instructed = span;
    if (event.kind === "configured") this.recorded = event;
    this.#dueAtMs = span.toMs;
  }

  /** Undefined if what it gave last still holds. */
  take(origin: Origin): Given | undefined {
    if (this.#dueAtMs === undefined) return undefined;
    const [pinned, { recorded = {} }] = [this.#pinned, this];
    // Instructions that fail leave no word on the tools.
    const { allowedTools = pinned?.instructions ? recorded.allowedTools : undefined } = this.#today.configure(
      origin,
      this.#dueAtMs,
    );
    this.#dueAtMs = undefined;
    const isPinned = (name: string): boolean => pinned?.tools.includes(name) === true;
    const kept = recorded.allowedTools?.filter(isPinned) ?? [];
    return {
      ...(pinned?.instructions ? recorded : this.#instructions(origin)),
      allowedTools: allowedTools && [...allowedTools.filter((name) => !isPinned(name)), ...kept],
    };
  }

  /** The log has only the time of the commit, and instructions that tell the time were made a little before that. */
  #instructions(origin: Origin): Given {
    const { fromMs, toMs } = this.#instructed;
    const at = (nowMs: number): Given => this.#today.configure(origin, nowMs);
    const [latest, wanted, earliestMs] = [
      at(toMs),
      this.recorded?.instructions,
      Math.max(fromMs - FINE_MS, toMs - STEP_MS_MAX),
    ];
    if (latest.instructions === wanted || at(earliestMs).instructions === latest.instructions) return latest;
    for (let backMs = 1; toMs - backMs >= earliestMs; backMs += backMs < FINE_MS ? 1 : FINE_MS) {
      const earlier = at(toMs - backMs);
      if (earlier.instructions === wanted) return earlier;
    }
    return latest;
  }
}
