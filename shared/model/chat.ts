import { createParser } from "eventsource-parser";
import OpenAI, { APIError } from "openai";
import { reveal } from "../agent/secret.ts";
import { messageOf, WakeloopError } from "../errors.ts";
import type { Ports } from "../ports.ts";
import { abridge } from "../text/cut.ts";
import { ChatReply } from "./chat-reply.ts";
import { chatRequest } from "./chat-request.ts";
import { failureOf, retryAfterMs, temporaryFailure } from "./failure.ts";
import type { Model, ModelFailure, ModelReply } from "./model.ts";
import type { ModelSettings } from "./settings.ts";

const REASON_TOKENS_MAX = 120;
/** Several times the longest stream that any model writes. */
const BODY_CHARS_MAX = 256 * 1024 * 1024;

/** Chat Completions. `settings` is called on each request, so that a bad one fails a turn and not the function. */
export function chatModel(settings: () => ModelSettings, ports: Pick<Ports, "secrets" | "clock">): Model {
  return async (prompt, signal) => {
    let key: string | undefined;
    let result: ModelReply | ModelFailure;
    try {
      const { id, baseUrl, stream, ...credentials } = settings();
      key = await keyFrom(credentials, ports);
      const provider = `${new URL(baseUrl).hostname} ${id}`;
      const request = clientFor(baseUrl, key).chat.completions.create(chatRequest(prompt, id, provider, stream), {
        signal,
      });
      // The SDK's own stream hides whether it reached its end, and drops the fields that it does not know.
      result = await readReply(await request.asResponse(), new ChatReply(provider));
    } catch (error) {
      result = signal.aborted ? temporaryFailure("the reply took too long") : classify(error, ports.clock.now());
    }
    if (result.kind === "reply") return result;
    const reason = key !== undefined && key.length >= 8 ? result.reason.replaceAll(key, "[key]") : result.reason;
    return { ...result, reason: abridge(reason.toWellFormed().replace(/\s+/g, " "), REASON_TOKENS_MAX) };
  };
}

async function keyFrom(
  { apiKey, isKeyOptional }: Pick<ModelSettings, "apiKey" | "isKeyOptional">,
  { secrets }: Pick<Ports, "secrets">,
): Promise<string | undefined> {
  if (typeof apiKey !== "object") return apiKey;
  return isKeyOptional ? secrets.get("model", apiKey.secretName) : reveal(secrets, "model", apiKey);
}

/** Everything is explicit, or the SDK would send what it finds in the environment to whichever host this is. */
function clientFor(baseURL: string, key: string | undefined): OpenAI {
  return new OpenAI({
    baseURL,
    apiKey: key ?? "none",
    adminAPIKey: null,
    organization: null,
    project: null,
    defaultHeaders: key === undefined ? { authorization: null } : {},
    maxRetries: 0,
  });
}

/** Goes by the body and not its content type: some servers stream when not asked to, and some never do. */
async function readReply(response: Response, reply: ChatReply): Promise<ModelReply | ModelFailure> {
  let [start, isJson, isDone, chars] = ["", false, false, 0];
  const events = createParser({
    onEvent({ data }) {
      if (data.trim() === "[DONE]") isDone = true;
      else if (data.trim() !== "") reply.add(JSON.parse(data));
    },
  });
  for await (const text of response.body?.pipeThrough(new TextDecoderStream()) ?? []) {
    chars += text.length;
    if (chars > BODY_CHARS_MAX) return temporaryFailure("the reply did not end");
    if (isJson || start.trim() === "") start += text;
    isJson ||= start.trimStart().startsWith("{");
    if (!isJson) events.feed(text);
    if (isDone) break;
  }
  if (isJson) reply.add(JSON.parse(start));
  else if (start.trimStart().startsWith("<")) return failureOf(404, "this is a web page, not a model's API");
  else events.feed("\n\n");
  return reply.end(isJson || isDone);
}

function classify(error: unknown, nowMs: number): ModelFailure {
  if (error instanceof WakeloopError) return { kind: "failure", reason: error.message, temporary: false };
  if (error instanceof APIError && error.status !== undefined) {
    return failureOf(
      error.status,
      error.error ?? error.message.replace(/^\d+ /, ""),
      retryAfterMs(error.headers, nowMs),
    );
  }
  if (error instanceof SyntaxError) return temporaryFailure("the reply was not valid JSON");
  let cause = error;
  while (cause instanceof Error && cause.cause instanceof Error) cause = cause.cause;
  return temporaryFailure(`the connection failed: ${messageOf(cause)}`);
}
