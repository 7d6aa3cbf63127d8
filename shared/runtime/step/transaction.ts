import type { Where } from "../../base/ports.ts";
import { apply } from "../../engine/fold.ts";
import type { Event } from "../../engine/record.ts";
import { type Session, type SessionState, type Turn, turnOf } from "../../engine/state.ts";
import type { SessionRef } from "../../storage/keys.ts";
import type { Logs, Snapshot } from "../../storage/log.ts";
import type { AlertCode, AlertContext } from "../operate/alert.ts";

/** The next record of a session while it is being written, and the state that it would lead to. */
export class Transaction {
  /** The session as this step found it. */
  readonly loaded: Session;
  state: SessionState;
  /** The events that this step has committed. */
  readonly written: Event[] = [];
  /** What owners are to be told, once the event at that index has been committed. */
  readonly alerts: { code: AlertCode; context: AlertContext; index: number }[] = [];
  readonly #logs: Logs;
  readonly #where: Where;
  #snapshot: Snapshot;
  #events: Event[] = [];

  /** It keeps `where` up to date, for the operator's log. */
  constructor(logs: Logs, snapshot: Snapshot, where: Where = {}) {
    this.#where = Object.assign(where, { turn: snapshot.state.turn?.id, step: snapshot.state.seq });
    this.#logs = logs;
    this.#snapshot = snapshot;
    this.loaded = snapshot.state;
    this.state = snapshot.state;
  }

  get ref(): SessionRef {
    return this.#snapshot.ref;
  }

  get committed(): Session {
    return this.#snapshot.state;
  }

  get turn(): Turn {
    return turnOf(this.state);
  }

  add(event: Event): void {
    this.state = apply(this.state, event);
    this.#events.push(event);
    this.#where.turn = this.state.turn?.id ?? this.#where.turn;
  }

  alert(code: AlertCode, context: AlertContext = {}): void {
    this.alerts.push({ code, context, index: this.written.length + this.#events.length });
  }

  /** Writes the events so far as one record, if there are any. Throws `WriteConflict`. */
  async commit(): Promise<void> {
    if (this.#events.length === 0) return;
    this.#snapshot = await this.#logs.commit(this.#snapshot, this.#events);
    this.#where.step = this.#snapshot.state.seq;
    this.written.push(...this.#events);
    this.#events = [];
  }
}
