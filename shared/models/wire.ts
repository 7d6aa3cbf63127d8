import { createHash } from "node:crypto";
import type { ModelSettings } from "../agent/model-settings.ts";
import { parseJson } from "../base/fields.ts";
import { isRecord } from "../base/options.ts";
import { imagesIn, type PromptImage } from "../engine/model.ts";
import type { ProviderMetadata } from "../engine/record.ts";
import type { LoadedPrompt } from "./adapter.ts";

export interface WireCall {
  id: string;
  name: string;
  arguments: string;
  result: string;
  /** Those of its result, where the API takes them there. */
  images: WireImage[];
  echo: ProviderMetadata["fields"];
}

export interface WireImage {
  mediaType: string;
  base64: string;
}

/** A history that is safe to send to one model, in any API. `echo` is what that very model asked to get back. */
export type WireMessage =
  | { role: "user"; text: string; images: WireImage[] }
  | { role: "assistant"; text: string; calls: WireCall[]; echo: ProviderMetadata["fields"] };

export interface WireRules {
  /** The ids that the API takes for a call. */
  callId: RegExp;
  /** The field of `echo` that is sent in place of a message's text and calls, if the API has one. */
  replayField?: string;
  /** A result may hold images. Otherwise they follow the results, as a message from the user. */
  hasResultImages?: boolean;
}

const TOOLS_IMAGES = "[These are the images in the results above, in order. No person wrote this.]";

/** A bad id, name or argument was the model's mistake once. Sent back, it would fail every later request. */
export function toWire(
  { messages, isPlain, imageData }: LoadedPrompt,
  settings: ModelSettings,
  { callId, replayField = "", hasResultImages }: WireRules,
): WireMessage[] {
  const usedIds = new Set<string>();
  const echo = (opaque: ProviderMetadata | undefined): ProviderMetadata["fields"] =>
    !isPlain && opaque?.provider === settings.identity ? opaque.fields : {};
  const loaded = (images: PromptImage[] = []): WireImage[] =>
    images.map(({ mediaType, blob }) => ({ mediaType, base64: imageData.get(blob) ?? "" }));
  const wire = messages.flatMap((message): WireMessage[] => {
    const images = loaded(imagesIn(message));
    if (message.role === "user") {
      const { context, text } = message;
      return [
        ...(context ? [{ role: "user" as const, text: context, images: [] }] : []),
        { role: "user", text, images },
      ];
    }
    const isOwn = message.opaque?.provider === settings.identity;
    const calls = message.calls.map((call): WireCall => {
      const { providerId } = call;
      let id = isOwn && callId.test(providerId) && !usedIds.has(providerId) ? providerId : portableId(call.id);
      // A model may copy an id that it saw in its history.
      while (usedIds.has(id)) id = portableId(id);
      usedIds.add(id);
      return {
        id,
        name: call.tool.replace(/[^\w-]/g, "_").slice(0, 64) || "unnamed",
        arguments: safeArguments(call.arguments),
        result: call.result,
        images: hasResultImages ? loaded(call.images) : [],
        echo: echo(call.opaque),
      };
    });
    const results: WireMessage[] =
      images.length > 0 && !hasResultImages ? [{ role: "user", text: TOOLS_IMAGES, images }] : [];
    return [{ role: "assistant", text: message.text, calls, echo: echo(message.opaque) }, ...results];
  });
  // Commentary leaves a message with nothing in it but its own model's items, and an empty one is refused.
  const said = wire.filter(
    (message) =>
      message.role === "user" || message.text !== "" || message.calls.length > 0 || replayField in message.echo,
  );
  return settings.alternateRoles ? alternating(said, replayField) : said;
}

export function dataUrl({ mediaType, base64 }: WireImage): string {
  return `data:${mediaType};base64,${base64}`;
}

/** Nine letters and digits, which is all that Mistral takes. */
function portableId(id: string): string {
  return createHash("sha256").update(id).digest("base64url").replace(/[-_]/g, "").slice(0, 9);
}

/** Half a character, from anywhere, would get this and every later request refused. */
export function wellFormed<T extends object>(value: T): T {
  const json = JSON.stringify(value);
  const mended = wellFormedJson(json);
  return mended.length === json.length ? value : JSON.parse(mended);
}

/** The same, for what `JSON.stringify` has made. Most has nothing to mend, and is then not copied. */
export function wellFormedJson(json: string): string {
  if (!json.includes("\\ud")) return json;
  return json.replace(/\\(?:\\|ud[89a-f]..)/g, (match) => (match.length === 2 ? match : "\ufffd"));
}

/** Many servers parse a call's arguments, and so also meet half a character that is only an escape in their text. */
function safeArguments(text: string): string {
  try {
    const value = parseJson(text);
    if (!isRecord(value)) return "{}";
    const mended = wellFormed(value);
    return mended === value ? text : JSON.stringify(mended);
  } catch {
    return "{}";
  }
}

function alternating(messages: readonly WireMessage[], replayField: string): WireMessage[] {
  const result: WireMessage[] = [];
  for (const message of messages) {
    const last = result.at(-1);
    const text = [last?.text, message.text].filter(Boolean).join("\n\n");
    if (last?.role === "user" && message.role === "user") {
      result.splice(-1, 1, { role: "user", text, images: [...last.images, ...message.images] });
    } else if (last?.role === "assistant" && message.role === "assistant" && last.calls.length === 0) {
      // Replayed items would stand in for the joined text.
      result.splice(-1, 1, { ...message, text, echo: { ...message.echo, [replayField]: undefined } });
    } else if (last?.role === "assistant" && message.role === "user" && last.calls.length > 0) {
      result.push({ role: "assistant", text: "(I have the results.)", calls: [], echo: {} }, message);
    } else {
      result.push(message);
    }
  }
  return result;
}
