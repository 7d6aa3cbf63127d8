import type { Agent } from "../../agent/define-agent.ts";
import { modelSettings } from "../../agent/model-settings.ts";
import { type ProviderName, providerAt } from "../../agent/providers.ts";
import { pathOf } from "../../agent/subagents.ts";
import type { Ports, Span, Telemetry } from "../../base/ports.ts";
import { abridge } from "../../base/text/cut.ts";
import { spanIdOf } from "../../base/trace-context.ts";
import { apply } from "../../engine/fold.ts";
import { textOf } from "../../engine/input.ts";
import type { ModelRole } from "../../engine/model.ts";
import type { Event, Usage } from "../../engine/record.ts";
import { latestCalls, messagesOf, type SessionState, type Turn } from "../../engine/state.ts";

// The spans of OpenTelemetry's conventions for generative AI, each made from the event that ends it. A turn may take
// days and any number of processes, so none is ever held open.

export interface Scene {
  agent: Agent;
  ports: Ports;
  telemetry: Telemetry;
  session: string;
}

type Ended = Omit<Span, "traceId">;
type EventOf<Kind extends Event["kind"]> = Extract<Event, { kind: Kind }>;

const TEXT_TOKENS_MAX = 4000;
/** The conventions' names, where they are not ours. */
const PROVIDERS: Partial<Record<ProviderName, string>> = {
  azure: "azure.ai.openai",
  bedrock: "aws.bedrock",
  gemini: "gcp.gemini",
};

/** For one record. */
export function spansOf(scene: Scene, before: SessionState, events: readonly Event[], atMs: number): Span[] {
  const spans: Span[] = [];
  let state = before;
  for (const [index, event] of events.entries()) {
    const { turn } = state;
    const ended = turn?.span?.isSampled ? endedBy(scene, state, turn, { event, atMs, events, index }) : undefined;
    if (ended !== undefined && turn?.span !== undefined) {
      const attributes = { "gen_ai.conversation.id": scene.session, ...ended.attributes };
      // Its two ends may be by the clocks of two machines.
      const endMs = Math.max(ended.startMs, ended.endMs);
      spans.push({ traceId: turn.span.traceId, ...ended, endMs, attributes });
    }
    state = apply(state, event);
  }
  return spans;
}

interface Moment {
  event: Event;
  atMs: number;
  /** The record, and the event's place in it. */
  events: readonly Event[];
  index: number;
}

function endedBy(scene: Scene, state: SessionState, turn: Turn, moment: Moment): Ended | undefined {
  const { event, atMs, events, index } = moment;
  if (event.kind === "spent" || event.kind === "unanswered") return chat(scene, turn, event, events.slice(index));
  if (event.kind === "settled") return executeTool(scene, state, turn, event, atMs);
  return event.kind === "turn-ended" ? invokeAgent(scene, turn, events.slice(0, index), atMs) : undefined;
}

function invokeAgent(scene: Scene, turn: Turn, earlier: readonly Event[], endMs: number): Ended {
  const name = pathOf(scene.session).at(-1) ?? scene.agent.name;
  const own = earlier.slice(earlier.findLastIndex(({ kind }) => kind === "turn-ended") + 1);
  const { reply } = own.findLast((event) => event.kind === "said") ?? {};
  const hasRunFailed = own.some((event) => event.kind === "ran" && event.report.outcome === "failed");
  const said = messagesOf(turn).map((message) => ({ role: "user", parts: [textPart(textOf(message))] }));
  return {
    name: `invoke_agent ${name}`,
    spanId: spanIdOf(turn.id),
    parentId: turn.span?.parentId,
    startMs: turn.span?.atMs ?? endMs,
    endMs,
    error: reply?.error ?? (hasRunFailed ? "_OTHER" : undefined),
    attributes: {
      "gen_ai.operation.name": "invoke_agent",
      "gen_ai.agent.name": name,
      "wakeloop.turn.id": turn.id,
      ...modelOf(scene, "model"),
      ...usageOf(turn.spanUsage),
      ...textsOf(scene, {
        "gen_ai.input.messages": said,
        "gen_ai.output.messages": reply && answer([textPart(reply.text)]),
      }),
    },
  };
}

function chat(
  scene: Scene,
  turn: Turn,
  event: EventOf<"spent" | "unanswered">,
  later: readonly Event[],
): Ended | undefined {
  const { request, role, purpose } = event;
  if (request === undefined) return undefined;
  const model = modelOf(scene, role);
  const answered = purpose === "ask" ? later.find((each) => each.kind === "answered") : undefined;
  const calls = answered?.calls.map(({ id, tool: name, arguments: json }) => ({
    type: "tool_call",
    id,
    name,
    arguments: short(json),
  }));
  // `beforeReply` has yet to see the model's own words.
  const words = answered?.text && !scene.agent.hooks.beforeReply ? [textPart(answered.text)] : [];
  return {
    name: `chat ${model["gen_ai.request.model"]}`,
    spanId: spanIdOf(scene.ports.randomId()),
    parentId: spanIdOf(turn.id),
    isClient: true,
    startMs: request.atMs,
    endMs: request.atMs + request.ms,
    // A provider's words may quote the prompt.
    error: request.failure && (/\b[45]\d\d\b/.exec(request.failure)?.[0] ?? "_OTHER"),
    attributes: {
      "gen_ai.operation.name": "chat",
      "wakeloop.purpose": purpose,
      ...model,
      ...(event.kind === "spent" && { ...usageOf(event.usage), "wakeloop.usage.is_estimate": event.isEstimate }),
      ...textsOf(scene, { "gen_ai.output.messages": calls && answer([...words, ...calls], calls.length > 0) }),
    },
  };
}

/** From the model's answer to the result, with any approval and wait. A job's ended when it was answered "started". */
function executeTool(
  scene: Scene,
  state: SessionState,
  turn: Turn,
  { callId, result }: EventOf<"settled">,
  endMs: number,
): Ended | undefined {
  const call = latestCalls(state).find(({ id }) => id === callId);
  if (call?.madeAtMs === undefined) return undefined;
  // A name that no tool has is the model's own text.
  const isKnown = scene.agent.tools.some(({ name }) => name === call.tool) || result.status === "ok";
  const name = isKnown ? call.tool : "unknown";
  const text = result.passages.map((passage) => passage.text).join("\n\n");
  const content = {
    "gen_ai.tool.call.arguments": short(call.rewritten ?? call.arguments),
    "gen_ai.tool.call.result": short(text),
  };
  return {
    name: `execute_tool ${name}`,
    spanId: spanIdOf(call.id),
    parentId: spanIdOf(call.calledBy?.id ?? turn.id),
    startMs: call.madeAtMs,
    endMs,
    error: result.status === "ok" ? undefined : result.status,
    attributes: {
      "gen_ai.operation.name": "execute_tool",
      "gen_ai.tool.name": name,
      "gen_ai.tool.type": "function",
      "gen_ai.tool.call.id": call.id,
      ...(scene.telemetry.capturesText && !call.personal && content),
    },
  };
}

function modelOf({ agent, telemetry }: Scene, role: ModelRole): Span["attributes"] {
  const { id, baseUrl, api, provider = providerAt(baseUrl) } = modelSettings(agent[role] ?? agent.model, telemetry.env);
  const name = provider ?? (api === "messages" ? "anthropic" : "openai");
  return {
    "gen_ai.provider.name": PROVIDERS[name] ?? name,
    "gen_ai.request.model": id,
    "server.address": URL.parse(baseUrl)?.hostname,
  };
}

function usageOf({
  inputTokens,
  outputTokens,
  cachedTokens,
  cacheWriteTokens,
}: Partial<Usage> = {}): Span["attributes"] {
  return {
    "gen_ai.usage.input_tokens": inputTokens,
    "gen_ai.usage.output_tokens": outputTokens,
    "gen_ai.usage.cache_read.input_tokens": cachedTokens || undefined,
    "gen_ai.usage.cache_creation.input_tokens": cacheWriteTokens || undefined,
  };
}

function textsOf({ telemetry }: Scene, values: Record<string, unknown>): Span["attributes"] {
  const given = Object.entries(values).filter(([, value]) => telemetry.capturesText && value !== undefined);
  return Object.fromEntries(given.map(([name, value]) => [name, JSON.stringify(value)]));
}

function answer(parts: object[], hasCalls = false): object[] {
  return [{ role: "assistant", parts, finish_reason: hasCalls ? "tool_call" : "stop" }];
}

function textPart(text: string): object {
  return { type: "text", content: short(text) };
}

function short(text: string): string {
  return abridge(text, TEXT_TOKENS_MAX);
}
