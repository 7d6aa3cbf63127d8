import type { Item, Key } from "../base/ports.ts";
import { type Storage, toItem } from "./items.ts";
import { activeKey, DAY_LAST, type SessionRef } from "./keys.ts";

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
export async function markActive(storage: Storage, ref: SessionRef, day: number, atMs?: number): Promise<void> {
  await storage.table.put(await toItem(storage, "active", ref, activeKey(ref, day), { atMs }), "always");
}

/** From the entries of `day`, or from those after the sort key `after`, back to the oldest. */
export async function* activity(
  { table }: Storage,
  agent: string,
  { day = DAY_LAST, after, pageSize }: { day?: number; after?: string; pageSize?: number },
): AsyncGenerator<Activity> {
  const first = activeKey({ agent, session: "", epoch: 0 }, day);
  for await (const item of table.query({ pk: first.pk, sk: after ?? first.sk.replace(/\/.*/, "") }, pageSize)) {
    const { pk, sk } = item;
    if (sk !== after) yield { pk, sk, item, day: DAY_LAST - Number.parseInt(sk, 10) };
  }
}
