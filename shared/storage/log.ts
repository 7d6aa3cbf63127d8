import { messageOf } from "../errors.ts";
import type { Item, Ports } from "../ports.ts";
import { fold } from "../session/fold.ts";
import { type Event, LogRecord } from "../session/record.ts";
import { withoutOldIds } from "../session/seen.ts";
import { NEW_SESSION, type Session } from "../session/state.ts";
import { readCheckpoint, writeCheckpoint } from "./checkpoint.ts";
import { FIRST_EPOCH, findSession, listSender, listSession } from "./directory.ts";
import { damaged } from "./format.ts";
import { fromItem, type Storage, toItem } from "./items.ts";
import { recordKey, type SessionName, type SessionRef } from "./keys.ts";

/** A session as of one record. */
export interface Snapshot {
  ref: SessionRef;
  state: Session;
  /** The attempt id of that record. */
  attempt?: string;
  /** The record that the latest checkpoint is known to stand for. */
  checkpointSeq: number;
}

/** A checkpoint follows each event that makes the state smaller, and otherwise this many records. */
const CHECKPOINT_RECORDS = 100;
const SHRINKING: Event["kind"][] = ["compacted", "cleared", "set-aside"];

type LogStorage = Storage & Pick<Ports, "warn">;

/** Another step committed the next record first. */
export class LostRace extends Error {
  override readonly message = "Another step wrote to this session first.";
}

/** The logs of one agent's sessions. It keeps the latest few folded, and never trusts one unchecked. */
export class Logs {
  readonly #storage: LogStorage;
  readonly #agent: string;
  readonly #cacheSize: number;
  readonly #cache = new Map<string, Snapshot>();

  constructor(storage: LogStorage, agent: string, cacheSize = 32) {
    this.#storage = storage;
    this.#agent = agent;
    this.#cacheSize = cacheSize;
  }

  async load(session: string): Promise<Snapshot> {
    const cached = this.#cache.get(session);
    const warm = cached && (await this.#catchUp(cached));
    return this.#keep(warm ?? (await this.#loadCold({ agent: this.#agent, session })));
  }

  /** Appends one record, or throws `LostRace`. */
  async commit({ ref, state, checkpointSeq }: Snapshot, events: Event[]): Promise<Snapshot> {
    const storage = this.#storage;
    const [first] = events;
    const parent = state.seq === 0 && first?.kind === "received" ? first.message.from : undefined;
    const record: LogRecord = { atMs: storage.clock.now(), parent, events };
    const next = fold(state, [record]);
    if (state.seq === 0) await listSession(storage, ref);
    for (const sender of next.senders) if (!state.senders.has(sender)) await listSender(storage, ref, sender);
    const item = await toItem(storage, "log", ref, recordKey(ref, next.seq), LogRecord.parse(record));
    if (!(await storage.table.put(item, "if-absent"))) throw new LostRace();
    const snapshot = { ref, state: next, attempt: item.attempt, checkpointSeq };
    const isDue = next.seq - checkpointSeq >= CHECKPOINT_RECORDS || events.some(({ kind }) => SHRINKING.includes(kind));
    if (!isDue) return this.#keep(snapshot);
    const pruned = withoutOldIds(next);
    try {
      await writeCheckpoint(storage, ref, pruned, item.attempt);
      return this.#keep({ ...snapshot, state: pruned, checkpointSeq: next.seq });
    } catch (error) {
      storage.warn(`A checkpoint was not written, so steps read more until the next one. ${messageOf(error)}`);
      return this.#keep(snapshot);
    }
  }

  /** The records after number `afterSeq`, oldest first. */
  async *records(ref: SessionRef, afterSeq: number): AsyncGenerator<LogRecord & { seq: number }> {
    for await (const item of this.#items(ref, afterSeq + 1)) {
      yield { ...(await fromItem(this.#storage, item, LogRecord)), seq: Number(item.sk) };
    }
  }

  async #loadCold(name: SessionName): Promise<Snapshot> {
    const ref = await findSession(this.#storage, name);
    if (ref === undefined) return { ref: { ...name, epoch: FIRST_EPOCH }, state: NEW_SESSION, checkpointSeq: 0 };
    const checkpoint = await readCheckpoint(this.#storage, ref);
    const resumed = checkpoint && (await this.#catchUp({ ref, ...checkpoint, checkpointSeq: checkpoint.state.seq }));
    return resumed ?? this.#extend({ ref, state: NEW_SESSION, checkpointSeq: 0 }, this.#items(ref, 1));
  }

  /** Undefined if the snapshot's own record no longer stands, as after a restore from a backup. */
  async #catchUp(snapshot: Snapshot): Promise<Snapshot | undefined> {
    const items = this.#storage.table.query(recordKey(snapshot.ref, snapshot.state.seq))[Symbol.asyncIterator]();
    const first = await items.next();
    if (first.done || first.value.attempt !== snapshot.attempt) return undefined;
    return this.#extend(snapshot, { [Symbol.asyncIterator]: () => items });
  }

  async #extend({ ref, state, attempt, checkpointSeq }: Snapshot, items: AsyncIterable<Item>): Promise<Snapshot> {
    const records: LogRecord[] = [];
    for await (const item of items) {
      const seq = state.seq + records.length + 1;
      if (Number(item.sk) !== seq) throw damaged(`The log ${item.pk}`, `record ${seq} is missing`);
      records.push(await fromItem(this.#storage, item, LogRecord));
      attempt = item.attempt;
    }
    return { ref, state: fold(state, records), attempt, checkpointSeq };
  }

  #items(ref: SessionRef, fromSeq: number): AsyncIterable<Item> {
    return this.#storage.table.query(recordKey(ref, fromSeq));
  }

  #keep(snapshot: Snapshot): Snapshot {
    const { session } = snapshot.ref;
    this.#cache.delete(session);
    if (snapshot.state.seq > 0) this.#cache.set(session, snapshot);
    const [oldest] = this.#cache.keys();
    if (oldest !== undefined && this.#cache.size > this.#cacheSize) this.#cache.delete(oldest);
    return snapshot;
  }
}
