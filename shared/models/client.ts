import { keepsPromptWhole, type ModelSettings } from "../agent/model-settings.ts";
import { messageOf, WakeloopError } from "../base/errors.ts";
import type { Ports } from "../base/ports.ts";
import {
  failure,
  type Model,
  type ModelFailure,
  type ModelReply,
  type ModelRole,
  type RequestOptions,
} from "../engine/model.ts";
import type { ModelAdapter } from "./adapter.ts";
import { messages } from "./anthropic/messages.ts";
import { onBedrock } from "./bedrock.ts";
import { chat } from "./chat.ts";
import { type Attempt, type Concession, withConcessions } from "./concessions.ts";
import { withExtraBody } from "./extra-body.ts";
import { jsonOrText, retryAfterMs } from "./failure.ts";
import { overHttp, post, Refusal, Silence, type Transport } from "./http.ts";
import { withImageData } from "./images.ts";
import { keyOf, safeLine } from "./key.ts";
import { readBody } from "./read-body.ts";
import { responses } from "./responses.ts";
import { inSharedWindow } from "./shared-window.ts";
import { wellFormed, wellFormedJson } from "./wire.ts";

export interface ModelPorts extends Pick<Ports, "secrets" | "clock" | "blobs"> {
  /** The headers that sign a request with the function's own role. */
  sign(url: URL, body: string): Promise<Record<string, string>>;
  transport?: Transport;
}

export const ADAPTERS: Record<ModelSettings["api"], ModelAdapter> = { chat, responses, messages };

const NEVER_BEGAN: ModelFailure = {
  ...failure("garbled", "no reply began within 300 s; keep stream on for a slow model"),
  wasStarted: true,
};

/** `settingsOf` is called on each request, so that a bad setting fails a turn and not the function. */
export function modelClient(
  settingsOf: (role: ModelRole, path: readonly string[]) => ModelSettings,
  ports: ModelPorts,
): Model {
  const conceded = new Map<string, readonly Concession[]>();
  return async (prompt, options) => {
    const { role, signal } = options;
    let settings: ModelSettings | undefined;
    let key: string | undefined;
    let sentTo: URL | undefined;
    const transport: Transport = (url, request) => {
      sentTo = url;
      return (ports.transport ?? overHttp)(url, request);
    };

    const result = await unlessAborted(signal, async () => {
      settings = settingsOf(role, options.path ?? []);
      key = await keyOf(settings.authentication, ports.secrets, "model");
      const loaded = { ...(await withImageData(prompt, ports.blobs)), ...options };
      return withConcessions({ prompt: loaded, settings: { ...settings, key } }, conceded, async (attempt) =>
        inSharedWindow(await exchange(attempt, options, { ...ports, transport }), attempt),
      );
    }).catch((error: unknown) => (signal.aborted ? aborted(signal, sentTo !== undefined) : failureFrom(error)));
    return result.kind === "reply" ? wellFormed(result) : { ...result, reason: explain(result, settings, key, sentTo) };
  };
}

/** One request out, and its reply back. */
async function exchange(
  { prompt, settings }: Attempt,
  { signal, onText }: RequestOptions,
  ports: Required<ModelPorts>,
): Promise<ModelReply | ModelFailure> {
  const adapter = ADAPTERS[settings.api];
  const request = adapter.request(prompt, settings);
  const { url, withheld } = request;
  const body = wellFormedJson(
    JSON.stringify(withExtraBody(request.body, settings.extraBody, prompt.purpose, withheld)),
  );
  const headers = { ...request.headers, ...(settings.authentication.kind === "aws" && (await ports.sign(url, body))) };

  let chunks: AsyncIterable<Uint8Array>;
  try {
    chunks = await post(url, { headers, body, signal }, ports.transport);
  } catch (error) {
    if (!(error instanceof Refusal)) return error instanceof Silence ? NEVER_BEGAN : failureFrom(error);
    const refused = failureIn(error, adapter, ports.clock.now());
    return settings.provider === "bedrock" ? onBedrock(refused) : refused;
  }

  const reader = adapter.reader(settings, request);
  // The SDK's own stream hides whether it reached its end, and drops the fields that it does not know.
  const result = await readBody(chunks, reader, onText).catch((error: unknown) => reader.failure ?? failureFrom(error));
  return result.kind === "reply"
    ? { ...result, isPromptWhole: keepsPromptWhole(settings) }
    : { ...result, wasStarted: true };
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

function failureIn({ status, headers, text }: Refusal, adapter: ModelAdapter, nowMs: number): ModelFailure {
  if (status < 400) {
    const target = headers.get("location")?.split("?")[0] ?? "another address";
    return { ...failure("unknown-model", `HTTP ${status}: moved to ${target}`), status };
  }
  return adapter.classify({ status, body: jsonOrText(text), retryAfterMs: retryAfterMs(status, headers, text, nowMs) });
}

function failureFrom(error: unknown): ModelFailure {
  if (error instanceof SyntaxError) return failure("busy", "the reply was not valid JSON");
  let cause = error;
  while (cause instanceof Error && cause.cause instanceof Error) cause = cause.cause;
  if (cause instanceof WakeloopError)
    return failure(cause.code.startsWith("E_SECRET") ? "key" : "refused", cause.message);
  return failure("busy", `the connection failed: ${messageOf(cause)}`);
}

/** The reason that the operator reads. Where no model was found, it names the address that was asked. */
function explain(result: ModelFailure, settings?: ModelSettings, key?: string, url?: URL): string {
  const reason = safeLine(result.reason, key, url);
  if (result.class !== "unknown-model" || settings === undefined || url === undefined) return reason;
  const mayLackPath = new URL(settings.baseUrl).pathname === "/" && !/\bmodel\b/i.test(reason);
  const hint = mayLackPath ? "; the base URL has no path, so it may need /v1" : "";
  return `${reason.replace(/\.$/, "")}, from POST ${safeLine(url.origin + url.pathname, key, url)}${hint}`;
}
