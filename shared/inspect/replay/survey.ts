import type { Agent } from "../../agent/define-agent.ts";
import { agentFor } from "../../agent/subagents.ts";
import { inBatches } from "../../base/async.ts";
import type { Ports } from "../../base/ports.ts";
import { waitsOf } from "../../engine/waits.ts";
import { type Activity, activity } from "../../storage/activity.ts";
import { sessionAt } from "../../storage/directory.ts";
import { isUnreadable } from "../../storage/format.ts";
import { Logs } from "../../storage/log.ts";
import type { BreakKind, Difference } from "./differences.ts";
import { readLog } from "./recording.ts";
import { replay } from "./replay.ts";
import { whyStranded } from "./stranded.ts";
import { Today } from "./today.ts";

/** What new code would mean for the sessions that are there. */
export interface Survey {
  replayed: number;
  stranded: { session: string; causes: string[] }[];
  /** In what is over, and so holds nobody up. */
  breaks: Difference<BreakKind>[];
  /** The errors of the sessions that could not be read. */
  unreadable: string[];
}

export const RECENT_SESSIONS = 20;
/** Of a longer session, only what it waits for is checked. */
const RECORDS_MAX = 5000;
const AT_ONCE = 16;

/** Replays the latest sessions and all that wait. Nothing lists those, so it reads the state of every session. */
export async function surveySessions(ports: Ports, agent: Agent, onProgress?: (read: number) => void): Promise<Survey> {
  const survey: Survey = { replayed: 0, stranded: [], breaks: [], unreadable: [] };
  const seen = new Set<string>();
  const recent: { session: string; atMs: number }[] = [];
  const waiting = new Set<string>();
  const logs = new Logs(ports, agent.name, 0);
  const noteUnreadable = (error: unknown): void => {
    if (!isUnreadable(error)) throw error;
    survey.unreadable.push(error.message);
  };

  const look = async (entry: Activity): Promise<void> => {
    const ref = await sessionAt(ports, agent.name, entry);
    if (ref === undefined || seen.has(ref.session)) return;
    const { session } = ref;
    seen.add(session);
    const { state } = await logs.load(session);
    if (state.seq <= RECORDS_MAX) recent.push({ session, atMs: state.atMs });
    if (waitsOf(state).length === 0) return;
    const causes = await whyStranded(new Today(ports, agentFor(agent, session), ref), state, ports.clock);
    if (causes.length > 0) survey.stranded.push({ session, causes });
    else if (state.seq <= RECORDS_MAX) waiting.add(session);
  };
  for await (const batch of inBatches(activity(ports, agent.name, { pageSize: 500 }), AT_ONCE)) {
    await Promise.all(batch.map((entry) => look(entry).catch(noteUnreadable)));
    onProgress?.(seen.size);
  }

  const latest = recent.sort((a, b) => b.atMs - a.atMs).slice(0, RECENT_SESSIONS);
  const chosen = new Set([...latest.map(({ session }) => session), ...waiting]);
  for (const { session } of survey.stranded) chosen.delete(session);
  const replayOne = async (session: string): Promise<void> => {
    const log = await readLog(ports, (await logs.load(session)).ref);
    const result = await replay({ ports, logs: [log] }, agent, { isOver: true, onPrompt() {} });
    if (result.break !== undefined) survey.breaks.push(result.break);
    survey.replayed += 1;
  };
  for await (const batch of inBatches(chosen, AT_ONCE))
    await Promise.all(batch.map((session) => replayOne(session).catch(noteUnreadable)));
  survey.replayed += survey.stranded.length;
  for (const list of [survey.stranded, survey.breaks]) list.sort((a, b) => (a.session < b.session ? -1 : 1));
  return survey;
}
