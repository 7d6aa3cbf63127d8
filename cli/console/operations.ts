import * as z from "zod/mini";
import { readHostFile } from "../../infra/local/data-folder.ts";
import { isEndUsers } from "../../shared/agent/end-users.ts";
import { readChat } from "../../shared/inspect/chat.ts";
import { readCost } from "../../shared/inspect/cost.ts";
import { readFileAt } from "../../shared/inspect/files.ts";
import { readOutput } from "../../shared/inspect/output.ts";
import { openSession } from "../../shared/inspect/records.ts";
import { findSummary, listSessions } from "../../shared/inspect/sessions.ts";
import { readTimeline } from "../../shared/inspect/timeline.ts";
import { isPaused, pause, resume } from "../../shared/storage/pause.ts";
import { requestStop } from "../../shared/storage/stop.ts";
import { cancelById, resumeByName, scheduleListing } from "../schedules.ts";
import { readSentPrompt } from "../trace-prompt.ts";
import { forkTurn, saveCase, saveReplay } from "./copies.ts";
import { readLive } from "./live.ts";
import { needsOperations } from "./needs.ts";
import { operation } from "./operation.ts";
import { searchOperations } from "./search.ts";
import { send, stepIn } from "./writing.ts";

export type { Subject } from "./operation.ts";

const session = z.string().check(z.minLength(1));
const optional = z.optional(z.string());

/** All that the page can ask for. It takes its types from here, so the two cannot drift apart. */
export const operations = {
  ...needsOperations,
  ...searchOperations,

  overview: operation({}, async ({ agent: { name, channels }, ports, stage, data, isRunning, isDemo }) => ({
    name,
    stage,
    isRunning,
    isDemo,
    reloadProblem: data && (await readHostFile(data))?.dev?.problem,
    channels: [
      ...new Set([
        "http",
        ...channels.map((channel) => channel.name),
        ...(isEndUsers(channels, "jwt:") ? ["jwt"] : []),
      ]),
    ],
    isPaused: await isPaused(ports, name),
  })),

  sessions: operation({ after: optional, person: optional }, ({ ports, agent }, query) =>
    listSessions(ports, agent, query),
  ),

  summary: operation({ session }, async ({ ports, agent }, input) => ({
    summary: await findSummary(ports, agent, input.session),
  })),

  live: operation({ session, awaiting: z.optional(z.array(z.string())) }, ({ ports, agent }, input) =>
    readLive(ports, agent.name, input.session, input.awaiting),
  ),

  chat: operation({ session, before: optional }, ({ ports, agent }, input) =>
    readChat(ports, agent.name, input.session, input),
  ),

  file: operation({ session, seq: z.int().check(z.gte(1)), blob: z.string() }, async ({ ports, agent }, input) => ({
    base64: (await readFileAt(ports, agent.name, input)).toString("base64"),
  })),

  timeline: operation({ session, before: optional }, ({ ports, agent }, input) =>
    readTimeline(ports, agent.name, input.session, input),
  ),

  prompt: operation({ session, address: z.string() }, (subject, input) =>
    readSentPrompt(subject.ports, subject, input.session, input.address),
  ),

  output: operation({ session, callId: z.string(), from: z.number(), filter: optional }, ({ ports, agent }, input) =>
    readOutput(ports, agent.name, input.session, input.callId, input),
  ),

  schedules: operation({}, ({ ports, agent, env }) => scheduleListing(ports, agent, env)),

  cancelReminder: operation({ name: z.string() }, async ({ ports, agent }, input) => {
    await cancelById(ports, agent, input.name);
    return input;
  }),

  resumeSchedule: operation({ name: z.string() }, async ({ ports, agent, env }, input) => {
    await resumeByName(ports, agent, env, input.name);
    return input;
  }),

  cost: operation({ days: z.int().check(z.gte(1), z.lte(35)) }, async ({ ports, agent }, period) => {
    const { rows: _, ...cost } = await readCost(ports, agent, period);
    return { ...cost, atMs: ports.clock.now() };
  }),

  send: operation({ session, text: z.string(), id: optional, user: optional }, send),

  stepIn: operation({ session, kind: z.enum(["takeover", "reply", "release"]), text: optional }, stepIn),

  fork: operation({ session, turn: z.string() }, forkTurn),

  saveReplay: operation({ session, turn: z.string() }, saveReplay),

  saveCase: operation({ session }, saveCase),

  stop: operation({ session }, async ({ ports, agent }, input) => {
    const ref = await openSession(ports, agent.name, input.session);
    return { id: await requestStop(ports, agent.name, ref.session) };
  }),

  setPaused: operation({ isPaused: z.boolean() }, async ({ ports, agent }, input) => {
    await (input.isPaused ? pause : resume)(ports, agent.name);
    return input;
  }),
};
