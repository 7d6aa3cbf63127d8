import type { Agent } from "../../shared/agent/define-agent.ts";
import { agentFor } from "../../shared/agent/subagents.ts";
import { parseOrUndefined } from "../../shared/base/json.ts";
import { systemClock } from "../../shared/base/time/clock.ts";
import { isRerun } from "../../shared/engine/inner-calls.ts";
import type { CallRequest, Event } from "../../shared/engine/record.ts";
import { type ChatMessage, chatMessages } from "../../shared/engine/view.ts";
import { forwards } from "../../shared/inspect/records.ts";
import { checkCall, noSuchTool } from "../../shared/runtime/calls/check-call.ts";
import { findSession } from "../../shared/storage/directory.ts";
import type { Storage } from "../../shared/storage/items.ts";

export interface MadeCall {
  tool: string;
  input: unknown;
  /** The tool was on offer, and the input passed its schema. */
  isValid: boolean;
  result?: string;
}

/** What a run did. */
export interface Transcript {
  /** Of the case's own session. */
  chat: ChatMessage[];
  /** With those of scripts, sub-agents and woken sessions, each after the call that led to it. */
  calls: MadeCall[];
  /** Each request for approval, and the session in which it can be answered. */
  requests: { session: string; code: string }[];
}

/** The calls that an event makes, without the later runs of a script. */
export function callsIn(event: Event): CallRequest[] {
  return event.kind === "answered" || event.kind === "called" ? event.calls.filter((call) => !isRerun(call)) : [];
}

export async function readTranscript(storage: Storage, agent: Agent, root: string): Promise<Transcript> {
  const [chat, requests]: [Transcript["chat"], Transcript["requests"]] = [[], []];
  const calls = new Map<string, { request: CallRequest; made: MadeCall }>();
  const seen = new Set<string>();

  const read = async (session: string): Promise<void> => {
    const ref = seen.has(session) ? undefined : await findSession(storage, { agent: agent.name, session });
    if (ref === undefined) return;
    seen.add(session);
    for await (const record of forwards(storage, ref, 1)) {
      if (session === root) chat.push(...chatMessages(record));
      for (const event of record.events) {
        for (const request of callsIn(event))
          calls.set(request.id, { request, made: await madeOf(agentFor(agent, session), request) });
        const call = event.kind === "settled" && calls.get(event.callId);
        if (call) {
          call.made.result = event.result.passages.map(({ text }) => text).join("\n");
          if (call.made.result.includes(noSuchTool(call.request))) call.made.isValid = false;
        }
        if (event.kind === "approval-asked") requests.push({ session, code: event.approval.code });
        if (event.kind === "filed" && event.matter.topic === "approval")
          requests.push({ session, code: event.matter.code });
        if (event.kind === "posted") await read(event.session);
      }
    }
  };
  await read(root);
  return { chat, calls: [...calls.values()].map(({ made }) => made), requests };
}

async function madeOf({ tools }: Agent, request: CallRequest): Promise<MadeCall> {
  const checked = await checkCall(systemClock, tools, request);
  if ("written" in checked) return { tool: request.tool, input: checked.written, isValid: true };
  // The runtime's own tools are not among the agent's.
  const isValid = !tools.some(({ name }) => name === request.tool);
  return { tool: request.tool, input: parseOrUndefined(request.arguments) ?? request.arguments, isValid };
}
