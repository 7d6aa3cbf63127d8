import type { Agent } from "../shared/agent/define-agent.ts";
import type { Ports } from "../shared/base/ports.ts";
import { count } from "../shared/base/text/cut.ts";
import { type Found, type Progress, type Search, STAGE_BOUNDS, searchSessions } from "../shared/inspect/search.ts";
import { listSessions, type SessionSummary, type SessionsQuery } from "../shared/inspect/sessions.ts";
import { isPaused } from "../shared/storage/pause.ts";
import { EXACT_SESSIONS_MAX } from "../shared/storage/recency.ts";
import { type OperatorOptions, withStorage } from "./storage.ts";
import { showDollars, showNumber, toTable } from "./table.ts";
import { answer, printJson, showProgress, tell } from "./terminal.ts";

export interface SessionsOptions extends OperatorOptions, SessionsQuery, Omit<Search, "text"> {
  search?: string;
  /** The most sessions that a search reads. */
  read?: number;
}

const PROGRESS_SESSIONS = 250;

export function sessions(options: SessionsOptions): Promise<void> {
  const { search: text, channel, status, since, until } = options;
  const isSearch = [text, channel, status, since, until].some((filter) => filter !== undefined);
  return withStorage(options, (ports, agent) => (isSearch ? search : list)(ports, agent, options));
}

async function list(ports: Ports, agent: Agent, options: SessionsOptions): Promise<void> {
  const { sessions: page, next, isRough } = await listSessions(ports, agent, options);
  const paused = await isPaused(ports, agent.name);
  if (options.json) return printJson({ sessions: page.map(dated), next, isRough, paused });
  answer(page.length > 0 ? tableOf(page) : "There are no sessions here.");
  if (isRough)
    tell(`A day with over ${showNumber(EXACT_SESSIONS_MAX)} sessions is paged by when each first wrote on it.`);
  if (next !== undefined) tell(`For more, add --after ${next}`);
  if (paused) tell('The agent is paused. "wakeloop resume" lifts that.');
}

async function search(ports: Ports, agent: Agent, options: SessionsOptions): Promise<void> {
  const bounds = options.stage === undefined ? undefined : STAGE_BOUNDS;
  const { limit = 50, read: readMax = bounds?.sessions } = options;
  const [found, partlyRead]: [Found[], string[]] = [[], []];
  let last: Progress = { read: 0, unread: 0, isMore: false };
  for await (last of searchSessions(ports, agent, { ...options, text: options.search }, bounds?.records)) {
    if (last.found) found.push(last.found);
    if (last.partlyRead) partlyRead.push(last.partlyRead);
    if (found.length === limit || last.read === readMax) break;
    if (!options.json && last.read % PROGRESS_SESSIONS === 0)
      showProgress(`Read ${showNumber(last.read)} of ${showNumber(last.read + last.unread)}, found ${found.length}.`);
  }
  found.sort((a, b) => b.lastAtMs - a.lastAtMs);
  const { read, unread, isMore, next, day } = last;
  if (options.json) {
    const rows = found.map(({ hits, ...session }) => ({
      ...dated(session),
      hits: hits.map(({ atMs, excerpt, ...hit }) => ({
        ...hit,
        at: new Date(atMs).toISOString(),
        text: excerpt.join(""),
      })),
    }));
    return printJson({ sessions: rows, read, unread, isMore, partlyRead, next });
  }
  if (found.length === 0) answer(`Nothing was found in ${count(read, "session")}.`);
  else answer(options.search === undefined ? tableOf(found) : found.map(withHits).join("\n\n"));
  if (partlyRead.length > 0) tell(`Too long or too damaged to be read whole: ${partlyRead.join(", ")}.`);
  if (next !== undefined)
    tell(
      `Not read: ${isMore ? "over " : ""}${count(unread, "session")}, last active on ${day} or before. To go on, add --after ${next}`,
    );
}

function dated({ lastAtMs, ...rest }: SessionSummary): object {
  return { ...rest, lastAt: new Date(lastAtMs).toISOString() };
}

function minuteOf(atMs: number): string {
  return new Date(atMs).toISOString().slice(0, 16).replace("T", " ");
}

/** Each on one line, so that nobody's words can pass for another session's. */
function withHits({ name, status, hits }: Found): string {
  const lines = hits.map(({ atMs, who, excerpt }) => `${minuteOf(atMs)} ${who}: ${excerpt.join("")}`);
  return [`${name} (${status})`, ...lines].map((line) => line.replace(/\s+/g, " ")).join("\n  ");
}

function tableOf(rows: SessionSummary[]): string {
  const hasPrices = rows.some(({ dollars }) => dollars !== undefined);
  const headings = ["SESSION", "STATUS", "LAST ACTIVE (UTC)", "PEOPLE", "TOKENS", ...(hasPrices ? ["COST"] : []), ""];
  const cells = rows.map(({ name, status, lastAtMs, people, tokens, dollars, progress, note }) => [
    name,
    status,
    minuteOf(lastAtMs),
    people.slice(0, 3).join(", ") + (people.length > 3 ? ` and ${people.length - 3} more` : ""),
    showNumber(tokens),
    ...(hasPrices ? [showDollars(dollars)] : []),
    [progress, note].filter(Boolean).join(", "),
  ]);
  return toTable(headings, cells);
}
