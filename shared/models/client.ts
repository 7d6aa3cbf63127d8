import * as z from "zod/mini";
import { endpointOf, keepsPromptWhole, type ModelSettings } from "../agent/model-settings.ts";
import { messageOf, WakeloopError } from "../base/errors.ts";
import { parseJson } from "../base/fields.ts";
import { Silence } from "../base/http.ts";
import type { Ports } from "../base/ports.ts";
import { abridge } from "../base/text/cut.ts";
import type { Model, ModelFailure, ModelReply, ModelRole, Prompt, RequestOptions } from "../engine/model.ts";
import { getBlob } from "../storage/format.ts";
import { ChatReply } from "./chat-reply.ts";
import { chatRequest } from "./chat-request.ts";
import { withExtraBody } from "./extra-body.ts";
import { failure, failureOf, onBedrock, retryAfterMs } from "./failure.ts";
import { keyOf } from "./key.ts";
import { defaultCap, refusesCap } from "./output-cap.ts";
import { type Post, postOver, Refusal } from "./post.ts";
import { readBody } from "./read-body.ts";
import { ResponsesReply } from "./responses-reply.ts";
import { responsesRequest } from "./responses-request.ts";
import { overHttp, type Transport } from "./transport.ts";
import { toWire, wellFormed } from "./wire.ts";

export interface ModelPorts extends Pick<Ports, "secrets" | "clock" | "blobs"> {
  /** The headers that sign a request with the function's own role. */
  sign(url: URL, body: string): Promise<Record<string, string>>;
  transport?: Transport;
}

const APIS = {
  chat: { build: chatRequest, Reader: ChatReply },
  responses: { build: responsesRequest, Reader: ResponsesReply },
};

const REASON_TOKENS_MAX = 120;
const NEVER_BEGAN: ModelFailure = {
  ...failure("garbled", "no reply began within 300 s; keep stream on for a slow model"),
  wasStarted: true,
};

/** `settingsOf` is called on each request, so that a bad setting fails a turn and not the function. */
export function modelClient(settingsOf: (role: ModelRole) => ModelSettings, ports: ModelPorts): Model {
  const post = postOver(ports.transport ?? overHttp);
  /** The identities of the models that have refused the default cap. */
  const uncapped = new Set<string>();
  return async (prompt, options) => {
    let settings: ModelSettings | undefined;
    let key: string | undefined;
    let isSent = false;
    const send: Post = (url, request) => {
      isSent = true;
      return post(url, request);
    };
    const ask = async (own: ModelSettings): Promise<ModelReply | ModelFailure> =>
      exchange(own, key, await bodyOf(prompt, options, own, ports), options, { ...ports, post: send });

    const result = await unlessAborted(options.signal, async () => {
      settings = settingsOf(options.role);
      key = await keyOf(settings.authentication, ports.secrets, "model");
      const cap = uncapped.has(settings.identity) ? undefined : defaultCap(prompt, settings);
      if (cap === undefined) return ask(settings);
      const capped = await ask({ ...settings, maxOutputTokens: cap });
      if (capped.kind === "reply" || !refusesCap(capped)) return capped;
      const plain = await ask(settings);
      // A cap that only this prompt left no room for may suit the next.
      if (plain.kind === "reply" && capped.class !== "overflow") uncapped.add(settings.identity);
      return plain;
    }).catch((error: unknown) => (options.signal.aborted ? aborted(options.signal, isSent) : classify(error)));
    return result.kind === "reply" ? wellFormed(result) : { ...result, reason: explain(result, settings, key) };
  };
}

/** The socket ends with the signal by itself. A key, an image or credentials that are slow to come would not. */
function unlessAborted<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    signal.addEventListener("abort", reject, { once: true });
    void work()
      .then(resolve, reject)
      .finally(() => signal.removeEventListener("abort", reject));
  });
}

function aborted({ reason }: AbortSignal, wasStarted: boolean): ModelFailure {
  const isLate = reason instanceof Error && reason.name === "TimeoutError";
  return { ...failure("busy", isLate ? "the reply took too long" : "the request was stopped"), wasStarted };
}

/** One short line for the operator. A server may have quoted the key or the query back. */
function explain(result: ModelFailure, settings: ModelSettings | undefined, key = ""): string {
  const url = settings && endpointOf(settings);
  const hide = (text: string): string =>
    (key.length >= 8 ? text.replaceAll(key, "[key]") : text).replaceAll(url?.search ?? "", "");
  const reason = abridge(hide(result.reason).toWellFormed().replace(/\s+/g, " "), REASON_TOKENS_MAX);
  if (result.class !== "unknown-model" || settings === undefined || url === undefined) return reason;
  const mayLackPath = new URL(settings.baseUrl).pathname === "/" && !/\bmodel\b/i.test(reason);
  const hint = mayLackPath ? "; the base URL has no path, so it may need /v1" : "";
  return `${reason.replace(/\.$/, "")}, from POST ${hide(url.origin + url.pathname)}${hint}`;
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
    options.isPlain,
    ({ mediaType, blob }) => `data:${mediaType};base64,${data.get(blob)}`,
  );
  const { cacheKey, personKey, isPlain } = options;
  const request = APIS[settings.api].build({ ...prompt, messages, cacheKey, personKey, isPlain }, settings);
  return wellFormed(withExtraBody(request, settings.extraBody, prompt.purpose));
}

async function exchange(
  settings: ModelSettings,
  key: string | undefined,
  body: object,
  { signal, onText }: RequestOptions,
  ports: ModelPorts & { post: Post },
): Promise<ModelReply | ModelFailure> {
  const [url, json] = [endpointOf(settings), JSON.stringify(body)];
  const headers = {
    ...(key !== undefined && { authorization: `Bearer ${key}` }),
    ...(settings.authentication.kind === "aws" && (await ports.sign(url, json))),
  };
  let chunks: AsyncIterable<Uint8Array>;
  try {
    chunks = await ports.post(url, { headers, body: json, signal });
  } catch (error) {
    if (!(error instanceof Refusal)) return error instanceof Silence ? NEVER_BEGAN : classify(error);
    const refused = failureIn(error, ports.clock.now());
    return settings.provider === "bedrock" ? onBedrock(refused) : refused;
  }
  const reader = new APIS[settings.api].Reader(settings);
  // The SDK's own stream hides whether it reached its end, and drops the fields that it does not know.
  const result = await readBody(chunks, reader, onText).catch((error: unknown) => reader.failure ?? classify(error));
  return result.kind === "reply"
    ? { ...result, isPromptWhole: keepsPromptWhole(settings) }
    : { ...result, wasStarted: true };
}

function failureIn({ status, answerHeaders: headers, text }: Refusal, nowMs: number): ModelFailure {
  if (status < 400) {
    const target = headers.get("location")?.split("?")[0] ?? "another address";
    return { ...failure("unknown-model", `HTTP ${status}: moved to ${target}`), status };
  }
  const waitMs = retryAfterMs(status, headers, text, nowMs);
  try {
    return failureOf(status, parseJson(text), waitMs);
  } catch {
    return failureOf(status, text.replace(/<[^>]*>/g, " ").trim(), waitMs);
  }
}

function classify(error: unknown): ModelFailure {
  if (error instanceof SyntaxError) return failure("busy", "the reply was not valid JSON");
  let cause = error;
  while (cause instanceof Error && cause.cause instanceof Error) cause = cause.cause;
  if (cause instanceof WakeloopError)
    return failure(cause.code.startsWith("E_SECRET") ? "key" : "refused", cause.message);
  return failure("busy", `the connection failed: ${messageOf(cause)}`);
}
