import type { Item } from "../base/ports.ts";
import { Deletion } from "./directory.ts";
import { fromItem, type Storage, toItem } from "./items.ts";
import { recordKey, type SessionRef } from "./keys.ts";

// A session is deleted as it is changed: by the put of its next record, here one that holds only the time. So a step
// that is under way loses its race, and a warm one, which does not look at the directory, meets the end of the log.

const MARKER = "deleted";

/** No step runs for so long. After it, none is left that loaded the session before its deletion. */
export const MARKER_SECONDS = 840;

export function isMarker({ attempt }: Item): boolean {
  return attempt === MARKER;
}

export function readMarker(storage: Storage, item: Item): Promise<Deletion> {
  return fromItem(storage, item, Deletion);
}

/** False if a record has followed `lastSeq`. */
export async function putMarker(
  storage: Storage,
  ref: SessionRef,
  lastSeq: number,
  deletion: Deletion,
): Promise<boolean> {
  const item = await toItem(storage, "log", ref, recordKey(ref, lastSeq + 1), deletion);
  return storage.table.put({ ...item, attempt: MARKER }, "if-absent");
}

/** Closes a log whatever follows `lastSeq`, and whether or not that can be read. */
export async function forceMarker(
  storage: Storage,
  ref: SessionRef,
  lastSeq: number,
  deletion: Deletion,
): Promise<void> {
  let seq = lastSeq;
  do {
    for await (const item of storage.table.query(recordKey(ref, seq + 1))) if (!isMarker(item)) seq = Number(item.sk);
  } while (!(await putMarker(storage, ref, seq, deletion)));
}
