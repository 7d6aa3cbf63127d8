import type { Event } from "../engine/record.ts";
import type { Storage } from "../storage/items.ts";
import type { SessionRef } from "../storage/keys.ts";
import type { PageOptions } from "./chat.ts";
import { formatPosition, isBefore, type Position, parsePosition } from "./position.ts";
import {
  backwards,
  checkLimit,
  forwards,
  isRequest,
  lastSeq,
  type Numbered,
  openSession,
  problemsOf,
  recordAt,
} from "./records.ts";
import { Known } from "./timeline-known.ts";
import { Turns } from "./timeline-turns.ts";
import type { Timeline } from "./timeline-types.ts";

export type * from "./timeline-types.ts";

/** A page ends here, even within a turn. */
const PAGE_RECORDS_MAX = 400;
/** How far beyond a page we look for the text of a message that waited, or for the end of a span. */
const MARGIN_RECORDS_MAX = 200;
const AHEAD_RECORDS = 10;

interface Placed extends Position {
  atMs: number;
  event: Event;
}

/** A page of up to `limit` turns (10 by default). What it reads does not grow with the session, or with a turn. */
export async function readTimeline(
  storage: Storage,
  agent: string,
  session: string,
  { before, limit = 10 }: PageOptions = {},
): Promise<Timeline> {
  checkLimit(limit, 100);
  const wanted = before === undefined ? undefined : parsePosition(before, "Take it from the end of another page.");
  const ref = await openSession(storage, agent, session);
  const last = await lastSeq(storage, ref);
  const end = wanted !== undefined && wanted.seq <= last ? wanted : { seq: last + 1, index: 0 };
  const { records, start, isMidTurn } = await readPage(storage, ref, end, limit);
  const events = records.flatMap(eventsOf).filter((placed) => !isBefore(placed, start) && isBefore(placed, end));

  const opening = isMidTurn ? await openingOf(storage, ref, events) : [];
  const known = new Known();
  for (const { event } of [...opening, ...records.flatMap(eventsOf)]) known.learn(event);
  await learnEarlier(storage, ref, known, opening, opening[0]?.seq);
  await learnEarlier(storage, ref, known, events, records[0]?.seq);
  const turns = new Turns(known);
  turns.resume(opening.map(({ event }) => event));
  for (const placed of events) turns.add(placed.event, placed.atMs, formatPosition(placed));

  const to = Math.min(last, end.seq + MARGIN_RECORDS_MAX);
  for await (const record of forwards(storage, ref, end.seq, to, AHEAD_RECORDS)) {
    for (const placed of eventsOf(record)) if (!isBefore(placed, end)) turns.spans.update(placed.event, placed.atMs);
    if (!turns.spans.isAnyOpen) break;
  }
  return {
    session: ref.session,
    turns: turns.finish(end.seq <= last),
    ...(start.seq > 1 && { earlier: formatPosition(start) }),
    problems: problemsOf(records.filter(({ seq }) => seq >= start.seq)),
  };
}

/** Back to the start of the `limit`th turn or, if that is too far, of the last one in reach. Oldest first. */
async function readPage(
  storage: Storage,
  ref: SessionRef,
  end: Position,
  limit: number,
): Promise<{ records: Numbered[]; start: Position; isMidTurn: boolean }> {
  const [records, starts]: [Numbered[], Position[]] = [[], []];
  for await (const record of backwards(storage, ref, end.index > 0 ? end.seq : end.seq - 1)) {
    records.unshift(record);
    const started = eventsOf(record).filter((placed) => placed.event.kind === "turn-started" && isBefore(placed, end));
    starts.push(...started.reverse());
    if (starts.length >= limit || records.length >= PAGE_RECORDS_MAX) break;
  }
  const first = records[0]?.seq ?? 1;
  const turnStart = starts.slice(0, limit).at(-1);
  if (first === 1 && starts.length <= limit) return { records, start: { seq: 1, index: 0 }, isMidTurn: false };
  return { records, start: turnStart ?? { seq: first, index: 0 }, isMidTurn: turnStart === undefined };
}

/** The events with which the turn began that a page opens in the middle of. Each of its requests names their record. */
async function openingOf(storage: Storage, ref: SessionRef, events: readonly Placed[]): Promise<Placed[]> {
  const seq = events.map(({ event }) => event).find(isRequest)?.request.turn;
  const record = seq === undefined ? undefined : await recordAt(storage, ref, seq);
  return record === undefined ? [] : eventsOf(record);
}

/** A turn may begin with a message that waited for it, or with the result of a call from long ago. */
async function learnEarlier(
  storage: Storage,
  ref: SessionRef,
  known: Known,
  events: readonly Placed[],
  beforeSeq = 1,
): Promise<void> {
  const isDone = (): boolean => events.every(({ event }) => known.explains(event));
  if (isDone()) return;
  for await (const record of backwards(storage, ref, beforeSeq - 1)) {
    for (const event of record.events) known.learn(event);
    if (isDone() || beforeSeq - record.seq >= MARGIN_RECORDS_MAX) return;
  }
}

/** A record has the time of its commit. What it holds ahead of its requests happened before they were made. */
function eventsOf({ seq, atMs, events }: Numbered): Placed[] {
  const first = events.findIndex(isRequest);
  const askedAtMs = Math.min(...events.filter(isRequest).map(({ request }) => request.atMs));
  return events.map((event, index) => ({ seq, index, atMs: index < first ? askedAtMs : atMs, event }));
}
