import * as z from "zod/mini";
import { inBatches } from "../base/async.ts";
import type { Item, Table } from "../base/ports.ts";
import { type Activity, activity, DAY_MS, dayNumber } from "./activity.ts";
import { isUnreadable } from "./format.ts";
import { fromItem, getIfReadable, type Storage } from "./items.ts";
import { checkpointKeyAt, DAY_LAST, recordKeyAt, sortable } from "./keys.ts";

// The order of sessions by their latest record. No step pays for it: an activity entry gives only the day, and the
// reader looks at the end of each log of that day.

export interface Recent {
  /** The session's hash, a slash, and its epoch. */
  sk: string;
  atMs: number;
  /** Its day has too many sessions to look at each, so `atMs` is when it first wrote on that day. */
  isRough?: true;
}

export const CURSOR = /^\d{15}-[\da-f]{32}$/;
export const EXACT_SESSIONS_MAX = 2000;
const AT_ONCE = 32;
const TAILS_MAX = 20_000;

const Timed = z.object({ atMs: z.optional(z.number()) });
const Numbered = z.object({ seq: z.number() });

/** Where each log was last seen to end, so that a reader who comes again reads one record of it. */
const tails = new WeakMap<Table, Map<string, number>>();

export function cursorOf({ sk, atMs }: Recent): string {
  return `${sortable(atMs)}-${sk.slice(0, 32)}`;
}

export function inOrder(sessions: readonly Recent[], after?: string): Recent[] {
  return sessions
    .map((session) => ({ session, cursor: cursorOf(session) }))
    .filter(({ cursor }) => after === undefined || cursor < after)
    .sort((a, b) => (a.cursor < b.cursor ? 1 : -1))
    .map(({ session }) => session);
}

/** The latest first, from the one after the cursor. Some may have been deleted since. */
export async function* byRecency(
  storage: Storage,
  agent: string,
  { after, among }: { after?: string; among?: ReadonlySet<string> },
): AsyncGenerator<Recent> {
  const seen = new Set<string>();
  for await (const [day, all] of activeDays(storage, agent, after)) {
    const entries = all.filter(({ sk }) => (among?.has(sk) ?? true) && !seen.has(sk));
    for (const { sk } of entries) seen.add(sk);
    const isExact = entries.length <= EXACT_SESSIONS_MAX;
    const timed = isExact ? await withLatestTimes(storage, agent, entries) : entries;
    const placed = entries.flatMap((entry, index) => {
      const { atMs } = timed[index] ?? entry;
      // A session that has written since was on an earlier page. No other disagreement, as after a crash, may hide one.
      if (after !== undefined && dayNumber(atMs) > day) return [];
      return { ...entry, ...(dayNumber(atMs) === day && { atMs }), ...(isExact && { isRough: undefined }) };
    });
    yield* inOrder(placed, after);
  }
}

/** Each day's sessions, from the cursor's day back, with the time at which each first wrote on it. */
export async function* activeDays(storage: Storage, agent: string, after?: string): AsyncGenerator<[number, Recent[]]> {
  const from = after === undefined ? {} : { day: Math.min(dayNumber(Number.parseInt(after, 10)), DAY_LAST) };
  let current: [number, Recent[]] | undefined;
  for await (const entry of activity(storage, agent, { ...from, pageSize: 1000 })) {
    if (current !== undefined && current[0] !== entry.day) yield current;
    if (current?.[0] !== entry.day) current = [entry.day, []];
    const atMs = (await firstTimeOf(storage, entry)) ?? entry.day * DAY_MS;
    current[1].push({ sk: entry.sk.slice(entry.sk.indexOf("/") + 1), atMs, isRough: true });
  }
  if (current !== undefined) yield current;
}

/** Undefined for an entry that the first release wrote. */
export function firstTimeOf(storage: Storage, { item }: Activity): Promise<number | undefined> {
  return timeIn(storage, item);
}

/** A session whose latest record cannot be read keeps the time that it came with. */
export async function withLatestTimes(storage: Storage, agent: string, sessions: Iterable<Recent>): Promise<Recent[]> {
  const timed: Recent[] = [];
  for await (const batch of inBatches(sessions, AT_ONCE)) {
    const times = await Promise.all(batch.map(({ sk }) => latestTime(storage, agent, sk)));
    timed.push(...batch.map((each, index) => ({ ...each, atMs: times[index] ?? each.atMs })));
  }
  return timed;
}

async function latestTime(storage: Storage, agent: string, sk: string): Promise<number | undefined> {
  const known = tails.get(storage.table) ?? new Map<string, number>();
  tails.set(storage.table, known);
  const lastFrom = async (seq: number): Promise<Item | undefined> => {
    let last: Item | undefined;
    for await (const item of storage.table.query(recordKeyAt(agent, sk, seq))) last = item;
    return last;
  };
  const id = `${agent}/${sk}`;
  const from = known.get(id) ?? (await getIfReadable(storage, checkpointKeyAt(agent, sk), Numbered))?.seq ?? 1;
  const last = (await lastFrom(from)) ?? (from > 1 ? await lastFrom(1) : undefined);
  if (last === undefined) return undefined;
  if (known.size >= TAILS_MAX) known.clear();
  known.set(id, Number(last.sk));
  return timeIn(storage, last);
}

async function timeIn(storage: Storage, item: Item): Promise<number | undefined> {
  try {
    return (await fromItem(storage, item, Timed)).atMs;
  } catch (error) {
    if (isUnreadable(error)) return undefined;
    throw error;
  }
}
