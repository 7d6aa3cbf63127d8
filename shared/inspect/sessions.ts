import type { Agent } from "../agent/define-agent.ts";
import { OPERATOR, QUALIFIED_ID } from "../agent/people.ts";
import { agentFor } from "../agent/subagents.ts";
import { inBatches } from "../base/async.ts";
import { messageOf, WakeloopError } from "../base/errors.ts";
import type { Ports } from "../base/ports.ts";
import { count } from "../base/text/cut.ts";
import { sum } from "../base/text/tokens.ts";
import type { WaitingFor } from "../engine/input.ts";
import type { Matter } from "../engine/record.ts";
import type { Session } from "../engine/state.ts";
import { progressLine } from "../engine/view.ts";
import { hasWait, waitingFor, waitsOf } from "../engine/waits.ts";
import { isAskedElsewhere } from "../runtime/http/page.ts";
import { findPerson } from "../runtime/operate/person.ts";
import { findSession, sendersEntries, sessionAt } from "../storage/directory.ts";
import type { SessionRef } from "../storage/keys.ts";
import { Logs } from "../storage/log.ts";
import { byRecency, CURSOR, cursorOf, inOrder, type Recent, withLatestTimes } from "../storage/recency.ts";
import { readRegister } from "../storage/register.ts";
import { firstRegister, namesOf } from "../storage/shelves.ts";
import { dollarsFor } from "./cost.ts";

export interface SessionSummary {
  name: string;
  status: "idle" | "working" | "waiting" | "paused" | "damaged";
  waitingFor?: WaitingFor;
  /** What it is doing or, if it is damaged, what is wrong. */
  progress?: string;
  /** In words, what it waits for, and what others have put before its people. */
  note?: string;
  /** Of a sub-agent's session. */
  parent?: string;
  /** Those who have written there, by their names in `people` or else their ids. */
  people: string[];
  tokens: number;
  /** Undefined unless each model that it used has `prices`. */
  dollars?: number;
  /** The records of its log. */
  steps: number;
  lastAtMs: number;
}

export interface SessionsQuery {
  after?: string;
  limit?: number;
  /** Only the sessions in which this person has written. */
  person?: string;
}

export type Names = ReadonlyMap<string, string>;

const PAGE_SESSIONS = 50;
const AT_ONCE = 10;
/** For so few, looking at each log costs less than going through the days. */
const FEW_SESSIONS = 200;

export interface SessionsPage {
  sessions: SessionSummary[];
  next?: string;
  /** The page is of a day so busy that its sessions are paged by when each first wrote on it. */
  isRough?: true;
}

/** From the session that was active last. */
export async function listSessions(
  ports: Ports,
  agent: Agent,
  { after, limit = PAGE_SESSIONS, person }: SessionsQuery = {},
): Promise<SessionsPage> {
  checkCursor(after);
  const among = person === undefined ? undefined : await sessionsOf(ports, agent, person);
  const few = among && among.size <= FEW_SESSIONS && [...among].map((sk) => ({ sk, atMs: 0 }));
  const entries = few
    ? inOrder(await withLatestTimes(ports, agent.name, few), after)
    : byRecency(ports, agent.name, { after, among });
  const page: Recent[] = [];
  for await (const entry of entries) if (page.push(entry) > limit) break;
  const last = page.splice(limit).length > 0 ? page.at(-1) : undefined;
  const sessions: SessionSummary[] = [];
  const names = await namesIn(ports, agent);
  for await (const batch of inBatches(page, AT_ONCE))
    sessions.push(...(await Promise.all(batch.map((entry) => summaryAt(ports, agent, names, entry)))).flat());
  return {
    sessions: sessions.sort((a, b) => b.lastAtMs - a.lastAtMs),
    next: last && cursorOf(last),
    isRough: page.find(({ isRough }) => isRough)?.isRough,
  };
}

export function checkCursor(after: string | undefined): void {
  if (after === undefined || CURSOR.test(after)) return;
  throw new WakeloopError("E_USAGE", "That is not the cursor of a page. Use the one that the last page gave, or none.");
}

export async function findSummary(ports: Ports, agent: Agent, session: string): Promise<SessionSummary | undefined> {
  const ref = await findSession(ports, { agent: agent.name, session });
  return ref && summarize(ports, agent, await namesIn(ports, agent), ref);
}

/** A damaged register must not hide the sessions, any more than a damaged session does. */
export async function namesIn(ports: Ports, agent: Agent): Promise<Names> {
  const register = await readRegister(ports, agent).catch((error: unknown) => {
    if (error instanceof WakeloopError) return firstRegister(agent.people);
    throw error;
  });
  return namesOf(register, agent.people);
}

/** Those in which a person has written, each as its hash and epoch. */
export async function sessionsOf(ports: Ports, agent: Agent, person: string): Promise<Set<string>> {
  if (isUnknownName(agent, person)) throw unknownPerson(person);
  const found = new Set<string>();
  for (const id of (await findPerson(ports, agent, person)).ids)
    for await (const { sk } of sendersEntries(ports, agent.name, id)) if (sk.includes("/")) found.add(sk);
  return found;
}

/** Nothing for a session that is deleted, or has no record. */
export async function summaryAt(ports: Ports, agent: Agent, names: Names, entry: Recent): Promise<SessionSummary[]> {
  try {
    const ref = await sessionAt(ports, agent.name, entry);
    const summary = ref && (await summarize(ports, agent, names, ref));
    if (summary?.status === "damaged") return [{ ...summary, lastAtMs: entry.atMs }];
    return summary === undefined || summary.steps === 0 ? [] : [summary];
  } catch (error) {
    return [{ ...damaged(`(${entry.sk})`, error), lastAtMs: entry.atMs }];
  }
}

async function summarize(
  ports: Ports,
  agent: Agent,
  names: Names,
  { session: name }: SessionRef,
): Promise<SessionSummary> {
  try {
    const { state } = await new Logs(ports, agent.name).load(name);
    const senders = [...state.senders].filter((id) => id !== OPERATOR.id);
    return {
      name,
      status: statusOf(state),
      waitingFor: waitingFor(state),
      progress: progressLine(state, new Map()),
      note: noteOn(state),
      parent: state.delegator?.session,
      people: [...new Set(senders.map((id) => names.get(id) ?? id))],
      tokens: sum(state.used, ({ usage }) => usage.inputTokens + usage.outputTokens),
      dollars: dollarsFor(agentFor(agent, name), state.used),
      steps: state.seq,
      lastAtMs: state.atMs,
    };
  } catch (error) {
    return damaged(name, error);
  }
}

function noteOn(state: Session): string | undefined {
  const { takeover, matters = [] } = state;
  const awaited = {
    approval: isAskedElsewhere(state) ? "waits for an approval elsewhere" : "waits for an approval",
    event: "waits for an event",
    human: takeover?.hasCome ? "taken over" : "waits for a person",
  };
  const open = (topic: Matter["topic"], noun: string): string[] => {
    const { length } = matters.filter((matter) => matter.topic === topic && matter.via === undefined);
    return length > 0 ? [`${count(length, noun)} open`] : [];
  };
  const kind = waitingFor(state);
  return (
    [...(kind ? [awaited[kind]] : []), ...open("approval", "request"), ...open("human", "case")].join(", ") || undefined
  );
}

function damaged(name: string, error: unknown): SessionSummary {
  if (!(error instanceof WakeloopError)) throw error;
  return { name, status: "damaged", progress: messageOf(error), people: [], tokens: 0, steps: 0, lastAtMs: 0 };
}

function statusOf(state: Session): SessionSummary["status"] {
  const waits = waitsOf(state);
  if (waitingFor(state) !== undefined) return "waiting";
  if (hasWait(waits, "pause")) return "paused";
  return waits.every(({ kind }) => kind === "matter") ? "idle" : "working";
}

export function unknownSession(name: string): WakeloopError {
  const example = /^[^:]+$/.test(name) ? name : "ops";
  const hint = QUALIFIED_ID.test(name) ? "" : ` A name begins with its channel, as in "http:${example}".`;
  return new WakeloopError(
    "E_NO_SESSION",
    `There is no session ${JSON.stringify(name)}.${hint} Run "wakeloop sessions" for the names.`,
  );
}

/** Neither a name in `people` nor an id. */
export function isUnknownName({ people }: Agent, given: string): boolean {
  return !Object.hasOwn(people, given) && !given.includes(":");
}

export function unknownPerson(name: string): WakeloopError {
  return new WakeloopError(
    "E_USAGE",
    `Nobody in "people" is named ${JSON.stringify(name)}. Give a name from there, or an id such as telegram:4711.`,
  );
}
