import type { Agent } from "../agent/define-agent.ts";
import type { People } from "../agent/people.ts";
import { audienceNamed } from "../agent/schedules/audience.ts";
import type { Warning } from "../base/ports.ts";
import type { Alert } from "./alerts.ts";
import { type TurnConfig, turnConfig } from "./config.ts";
import type { Effect, ResultOf } from "./effects.ts";
import { apply } from "./fold.ts";
import type { Peer } from "./input.ts";
import type { Event } from "./record.ts";
import { type Session, type SessionState, type Turn, turnOf } from "./state.ts";

/** What a step knows besides its session and its input. */
export interface Facts {
  session: string;
  nowMs: number;
  /** When a call to the outside must be over, if the step is still to commit. */
  deadlineMs: number;
  isRedelivery: boolean;
  /** False after a write conflict, since the step may have called the model already. */
  mayAsk: boolean;
  isTraced?: boolean;
  newId(): string;
  /** The name of the queue on which a tool runs. */
  queueOf(tool: string): string;
}

/** Events to commit as one record, with the alerts that follow from them. Or effects to perform side by side. */
export type Decision = { events: Event[]; alerts: Alert[] } | { effects: Effect[] };

/** What came of a decision. `results` are in the order of its effects. */
export interface Feedback {
  committed: Session;
  results: unknown[];
  nowMs: number;
}

/** A rule that needs the outside yields a decision, and goes on with the feedback. It never waits or does I/O itself. */
export type Deciding<Result = void> = Generator<Decision, Result, Feedback>;

/** The next record of a session while it is being decided, and the state that it would lead to. */
export class Transaction {
  /** The session as the step found it. */
  readonly loaded: Session;
  /** As of the last record. */
  committed: Session;
  /** With the events since then. */
  state: SessionState;
  /** As of the latest feedback. */
  nowMs: number;
  readonly facts: Omit<Facts, "nowMs">;
  readonly people: People;
  readonly #agent: Agent;
  readonly #events: Event[] = [];
  readonly #alerts: Alert[] = [];
  readonly #warnings: Effect[] = [];

  constructor(session: Session, agent: Agent, facts: Facts) {
    this.loaded = session;
    this.committed = session;
    this.state = session;
    this.nowMs = facts.nowMs;
    this.facts = facts;
    this.people = agent.people;
    this.#agent = agent;
  }

  get turn(): Turn {
    return turnOf(this.state);
  }

  get config(): TurnConfig {
    return turnConfig(this.#agent, this.state);
  }

  /** As the agent has them. `config` has what they came to. */
  get instructions(): Agent["instructions"] {
    return this.#agent.instructions;
  }

  /** The session of a name in `people`, or of a conversation. It throws if the agent has no such. */
  peerNamed(to: string): Peer {
    const { kind, id } = audienceNamed(this.#agent, "A tool", to);
    return { session: id, toPerson: kind === "person" || undefined };
  }

  /** Whether there is anything to commit. */
  get hasEvents(): boolean {
    return this.#events.length > 0;
  }

  add(event: Event): void {
    this.state = apply(this.state, event);
    this.#events.push(event);
  }

  alert(alert: Alert): void {
    this.#alerts.push(alert);
  }

  /** A line for the operator's log, which goes out with the next effect or before the next commit. */
  warn(text: string, { quoted }: Pick<Warning, "quoted"> = {}): void {
    this.#warnings.push({ kind: "warn", text, quoted });
  }

  *perform<Given extends Effect>(effect: Given): Deciding<ResultOf<Given["kind"]>> {
    const [result] = yield* this.performAll([effect]);
    return result as ResultOf<Given["kind"]>;
  }

  *performAll<Given extends Effect>(given: readonly Given[]): Deciding<ResultOf<Given["kind"]>[]> {
    const effects = [...given, ...this.#warnings.splice(0)];
    if (effects.length === 0) return [];
    const { results, nowMs } = yield { effects };
    this.nowMs = nowMs;
    return results.slice(0, given.length) as ResultOf<Given["kind"]>[];
  }

  /** Has the events so far stored, if there are any. If another step has written first, this never comes back. */
  *commit(): Deciding {
    yield* this.performAll([]);
    if (!this.hasEvents) return;
    const { committed, nowMs } = yield { events: this.#events.splice(0), alerts: this.#alerts.splice(0) };
    [this.committed, this.nowMs] = [committed, nowMs];
  }
}
