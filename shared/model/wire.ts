import { createHash } from "node:crypto";
import { isRecord } from "../agent/options.ts";
import type { Opaque } from "../session/record.ts";
import type { Prompt, PromptImage, PromptMessage } from "./model.ts";
import type { ModelSettings } from "./settings.ts";

export interface WireCall {
  id: string;
  name: string;
  arguments: string;
  result: string;
  echo: Opaque["fields"];
}

/** A history that is safe to send to one model, in either API. `echo` is what that very model asked to get back. */
export type WireMessage =
  | { role: "user"; text: string; imageUrls: string[] }
  | { role: "assistant"; text: string; calls: WireCall[]; echo: Opaque["fields"] };

export interface WireRequest extends Omit<Prompt, "messages"> {
  messages: WireMessage[];
  cacheKey: string;
  isPlain: boolean;
}

const ID_CHARS_MAX = { chat: 40, responses: 64 };

/** A bad id, name or argument was the model's mistake once. Sent back, it would fail every later request. */
export function toWire(
  messages: readonly PromptMessage[],
  settings: ModelSettings,
  urlOf: (image: PromptImage) => string,
): WireMessage[] {
  const usedIds = new Set<string>();
  const echo = (opaque: Opaque | undefined): Opaque["fields"] =>
    opaque?.provider === settings.identity ? opaque.fields : {};
  const wire = messages.map((message): WireMessage => {
    if (message.role === "user")
      return { role: "user", text: message.text, imageUrls: (message.images ?? []).map(urlOf) };
    const isOwn = message.opaque?.provider === settings.identity;
    const calls = message.calls.map((call): WireCall => {
      const { providerId } = call;
      const isUsable =
        isOwn && providerId !== "" && providerId.length <= ID_CHARS_MAX[settings.api] && !usedIds.has(providerId);
      const id = isUsable ? providerId : portableId(call.id);
      usedIds.add(id);
      return {
        id,
        name: call.tool.replace(/[^\w-]/g, "_").slice(0, 64) || "unnamed",
        arguments: isJsonObject(call.arguments) ? call.arguments : "{}",
        result: call.result,
        echo: echo(call.opaque),
      };
    });
    return { role: "assistant", text: message.text, calls, echo: echo(message.opaque) };
  });
  return settings.alternateRoles ? alternating(wire) : wire;
}

/** Nine letters and digits, which is all that Mistral takes. */
function portableId(id: string): string {
  return createHash("sha256").update(id).digest("base64url").replace(/[-_]/g, "").slice(0, 9);
}

function isJsonObject(text: string): boolean {
  try {
    return isRecord(JSON.parse(text));
  } catch {
    return false;
  }
}

function alternating(messages: readonly WireMessage[]): WireMessage[] {
  const result: WireMessage[] = [];
  for (const message of messages) {
    const last = result.at(-1);
    const text = [last?.text, message.text].filter(Boolean).join("\n\n");
    if (last?.role === "user" && message.role === "user") {
      result.splice(-1, 1, { role: "user", text, imageUrls: [...last.imageUrls, ...message.imageUrls] });
    } else if (last?.role === "assistant" && message.role === "assistant" && last.calls.length === 0) {
      result.splice(-1, 1, { ...message, text });
    } else if (last?.role === "assistant" && message.role === "user" && last.calls.length > 0) {
      result.push({ role: "assistant", text: "(I have the results.)", calls: [], echo: {} }, message);
    } else {
      result.push(message);
    }
  }
  return result;
}
