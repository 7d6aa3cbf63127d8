import { TRIGGERED } from "../agent/trigger.ts";
import { sum } from "../base/text/tokens.ts";
import { isTriggered } from "../engine/input.ts";
import type { Event, Usage } from "../engine/record.ts";
import { type Known, preview, previewMessage } from "./timeline-known.ts";
import { Spans } from "./timeline-spans.ts";
import type { Span, TimelineTurn } from "./timeline-types.ts";

type Building = Omit<TimelineTurn, "startMs" | "endMs" | "tokens"> & { timesMs: number[] };

/** These also happen between turns. Any other span shows that a turn was running. */
const WITHOUT_TURN: Event["kind"][] = [
  "commanded",
  "edited",
  "said",
  "cleared",
  "withdrawn",
  "undelivered",
  "posted",
  "tainted",
  "ran",
  "gave",
  "parked",
  "assigned",
  "taken-over",
  "released",
];

/** Sorts the spans of one page into turns. It needs no folded state, so it can begin anywhere in a log. */
export class Turns {
  readonly spans: Spans;
  readonly #known: Known;
  readonly #turns: Building[] = [];
  #running: Building | undefined;
  /** The code of the failure that the running turn last reported. */
  #error: string | undefined;
  #hasRunFailed = false;

  constructor(known: Known) {
    this.#known = known;
    this.spans = new Spans(known);
  }

  /** Goes on with the turn that began with these events, on an earlier page. */
  resume(events: readonly Event[]): void {
    const start = events.findLastIndex(({ kind }) => kind === "turn-started");
    if (start === -1) return;
    for (const event of events.slice(start)) this.#describe(event);
    if (this.#running !== undefined) this.#running.beganEarlier = true;
  }

  add(event: Event, atMs: number, position: string): void {
    this.#describe(event);
    const spans = this.spans.begunBy(event, atMs, position);
    this.spans.update(event, atMs);
    if (spans.length === 0 && event.kind !== "turn-started" && event.kind !== "turn-ended") return;
    const turn = this.#turnFor(event, position);
    turn.spans.push(...spans);
    turn.timesMs.push(atMs);
    if (event.kind === "turn-ended") this.#end(turn, event);
  }

  finish(hasLaterPage: boolean): TimelineTurn[] {
    const running = this.#running;
    const isWaiting = running?.spans.some(
      (span) => span.kind === "wait" && ["approval", "event"].includes(span.on) && span.endMs === undefined,
    );
    if (running !== undefined) running.outcome = hasLaterPage ? "continues" : isWaiting ? "waiting" : "running";
    return this.#turns.flatMap(({ timesMs, spans, ...turn }) => {
      const times = [...timesMs, ...spans.flatMap(({ startMs, endMs = startMs }) => [startMs, endMs])].sort(
        (a, b) => a - b,
      );
      const [startMs, endMs] = [times[0], times.at(-1)];
      if (startMs === undefined || endMs === undefined) return [];
      return { ...turn, startMs, endMs, tokens: tokensOf(spans), spans: inOrder(spans) };
    });
  }

  #describe(event: Event): void {
    if (event.kind === "turn-started") {
      const { sender, run, hops } = event.origin;
      const cause = isTriggered(event.origin) ? "trigger" : run ? "schedule" : hops > 0 ? "session" : "message";
      const causedBy = run?.schedule.slice(cause === "trigger" ? TRIGGERED.length : 0);
      this.#running = this.#open({ id: event.id, cause, sender, ...(causedBy && { causedBy }) });
      [this.#error, this.#hasRunFailed] = [undefined, false];
    }
    const turn = this.#running;
    if (turn === undefined) return;
    if (event.kind === "joined") {
      const messages = event.messageIds.flatMap((id) => this.#known.messages.get(id) ?? []);
      const from = turn.request === undefined ? messages[0]?.from : undefined;
      if (from !== undefined && turn.cause !== "background") Object.assign(turn, { cause: "session", causedBy: from });
      if (messages.length > 0) turn.request ??= messages.map(previewMessage).join("\n\n");
    } else if (event.kind === "job-reported") {
      const [tool, request] = [this.#known.calls.get(event.callId)?.tool, this.#known.requests.get(event.callId)];
      Object.assign(
        turn,
        { cause: "background" },
        tool && { causedBy: tool },
        request && { request: preview(request) },
      );
    } else if (event.kind === "said") {
      this.#error = event.reply.error;
    } else if (event.kind === "ran" && event.report.outcome === "failed") {
      this.#hasRunFailed = true;
      this.#error ??= /^E_[A-Z_]+/.exec(event.report.problem ?? "")?.[0];
    }
  }

  #turnFor(event: Event, id: string): Building {
    if (this.#running !== undefined) return this.#running;
    if (event.kind === "commanded" || event.kind === "received" || event.kind === "triggered") {
      const { message } = event;
      const request = event.kind === "commanded" && message.errand === undefined ? previewMessage(message) : undefined;
      const causedBy = event.kind === "triggered" ? "event" : message.errand?.kind;
      return this.#open(
        { id, cause: "command", sender: message.sender, request, ...(causedBy && { causedBy }) },
        "answered",
      );
    }
    if (event.kind === "alerted") return this.#open({ id, cause: "command" }, "answered");
    const last = this.#turns.at(-1);
    if (event.kind === "withheld" || WITHOUT_TURN.includes(event.kind))
      return last ?? this.#open({ id, cause: "command" }, "answered");
    this.#running = this.#open({ id, cause: "unknown" });
    return this.#running;
  }

  #open(about: Omit<Building, "outcome" | "spans" | "timesMs">, outcome: Building["outcome"] = "unknown"): Building {
    const turn = { ...about, outcome, spans: [], timesMs: [] };
    this.#turns.push(turn);
    return turn;
  }

  #end(turn: Building, { remark, isForgotten }: Extract<Event, { kind: "turn-ended" }>): void {
    const hasFailed = this.#hasRunFailed || (remark !== undefined && this.#error !== undefined);
    turn.outcome = hasFailed ? "failed" : remark !== undefined ? "stopped" : isForgotten ? "silent" : "answered";
    if (hasFailed && this.#error !== undefined) turn.error = this.#error;
    this.#running = undefined;
  }
}

function inOrder(given: readonly Span[]): Span[] {
  const spans = given.toSorted((a, b) => a.startMs - b.startMs);
  const families = new Map<string, Span[]>();
  const all: Span[][] = [];
  for (const span of spans) {
    const family = families.get(span.calledBy ?? "") ?? [];
    if (family.push(span) === 1) all.push(family);
    if (span.kind === "tool" && span.calledBy === undefined) families.set(span.callId, family);
  }
  return all.flat();
}

function tokensOf(spans: readonly Span[]): Usage {
  const usages = spans.flatMap((span) => (span.kind === "model" && span.usage) || []);
  const total = (field: keyof Usage): number => sum(usages, (usage) => usage[field] ?? 0);
  return {
    inputTokens: total("inputTokens"),
    outputTokens: total("outputTokens"),
    cachedTokens: total("cachedTokens"),
    cacheWriteTokens: total("cacheWriteTokens"),
  };
}
