/**
 * Every record that has ever been put, decoded here and not by the code under test. A life is one epoch of a session.
 * It is kept as it is written, since a deletion leaves nothing to read.
 */
export class History {
  overwritten = [];
  /** Events that were put after their log's deletion. */
  strays = [];
  /** Each is called with every event, and its life. */
  watchers = [];
  #names = new Map();
  #lives = new Map();
  #clock;

  constructor(clock) {
    this.#clock = clock;
  }

  notePut({ pk: { S: pk }, sk: { S: sk }, attempt }, decode) {
    if (pk.startsWith("directory#")) this.#names.set(sk, decode().session ?? this.#names.get(sk));
    if (!pk.startsWith("log#")) return;
    const [, , hash, epoch] = pk.split("#");
    if (!this.#lives.has(pk))
      this.#lives.set(pk, { session: this.#names.get(hash), hash, epoch: Number(epoch), records: [], events: [] });
    const life = this.#lives.get(pk);
    // A stale worker may yet write where a deleted log was.
    if (life.deletion !== undefined) return void this.strays.push(...(decode()?.events ?? []));
    const value = decode();
    if (attempt.S === "deleted") life.deletion = value;
    else if (Number(sk) !== life.records.length + 1) this.overwritten.push(`${life.session}, record ${Number(sk)}`);
    else {
      // Their times are the world's, whatever the writer's clock said.
      const events = value.events.map((event) => ({ ...event, at: this.#clock.now() }));
      life.records.push({ attempt: attempt.S, events });
      life.events.push(...events);
      for (const event of events) for (const watch of this.watchers) watch(life, event);
    }
  }

  /** The event by which the session is taken over just now, if it is. */
  takeoverIn(name) {
    const { events = [] } = this.lives().find(({ session, deletion }) => session === name && !deletion) ?? {};
    const latest = events.findLast(({ kind }) => kind === "taken-over" || kind === "released");
    return latest?.takeover && latest;
  }

  /** Whether any record so far has a message that begins so. */
  holds(text) {
    const isIt = ({ message }) => message?.parts?.some((part) => part.text?.startsWith(text));
    return this.lives().some(({ events }) => events.some(isIt)) || this.strays.some(isIt);
  }

  lives() {
    return [...this.#lives.values()];
  }
}

export const ofKind = (events, kind) => events.filter((event) => event.kind === kind);
export const times = (list, value) => list.filter((item) => item === value).length;
export const resultOf = (events, id) =>
  events.findLast(({ kind, callId }) => kind === "settled" && callId === id)?.result;
export const callsTo = (events, ...tools) => callsIn(events).filter((call) => tools.includes(call.tool));

export const textIn = ({ parts }) => parts[0]?.text ?? "";
export const isChild = ({ session }) => session.startsWith("sub_agent:");

/** The events that end a call. One that becomes a job is settled twice, and neither is its end. */
export function endsOf(events, id) {
  const own = events.filter(({ callId }) => callId === id);
  if (ofKind(own, "job-started").length > 0) return ofKind(own, "job-ended");
  return ofKind(own, "settled");
}

/** A call that was put to a new version of its tool gives way to the one that took its place. */
export function callsIn(events) {
  const reissues = ofKind(events, "reissued");
  const calls = [...events.flatMap(({ calls }) => calls ?? []), ...reissues.map(({ call }) => call)];
  return calls.filter(({ id }) => !reissues.some(({ callId }) => callId === id));
}

export function hasOpenApproval({ events, deletion }) {
  const isOpen = ({ callId }) => !resultOf(events, callId) && callsIn(events).some(({ id }) => id === callId);
  return !deletion && ofKind(events, "approval-asked").some(isOpen);
}
