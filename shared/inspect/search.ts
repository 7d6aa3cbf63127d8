import type { Agent } from "../agent/define-agent.ts";
import { WakeloopError } from "../base/errors.ts";
import type { Ports } from "../base/ports.ts";
import { LogRecord } from "../engine/record.ts";
import { DAY_MS, dayNumber } from "../storage/activity.ts";
import { isMarker } from "../storage/deletion-marker.ts";
import { sessionAt } from "../storage/directory.ts";
import { isUnreadable } from "../storage/format.ts";
import { fromItem } from "../storage/items.ts";
import { recordKeyAt } from "../storage/keys.ts";
import { activeDays, cursorOf, inOrder, type Recent } from "../storage/recency.ts";
import { entriesAt } from "./chat.ts";
import { type Excerpt, excerptOf, termsOf } from "./matching.ts";
import { nameOf } from "./names.ts";
import { checkCursor, namesIn, type SessionSummary, sessionsOf, summaryAt } from "./sessions.ts";

// A search reads the logs themselves. So no turn pays for an index, and nothing is found that a log does not hold,
// such as what a hook has masked or what has been forgotten.

export interface Search {
  text?: string;
  channel?: string;
  /** Only the sessions in which this person has written. */
  person?: string;
  status?: string;
  /** UTC days, both included, on which it was said. */
  since?: string;
  until?: string;
  after?: string;
}

export interface Hit {
  seq: number;
  atMs: number;
  /** A person's name or id, or "agent". */
  who: string;
  excerpt: Excerpt;
}

export interface Found extends SessionSummary {
  /** The first few. */
  hits: Hit[];
}

/** What one more session has brought. */
export interface Progress {
  found?: Found;
  /** Its name, if it is too long or too damaged to have been read whole. */
  partlyRead?: string;
  read: number;
  /** With `isMore`, there are more than these, which have not been counted. */
  unread: number;
  isMore: boolean;
  /** While some are unread: the cursor from which to go on, and the UTC day that the search has got back to. */
  next?: string;
  day?: string;
}

export const STATUSES: readonly string[] = ["idle", "working", "waiting", "paused", "damaged"];
/** On a stage, where each read is billed: the sessions of one go, and the records of one session. */
export const STAGE_BOUNDS = { sessions: 2000, records: 20_000 };
const TEXT_CHARS_MAX = 500;
const HITS_MAX = 3;
const COUNTED_MAX = 20_000;
const AT_ONCE = 16;

/** Goes through the sessions from the latest day back, and reads on only while its caller asks for more. */
export async function* searchSessions(
  ports: Ports,
  agent: Agent,
  search: Search,
  recordsMax = Number.POSITIVE_INFINITY,
): AsyncGenerator<Progress> {
  const { terms, fromMs, toMs } = checked(search);
  const among = search.person === undefined ? undefined : await sessionsOf(ports, agent, search.person);
  const names = await namesIn(ports, agent);
  const needsWords = terms.length > 0 || search.until !== undefined;

  async function look(entry: Recent): Promise<Pick<Progress, "found" | "partlyRead">> {
    if (search.channel !== undefined) {
      const ref = await sessionAt(ports, agent.name, entry).catch(unlessUnreadable);
      if (!ref?.session.startsWith(`${search.channel}:`)) return {};
    }
    const hits: Hit[] = [];
    let isWhole = true;
    for await (const item of needsWords ? ports.table.query(recordKeyAt(agent.name, entry.sk, 1)) : []) {
      const seq = Number(item.sk);
      if (isMarker(item)) return {};
      const record = seq > recordsMax ? undefined : await fromItem(ports, item, LogRecord).catch(unlessUnreadable);
      isWhole &&= record !== undefined;
      for (const said of record?.events.flatMap((_, index) => entriesAt({ ...record, seq }, index)) ?? []) {
        const words = [said.text, ...(said.files ?? []).map(({ name }) => name)].join(" ");
        const excerpt = said.atMs >= fromMs && said.atMs < toMs && excerptOf(words, terms);
        const { id = "agent", name } = said.staff ?? said.sender ?? {};
        if (excerpt) hits.push({ seq, atMs: said.atMs, who: nameOf({ id: names.get(id) ?? id, name }), excerpt });
      }
      if (hits.length >= HITS_MAX || seq > recordsMax) break;
    }
    const isMatch = !needsWords || hits.length > 0;
    if (!isMatch && isWhole) return {};
    // After the words were read, so that a session which was forgotten meanwhile shows none.
    const [summary] = await summaryAt(ports, agent, names, entry);
    if (summary === undefined || (search.status ?? summary.status) !== summary.status) return {};
    if (!isMatch) return { partlyRead: summary.name };
    return { found: { ...summary, hits: terms.length > 0 ? hits.slice(0, HITS_MAX) : [] } };
  }

  const [days, queue, seen] = [activeDays(ports, agent.name, search.after), [] as Recent[], new Set<string>()];
  let [read, isMore] = [0, true];
  for (;;) {
    while (isMore && queue.length - read < COUNTED_MAX) {
      const { done, value } = await days.next();
      isMore = !done && value[0] >= dayNumber(fromMs);
      for (const entry of isMore ? inOrder(value[1], search.after) : [])
        if ((among?.has(entry.sk) ?? true) && !seen.has(entry.sk) && seen.add(entry.sk)) queue.push(entry);
    }
    const batch = queue.slice(read, read + AT_ONCE);
    if (batch.length === 0) return;
    const results = await Promise.all(batch.map(async (entry) => ({ entry, ...(await look(entry)) })));
    for (const { entry, ...result } of results) {
      const following = queue[++read];
      const place = following && { next: cursorOf(entry), day: new Date(following.atMs).toISOString().slice(0, 10) };
      yield { ...result, read, unread: queue.length - read, isMore, ...place };
    }
  }
}

function checked({ text, status, since, until, after }: Search): { terms: string[]; fromMs: number; toMs: number } {
  checkCursor(after);
  if (text !== undefined && text.length > TEXT_CHARS_MAX)
    throw usage(`The search is over ${TEXT_CHARS_MAX} characters. Give a few of its words.`);
  const terms = termsOf(text ?? "");
  if (text !== undefined && terms.length === 0) throw usage("The search is empty. Give a word to look for.");
  if (status !== undefined && !STATUSES.includes(status))
    throw usage(`There is no status ${JSON.stringify(status)}. Use one of ${STATUSES.join(", ")}.`);
  const fromMs = since === undefined ? 0 : startOf(since);
  const toMs = until === undefined ? Number.POSITIVE_INFINITY : startOf(until) + DAY_MS;
  if (fromMs >= toMs) throw usage(`The first day, ${since}, is after the last, ${until}. Swap them.`);
  return { terms, fromMs, toMs };
}

function startOf(day: string): number {
  const atMs = Date.parse(`${day}T00:00:00Z`);
  if (!Number.isNaN(atMs) && new Date(atMs).toISOString().slice(0, 10) === day) return atMs;
  throw usage(`${JSON.stringify(day)} is not a day. Write it as in 2026-03-01.`);
}

function usage(text: string): WakeloopError {
  return new WakeloopError("E_USAGE", text);
}

function unlessUnreadable(error: unknown): undefined {
  if (!isUnreadable(error)) throw error;
}
