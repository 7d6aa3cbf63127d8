import * as z from "zod/mini";
import { readHostFile } from "../../infra/local/data-folder.ts";
import type { Agent } from "../../shared/agent/define-agent.ts";
import type { Environment } from "../../shared/agent/model-settings.ts";
import type { Ports } from "../../shared/base/ports.ts";
import { readChat } from "../../shared/inspect/chat.ts";
import { readCost } from "../../shared/inspect/cost.ts";
import { readFileAt } from "../../shared/inspect/files.ts";
import { readOutput } from "../../shared/inspect/output.ts";
import { openSession } from "../../shared/inspect/records.ts";
import { findSummary, listSessions } from "../../shared/inspect/sessions.ts";
import { readTimeline } from "../../shared/inspect/timeline.ts";
import { badRequest } from "../../shared/runtime/http/refusal.ts";
import { isPaused, pause, resume } from "../../shared/storage/pause.ts";
import { requestStop } from "../../shared/storage/stop.ts";
import { scheduleListing } from "../schedules.ts";
import { readSentPrompt } from "../trace-prompt.ts";
import { forkTurn, saveCase, saveReplay } from "./copies.ts";
import { readLive } from "./live.ts";
import { send, stepIn } from "./writing.ts";

/** The agent that a console shows. */
export interface Subject {
  agent: Agent;
  ports: Ports;
  env: Environment;
  /** Undefined on this machine. */
  stage?: string;
  /** The data folder, on this machine. */
  data?: string;
  /** False if nothing takes messages from its queues. */
  isRunning: boolean;
  isDemo?: boolean;
  /** The agent as a test would load it: with its MCP tools, and not fitted to the demo model. */
  asWritten?(): Promise<Agent>;
}

interface Operation<Input, Output> {
  handle(subject: Subject, input: Input): Promise<Output>;
  run(subject: Subject, body: unknown): Promise<Output>;
}

function operation<Shape extends z.core.$ZodShape, Output>(
  shape: Shape,
  handle: Operation<z.infer<z.ZodMiniObject<Shape>>, Output>["handle"],
): Operation<z.infer<z.ZodMiniObject<Shape>>, Output> {
  const schema = z.object(shape);
  return {
    handle,
    async run(subject, body) {
      const parsed = schema.safeParse(body);
      if (parsed.success) return handle(subject, parsed.data);
      const field = parsed.error.issues[0]?.path[0];
      throw badRequest(
        `${field ? `"${String(field)}"` : "The body"} is missing or not valid. Check the page's address.`,
      );
    },
  };
}

const session = z.string().check(z.minLength(1));
const optional = z.optional(z.string());

/** All that the page can ask for. It takes its types from here, so the two cannot drift apart. */
export const operations = {
  overview: operation({}, async ({ agent: { name }, ports, stage, data, isRunning, isDemo }) => ({
    name,
    stage,
    isRunning,
    isDemo,
    reloadProblem: data && (await readHostFile(data))?.dev?.problem,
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

  cost: operation({ days: z.int().check(z.gte(1), z.lte(35)) }, ({ ports, agent }, period) =>
    readCost(ports, agent, period),
  ),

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
