import type { ChatCompletionCreateParams, ChatCompletionMessageParam } from "openai/resources/chat/completions";
import { isRecord } from "../agent/options.ts";
import type { Opaque } from "../session/record.ts";
import type { Prompt, PromptMessage } from "./model.ts";

const CALL_ID_CHARS_MAX = 40;

/** Sends no optional parameter: each one is refused by some model. */
export function chatRequest(
  prompt: Prompt,
  model: string,
  provider: string,
  stream: boolean,
): ChatCompletionCreateParams {
  const usedIds = new Set<string>();
  const system: ChatCompletionMessageParam[] = prompt.system === "" ? [] : [{ role: "system", content: prompt.system }];
  const tools = prompt.tools.map((spec) => ({ type: "function" as const, function: spec }));
  return {
    model,
    messages: [...system, ...prompt.messages.flatMap((message) => toWire(message, provider, usedIds))],
    ...(tools.length > 0 && { tools }),
    ...(stream && { stream: true, stream_options: { include_usage: true } }),
  };
}

function toWire(message: PromptMessage, provider: string, usedIds: Set<string>): ChatCompletionMessageParam[] {
  if (message.role === "user") return [{ role: "user", content: message.text }];
  const echo = (opaque: Opaque | undefined): object => (opaque?.provider === provider ? opaque.fields : {});
  if (message.calls.length === 0) return [{ ...echo(message.opaque), role: "assistant", content: message.text }];

  const calls = message.calls.map((call) => {
    const { providerId } = call;
    const isUsable = providerId !== "" && providerId.length <= CALL_ID_CHARS_MAX && !usedIds.has(providerId);
    const id = isUsable ? providerId : call.id;
    usedIds.add(id);
    return { ...call, id };
  });
  // A bad name or bad arguments were the model's mistake once. Sent back, they would fail every later request.
  const toolCalls = calls.map((call) => ({
    ...echo(call.opaque),
    id: call.id,
    type: "function" as const,
    function: {
      name: call.tool.replace(/[^\w-]/g, "_").slice(0, 64) || "unnamed",
      arguments: isJsonObject(call.arguments) ? call.arguments : "{}",
    },
  }));
  return [
    { ...echo(message.opaque), role: "assistant", content: message.text || null, tool_calls: toolCalls },
    ...calls.map((call) => ({ role: "tool" as const, tool_call_id: call.id, content: call.result })),
  ];
}

function isJsonObject(text: string): boolean {
  try {
    return isRecord(JSON.parse(text));
  } catch {
    return false;
  }
}
