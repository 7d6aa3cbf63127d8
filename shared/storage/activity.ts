import { merged } from "../base/async.ts";
import type { Item, Key } from "../base/ports.ts";
import { type Storage, toItem } from "./items.ts";
import { activeKeys, activePartition, countdown, DAY_LAST, type SessionRef, SHARDS, UNSHARDED } from "./keys.ts";

// The sessions by the UTC day of their latest record, newest first. An entry holds only hashes and a time. It is written before
// that day's first record, and the older one is deleted after it, so a reader may meet a stale entry and never a gap.

export const DAY_MS = 86_400_000;

export interface Activity extends Key {
  day: number;
  item: Item;
}

/** Days since 1970. */
export function dayNumber(atMs: number): number {
  return Math.floor(atMs / DAY_MS);
}

/** `atMs` is the time of the day's first record. */
export async function markActive(
  storage: Storage,
  ref: SessionRef,
  day: number,
  atMs?: number,
  isSpread = false,
): Promise<void> {
  const [unsharded, sharded] = activeKeys(ref, day);
  await storage.table.put(await toItem(storage, "active", ref, isSpread ? sharded : unsharded, { atMs }), "always");
}

/** It looks before it deletes, or every session of a spread agent would write to one partition each day. */
export async function unmarkActive({ table }: Storage, ref: SessionRef, day: number): Promise<void> {
  const [unsharded, sharded] = activeKeys(ref, day);
  await table.delete((await table.get(sharded)) === undefined ? unsharded : sharded);
}

/** From the entries of `day`, or from those after the sort key `after`, back to the oldest. */
export async function* activity(
  { table }: Storage,
  agent: string,
  { day = DAY_LAST, after, pageSize }: { day?: number; after?: string; pageSize?: number },
): AsyncGenerator<Activity> {
  // A shard that has more than twice its share of the page is asked again.
  const share = pageSize && Math.ceil((2 * pageSize) / SHARDS.length);
  const queries = [...SHARDS, UNSHARDED].map((shard) =>
    table.query(
      { pk: activePartition(agent, shard), sk: after ?? countdown(day) },
      shard === UNSHARDED ? pageSize : share,
    ),
  );
  let last = after;
  for await (const item of merged(queries, ({ sk }) => sk)) {
    const { pk, sk } = item;
    // After a rollback, an entry may be in both of its places.
    if (sk !== last) yield { pk, sk, item, day: DAY_LAST - Number.parseInt(sk, 10) };
    last = sk;
  }
}
