import { codeOf, messageOf } from "../base/errors.ts";
import type { Item, Ports } from "../base/ports.ts";
import { fold } from "../engine/fold.ts";
import { type Event, LogRecord } from "../engine/record.ts";
import { withoutOldIds } from "../engine/seen.ts";
import { NEW_SESSION, type Session } from "../engine/state.ts";
import { dayNumber, markActive, unmarkActive } from "./activity.ts";
import { readCheckpoint, writeCheckpoint } from "./checkpoint.ts";
import { isMarker, readMarker } from "./deletion-marker.ts";
import { type Deletion, isDeleted, listSender, listSession, locate, type Place } from "./directory.ts";
import { damaged, namingSession } from "./format.ts";
import { fromItem, type Storage, toItem } from "./items.ts";
import { needKey, recordKey, type SessionName, type SessionRef } from "./keys.ts";
import { FAILED, hasFailed, markNeed, openCodes } from "./needs.ts";

/** A session as of one record. */
export interface Snapshot extends Omit<Place, "attempt"> {
  state: Session;
  /** The attempt id of that record or, before record 1, of the directory's item. */
  attempt?: string;
  /** The record that the latest checkpoint is known to stand for. */
  checkpointSeq: number;
}

/** A checkpoint follows each event that makes the state smaller, and otherwise this many records. */
const CHECKPOINT_RECORDS = 100;
const SHRINKING: Event["kind"][] = ["compacted", "cleared", "set-aside"];

/** Of the sessions that are cached besides the latest. One session's backlog alone may have twice this many. */
const CACHED_CHARS_MAX = 8 * 1024 * 1024;

type LogStorage = Storage & Pick<Ports, "warn">;

/** Another step committed the next record first. */
export class WriteConflict extends Error {
  override readonly message = "Another step wrote to this session first.";
}

function passOverDamage(error: unknown): undefined {
  if (codeOf(error) !== "E_DAMAGED") throw error;
}

/** The text in a value. The parts of a state are never changed, so each object is counted only once. */
function charsIn(value: unknown, known: WeakMap<object, number>): number {
  if (typeof value !== "object" || value === null) return typeof value === "string" ? value.length : 0;
  const chars = known.get(value) ?? Object.values(value).reduce<number>((all, part) => all + charsIn(part, known), 0);
  known.set(value, chars);
  return chars;
}

/** The logs of one agent's sessions. It keeps the latest few folded, and never trusts one unchecked. */
export class Logs {
  readonly #storage: LogStorage;
  readonly #agent: string;
  readonly #cacheSize: number;
  readonly #cache = new Map<string, Snapshot>();
  readonly #chars = new WeakMap<object, number>();

  constructor(storage: LogStorage, agent: string, cacheSize = 32) {
    this.#storage = storage;
    this.#agent = agent;
    this.#cacheSize = cacheSize;
  }

  load(session: string): Promise<Snapshot> {
    return this.#load(session).catch(namingSession(session));
  }

  async #load(session: string): Promise<Snapshot> {
    const cached = this.#cache.get(session);
    // A cold load tells real damage from a deletion that is under way.
    const warm = cached && (await this.#catchUp(cached).catch(passOverDamage));
    return this.#keep(warm ?? (await this.#loadCold({ agent: this.#agent, session })));
  }

  /** Appends one record, or throws `WriteConflict`. */
  async commit(last: Snapshot, events: Event[], isSpread = false): Promise<Snapshot> {
    const { ref, state, checkpointSeq } = last;
    const storage = this.#storage;
    const [first] = events;
    const parent = state.seq === 0 && first?.kind === "received" ? first.message.from : undefined;
    const record: LogRecord = { atMs: storage.clock.now(), parent, events };
    const next = fold(state, [record]);
    if (!(await listSession(storage, last))) throw new WriteConflict();
    const [day, lastDay] = [dayNumber(record.atMs), state.seq === 0 ? undefined : dayNumber(state.atMs)];
    if (day !== lastDay) await markActive(storage, ref, day, record.atMs, isSpread);
    const [open, wereOpen] = [openCodes(next), openCodes(state)];
    // On a new day all are written, since one that the first release asked has no entry.
    const fresh = day === lastDay ? open.filter((code) => !wereOpen.includes(code)) : open;
    for (const name of hasFailed(state, events) ? [...fresh, FAILED + next.seq] : fresh)
      await markNeed(storage, ref, name, next.seq);
    for (const sender of next.senders === state.senders ? [] : next.senders)
      if (!state.senders.has(sender)) await listSender(storage, ref, sender, isSpread);
    const item = await toItem(storage, "log", ref, recordKey(ref, next.seq), LogRecord.parse(record));
    if (!(await storage.table.put(item, "if-absent"))) throw new WriteConflict();
    // One that stays is passed over by those who read it.
    if (lastDay !== undefined && lastDay < day) await unmarkActive(storage, ref, lastDay).catch(() => {});
    for (const code of wereOpen)
      if (!open.includes(code)) await storage.table.delete(needKey(ref, code)).catch(() => {});
    const snapshot = { ...last, exists: true, state: next, attempt: item.attempt };
    const isDue = next.seq - checkpointSeq >= CHECKPOINT_RECORDS || events.some(({ kind }) => SHRINKING.includes(kind));
    if (!isDue) return this.#keep(snapshot);
    const pruned = withoutOldIds(next);
    try {
      await writeCheckpoint(storage, ref, pruned, item.attempt);
      return this.#keep({ ...snapshot, state: pruned, checkpointSeq: next.seq });
    } catch (error) {
      storage.warn(`A checkpoint was not written, so steps read more until the next one. ${messageOf(error)}`, {
        session: ref.session,
      });
      return this.#keep(snapshot);
    }
  }

  /** The records after number `afterSeq`, oldest first. */
  async *records(ref: SessionRef, afterSeq: number): AsyncGenerator<LogRecord & { seq: number }> {
    for await (const item of this.#items(ref, afterSeq + 1)) {
      if (isMarker(item)) return;
      const record = await fromItem(this.#storage, item, LogRecord).catch(namingSession(ref.session));
      yield { ...record, seq: Number(item.sk) };
    }
  }

  async #loadCold(name: SessionName): Promise<Snapshot> {
    const place = await locate(this.#storage, name);
    const empty = { ...place, state: NEW_SESSION, checkpointSeq: 0 };
    if (!place.exists) return empty;
    try {
      const checkpoint = await readCheckpoint(this.#storage, place.ref);
      const resumed =
        checkpoint &&
        (await this.#catchUp({ ...place, ...checkpoint, checkpointSeq: checkpoint.state.seq }).catch(passOverDamage));
      const loaded = resumed ?? (await this.#extend(empty, this.#items(place.ref, 1)));
      if ("state" in loaded) return loaded;
      // The tombstone follows the deletion marker, and may not be there yet.
      return { ...empty, ref: { ...place.ref, epoch: loaded.epoch + 1 }, exists: false, deletion: loaded };
    } catch (error) {
      // A log that is being deleted looks damaged.
      if (codeOf(error) === "E_DAMAGED" && (await isDeleted(this.#storage, place.ref))) return this.#loadCold(name);
      throw error;
    }
  }

  /** Undefined if the snapshot's own record no longer stands, as after a deletion or a restore from a backup. */
  async #catchUp(snapshot: Snapshot): Promise<Snapshot | undefined> {
    const items = this.#storage.table.query(recordKey(snapshot.ref, snapshot.state.seq))[Symbol.asyncIterator]();
    const first = await items.next();
    if (first.done || first.value.attempt !== snapshot.attempt) return undefined;
    const extended = await this.#extend(snapshot, { [Symbol.asyncIterator]: () => items });
    return "state" in extended ? extended : undefined;
  }

  /** The session as of its last record or, if its log has been closed, the deletion. */
  async #extend(snapshot: Snapshot, items: AsyncIterable<Item>): Promise<Snapshot | Deletion> {
    let { state, attempt } = snapshot;
    for await (const item of items) {
      if (isMarker(item)) return readMarker(this.#storage, item);
      const seq = state.seq + 1;
      if (Number(item.sk) !== seq) throw damaged(`The log ${item.pk}`, `record ${seq} is missing`);
      // One at a time, since a hundred records may each hold a long message that the state does not keep.
      const record = await fromItem(this.#storage, item, LogRecord);
      try {
        state = fold(state, [record]);
      } catch (error) {
        const cause = messageOf(error).replace(/^The session's log is inconsistent: |\.$/g, "");
        throw damaged(`The log ${recordKey(snapshot.ref, 1).pk}`, cause);
      }
      attempt = item.attempt;
    }
    return { ...snapshot, state, attempt };
  }

  #items(ref: SessionRef, fromSeq: number): AsyncIterable<Item> {
    return this.#storage.table.query(recordKey(ref, fromSeq));
  }

  #keep(snapshot: Snapshot): Snapshot {
    const { session } = snapshot.ref;
    this.#cache.delete(session);
    let chars = 0;
    for (const [name, { state }] of [...this.#cache].reverse()) {
      chars += charsIn(state, this.#chars);
      if (chars > CACHED_CHARS_MAX) this.#cache.delete(name);
    }
    if (snapshot.state.seq > 0) this.#cache.set(session, snapshot);
    const [oldest] = this.#cache.keys();
    if (oldest !== undefined && this.#cache.size > this.#cacheSize) this.#cache.delete(oldest);
    return snapshot;
  }
}
