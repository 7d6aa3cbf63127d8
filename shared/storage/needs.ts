import { isTriggered } from "../engine/input.ts";
import type { Event } from "../engine/record.ts";
import { callsIn, type SessionState } from "../engine/state.ts";
import { type Storage, toItem } from "./items.ts";
import { needKey, type SessionRef } from "./keys.ts";

// What needs a person, across sessions. An entry holds only hashes and numbers. It is written before the record that it
// points to, so a reader may meet a stale entry and never a gap. Each need has a key of its own, so a late delete
// cannot take the entry of the next.

export const FAILED = "failed-";
export const FAILURE_KEEP_DAYS = 7;

/** The codes of the requests for approval that can be answered in this session, and of its takeover. */
export function openCodes(state: SessionState): string[] {
  const codes = [
    ...callsIn(state, "awaiting-approval").map(({ approval }) => approval.code),
    ...(state.matters ?? []).flatMap(({ topic, code }) => (topic === "approval" ? code : [])),
    ...(state.takeover ? [state.takeover.code] : []),
  ];
  return [...new Set(codes)];
}

/** In words, the failure with which these events end a turn, or give a reply up. */
export function failureIn(events: readonly Event[]): string | undefined {
  for (const [index, event] of events.entries()) {
    const previous = events.slice(Math.max(0, index - 2), index).findLast(({ kind }) => kind !== "ran");
    if (event.kind === "ran" && event.report.outcome === "failed") return event.report.problem ?? "A run failed.";
    if (event.kind === "turn-ended" && previous?.kind === "said" && previous.reply.error) return previous.reply.text;
    if ((event.kind === "send-failed" && event.retryAtMs === undefined) || event.kind === "undelivered")
      return `A reply was not delivered. ${event.reason}`;
  }
  return undefined;
}

/** A sub-agent's failure is its parent's to deal with. A trigger's turn fails without a word, and without an answer. */
export function hasFailed({ delegator, turn }: SessionState, events: readonly Event[]): boolean {
  if (delegator !== undefined) return false;
  const origin = events.find((event) => event.kind === "turn-started")?.origin ?? turn?.origin;
  const isDropped =
    events.some((event) => event.kind === "turn-ended" && event.isForgotten) &&
    !events.some((event) => event.kind === "answered" && event.calls.length === 0);
  return failureIn(events) !== undefined || (isDropped && origin !== undefined && isTriggered(origin));
}

/** `seq` is the record that is about to hold it. */
export async function markNeed(storage: Storage, ref: SessionRef, name: string, seq: number): Promise<void> {
  const atMs = storage.clock.now();
  const item = await toItem(storage, "active", ref, needKey(ref, name), { seq, atMs });
  const expiresAtSeconds = Math.floor(atMs / 1000) + FAILURE_KEEP_DAYS * 86_400;
  await storage.table.put(name.startsWith(FAILED) ? { ...item, expiresAtSeconds } : item, "always");
}

export async function deleteNeeds({ table }: Storage, ref: SessionRef): Promise<void> {
  const first = needKey(ref, "");
  for await (const item of table.query(first, 16)) {
    if (!item.sk.startsWith(first.sk)) return;
    await table.delete(item);
  }
}
