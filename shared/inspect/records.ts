import { messageOf, WakeloopError } from "../base/errors.ts";
import type { Item } from "../base/ports.ts";
import { type Event, LogRecord, type RequestTrace } from "../engine/record.ts";
import { findSession } from "../storage/directory.ts";
import { damaged, isUnreadable } from "../storage/format.ts";
import { fromItem, type Storage } from "../storage/items.ts";
import { recordKey, type SessionRef } from "../storage/keys.ts";
import { unknownSession } from "./sessions.ts";
import type { Problem } from "./timeline-types.ts";

/** A record or, with `problem` and no events, the place of one that cannot be read. */
export interface Numbered extends LogRecord {
  seq: number;
  problem?: string;
}

/** The event that a model request left, whatever came of it. */
export type RequestEvent = Extract<Event, { kind: "spent" | "unanswered" }> & { request: RequestTrace };

const WINDOW_RECORDS = 50;

export function isRequest(event: Event): event is RequestEvent {
  return (event.kind === "spent" || event.kind === "unanswered") && event.request !== undefined;
}

export async function openSession(storage: Storage, agent: string, session: string): Promise<SessionRef> {
  const ref = await findSession(storage, { agent, session });
  if (ref === undefined) throw unknownSession(session);
  return ref;
}

/** The number of the last record, or 0. A log has no head item and is queried only forwards, so this searches. */
export async function lastSeq({ table }: Storage, ref: SessionRef): Promise<number> {
  // A query, unlike a get, is not misled by a record that is missing.
  const reaches = async (seq: number): Promise<boolean> => {
    for await (const _ of table.query(recordKey(ref, seq), 1)) return true;
    return false;
  };
  let [reached, beyond] = [0, 32];
  while (await reaches(beyond)) [reached, beyond] = [beyond, beyond * 8];
  while (beyond - reached > 1) {
    const middle = Math.floor((reached + beyond) / 2);
    if (await reaches(middle)) reached = middle;
    else beyond = middle;
  }
  return reached;
}

/** The records from `from` to `to`, both included, or to the end of the log if that comes first. */
export async function* forwards(
  storage: Storage,
  ref: SessionRef,
  from: number,
  to = Number.POSITIVE_INFINITY,
  pageSize = Math.min(to - from + 1, 500),
): AsyncGenerator<Numbered> {
  if (from > to) return;
  let seq = from;
  for await (const item of storage.table.query(recordKey(ref, from), pageSize)) {
    for (; seq < Number(item.sk) && seq <= to; seq++)
      yield unreadable(seq, damaged("The log", "the record is missing"));
    if (seq <= to) yield await decode(storage, item, seq++);
    if (seq > to) return;
  }
}

/** The records from `from` down to the first, a window at a time. */
export async function* backwards(storage: Storage, ref: SessionRef, from: number): AsyncGenerator<Numbered> {
  for (let to = from; to >= 1; to -= WINDOW_RECORDS) {
    const window: Numbered[] = [];
    for await (const record of forwards(storage, ref, Math.max(1, to - WINDOW_RECORDS + 1), to)) window.push(record);
    yield* window.reverse();
  }
}

export async function recordAt(storage: Storage, ref: SessionRef, seq: number): Promise<Numbered | undefined> {
  const item = await storage.table.get(recordKey(ref, seq));
  return item && decode(storage, item, seq);
}

export function problemsOf(records: readonly Numbered[]): Problem[] {
  return records.flatMap(({ seq, problem }) => (problem === undefined ? [] : { seq, message: problem }));
}

export function checkLimit(limit: number, limitMax: number): void {
  if (Number.isInteger(limit) && limit >= 1 && limit <= limitMax) return;
  throw new WakeloopError("E_BAD_LIMIT", `A page cannot hold ${limit}. Give a whole number from 1 to ${limitMax}.`);
}

async function decode(storage: Storage, item: Item, seq: number): Promise<Numbered> {
  try {
    return { seq, ...(await fromItem(storage, item, LogRecord)) };
  } catch (error) {
    if (!isUnreadable(error)) throw error;
    return unreadable(seq, error);
  }
}

function unreadable(seq: number, error: unknown): Numbered {
  return { seq, atMs: 0, events: [], problem: messageOf(error) };
}
