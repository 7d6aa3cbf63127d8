import OpenAI from "openai";
import * as z from "zod/mini";
import { reveal } from "../agent/secret.ts";
import { messageOf, WakeloopError } from "../errors.ts";
import type { Ports } from "../ports.ts";
import { getBlob } from "../storage/format.ts";
import { abridge } from "../text/cut.ts";
import { ChatReply } from "./chat-reply.ts";
import { chatRequest } from "./chat-request.ts";
import { failure, failureOf, retryAfterMs } from "./failure.ts";
import type { Model, ModelFailure, ModelReply, ModelRole, Prompt, RequestOptions } from "./model.ts";
import { readBody } from "./read-body.ts";
import { ResponsesReply } from "./responses-reply.ts";
import { responsesRequest } from "./responses-request.ts";
import type { ModelSettings } from "./settings.ts";
import { toWire } from "./wire.ts";

export interface ModelPorts extends Pick<Ports, "secrets" | "clock" | "blobs"> {
  /** The headers that sign a request with the function's own role. */
  sign(url: URL, body: string): Promise<Record<string, string>>;
}

const APIS = {
  chat: { path: "/chat/completions", build: chatRequest, Reader: ChatReply },
  responses: { path: "/responses", build: responsesRequest, Reader: ResponsesReply },
};

const REASON_TOKENS_MAX = 120;

/** `settingsOf` is called on each request, so that a bad setting fails a turn and not the function. */
export function modelClient(settingsOf: (role: ModelRole) => ModelSettings, ports: ModelPorts): Model {
  return async (prompt, options) => {
    let key: string | undefined;
    let result: ModelReply | ModelFailure;
    try {
      const settings = settingsOf(options.role);
      key = await keyOf(settings, ports);
      result = await exchange(settings, key, await bodyOf(prompt, options, settings, ports), options.signal, ports);
    } catch (error) {
      result = classify(error, options.signal);
    }
    if (result.kind === "reply") return wellFormed(result);
    const reason = key !== undefined && key.length >= 8 ? result.reason.replaceAll(key, "[key]") : result.reason;
    return { ...result, reason: abridge(reason.toWellFormed().replace(/\s+/g, " "), REASON_TOKENS_MAX) };
  };
}

async function keyOf({ authentication }: ModelSettings, { secrets }: ModelPorts): Promise<string | undefined> {
  if (authentication.kind !== "key") return undefined;
  const { key, isOptional } = authentication;
  if (typeof key === "string") return key;
  return isOptional ? secrets.get("model", key.secretName) : reveal(secrets, "model", key);
}

async function bodyOf(
  prompt: Prompt,
  options: RequestOptions,
  settings: ModelSettings,
  { blobs }: ModelPorts,
): Promise<object> {
  const images = prompt.messages.flatMap((message) => (message.role === "user" && message.images) || []);
  const data = new Map(
    await Promise.all(images.map(async ({ blob }) => [blob, await getBlob(blobs, blob, z.string())] as const)),
  );
  const messages = toWire(
    prompt.messages,
    settings,
    ({ mediaType, blob }) => `data:${mediaType};base64,${data.get(blob)}`,
  );
  const { cacheKey, isPlain } = options;
  return wellFormed({
    ...APIS[settings.api].build({ ...prompt, messages, cacheKey, isPlain }, settings),
    ...settings.extraBody,
  });
}

/** Half a character, from anywhere, would get this and every later request refused. */
function wellFormed<T extends object>(value: T): T {
  const json = JSON.stringify(value);
  if (!/\\ud[89a-f]/.test(json)) return value;
  return JSON.parse(json, (_key, field: unknown) => (typeof field === "string" ? field.toWellFormed() : field));
}

async function exchange(
  settings: ModelSettings,
  key: string | undefined,
  body: object,
  signal: AbortSignal,
  ports: ModelPorts,
): Promise<ModelReply | ModelFailure> {
  let refusal: ModelFailure | undefined;
  // Everything is explicit, or the SDK would send what it finds in the environment to whichever host this is.
  const client = new OpenAI({
    baseURL: settings.baseUrl,
    apiKey: key ?? "none",
    adminAPIKey: null,
    organization: null,
    project: null,
    defaultHeaders: key === undefined ? { authorization: null } : {},
    maxRetries: 0,
    async fetch(url, init) {
      const headers = new Headers(init?.headers);
      const signed =
        settings.authentication.kind === "aws" ? await ports.sign(new URL(String(url)), String(init?.body)) : {};
      for (const [name, value] of Object.entries(signed)) headers.set(name, value);
      const response = await fetch(url, { ...init, headers });
      // The SDK loses an error's body unless it has OpenAI's shape.
      if (!response.ok) refusal = await refusalIn(response.clone(), ports.clock.now());
      return response;
    },
  });
  const { path, Reader } = APIS[settings.api];
  let response: Response;
  try {
    response = await client.post(path, { body, signal, stream: settings.stream }).asResponse();
  } catch (error) {
    return refusal ?? classify(error, signal);
  }
  // The SDK's own stream hides whether it reached its end, and drops the fields that it does not know.
  const result = await readBody(response, new Reader(settings)).catch((error: unknown) => classify(error, signal));
  return result.kind === "reply" ? result : { ...result, wasStarted: true };
}

async function refusalIn(response: Response, nowMs: number): Promise<ModelFailure> {
  const text = await response.text().catch(() => "");
  const waitMs = retryAfterMs(response.headers, nowMs);
  try {
    return failureOf(response.status, JSON.parse(text), waitMs);
  } catch {
    return failureOf(response.status, text.replace(/<[^>]*>/g, " ").trim(), waitMs);
  }
}

function classify(error: unknown, signal: AbortSignal): ModelFailure {
  if (signal.aborted) return { ...failure("busy", "the reply took too long"), wasStarted: true };
  if (error instanceof SyntaxError) return failure("busy", "the reply was not valid JSON");
  let cause = error;
  while (cause instanceof Error && cause.cause instanceof Error) cause = cause.cause;
  if (cause instanceof WakeloopError)
    return failure(cause.code === "E_SECRET_MISSING" ? "key" : "refused", cause.message);
  return failure("busy", `the connection failed: ${messageOf(cause)}`);
}
