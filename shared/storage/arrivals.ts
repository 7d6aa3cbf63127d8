import { messageOf } from "../base/errors.ts";
import type { Ports } from "../base/ports.ts";
import { withTimeout } from "../base/time/timers.ts";
import { digestOf } from "../engine/seen.ts";
import type { Session } from "../engine/state.ts";
import type { Storage } from "./items.ts";
import { arrivalsKey, type SessionName } from "./keys.ts";

// A step cannot see what is queued behind its own message. So whoever queues a person's message also marks its arrival
// in the table. Two marks are enough: of messages that race, either may be queued first, and either marked last.
// They are hints. One too many costs a hop, and one too few splits a burst.

const KEEP_SECONDS = 3600;
/** An outage of the table must not keep a message from being acknowledged. */
const MARK_MS = 1000;
/** A mark from further back is that of a message which the session had no use for. */
const RACE_MS = 1000;

/** It does not fail. */
export async function markArrival(ports: Ports, name: SessionName, id: string): Promise<void> {
  const [{ table, clock }, atMs] = [ports, ports.clock.now()];
  const mark = (): Promise<void> =>
    table.mark(arrivalsKey(name), `${atMs} ${digestOf(id)}`, Math.floor(atMs / 1000) + KEEP_SECONDS);
  await withTimeout(clock, MARK_MS, mark).catch((error: unknown) =>
    ports.warn(`A message may be answered apart from the one before it. ${messageOf(error)}`, name),
  );
}

/** Whether a message is on its way that arrived with, or after, the one of `sinceMs`. */
export async function isMoreComing(
  { table }: Storage,
  name: SessionName,
  { seen }: Session,
  sinceMs: number,
): Promise<boolean> {
  const { marks = [] } = (await table.peek(arrivalsKey(name))) ?? {};
  return marks
    .map((mark) => mark.split(" "))
    .some(([atMs, digest = ""]) => Number(atMs) >= sinceMs - RACE_MS && seen.get(digest) === undefined);
}
