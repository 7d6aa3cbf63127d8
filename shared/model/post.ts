import type { IncomingMessage } from "node:http";
import { urlToHttpOptions } from "node:url";
import { OpenAI } from "openai/client";
import { APIConnectionError, APIError } from "openai/core/error";
import { VERSION } from "openai/version";
import { bodyOf, send } from "../net/send.ts";

// The SDK without Node's `fetch`, `Headers` and `Response`. Touching any of them loads all of undici, which would be a
// sixth of a cold start.

const SILENCE_MS = 300_000;
/** Longer than a step lives, so that only the caller's signal ends a request. */
const NEVER_MS = 3_600_000;

/** Anything but a success. A redirect is one: it would carry the conversation and a key to a host that nobody named. */
export class Refusal extends APIError<number, undefined, undefined> {
  readonly answerHeaders: ReadonlyMap<string, string>;
  /** The SDK's own errors lose a body unless it has OpenAI's shape. */
  readonly text: string;

  constructor(status: number, headers: ReadonlyMap<string, string>, text: string) {
    super(status, undefined, "refused", undefined);
    this.answerHeaders = headers;
    this.text = text;
  }
}

/** The SDK drops the cause of whatever looks like a timeout. */
class Unsent extends Error {
  readonly reason: unknown;

  constructor(reason: unknown) {
    super();
    this.reason = reason;
  }
}

class Client extends OpenAI {
  /** The SDK's own adds headers from the environment, which were meant for OpenAI and may hold a key. */
  override async buildRequest(
    ...[{ path, headers, body, signal }]: Parameters<OpenAI["buildRequest"]>
  ): ReturnType<OpenAI["buildRequest"]> {
    const all = {
      accept: "application/json",
      "content-type": "application/json",
      "user-agent": `OpenAI/JS ${VERSION}`,
      ...headers,
    };
    return {
      url: path,
      timeout: NEVER_MS,
      req: { method: "POST", headers: all as unknown as Headers, body: body as string, signal },
    };
  }

  protected override makeStatusError(
    status: number,
    json: unknown,
    text: string | undefined,
    headers: Headers,
  ): APIError {
    try {
      return new Refusal(status, new Map(headers), text ?? JSON.stringify(json));
    } catch {
      return new Refusal(status, new Map(headers), "the body is nested too deeply");
    }
  }
}

/** As much of a `Response` as the SDK reads, with Node's own stream for a body. */
async function fetchPlainly(url: unknown, { headers, body, signal }: RequestInit = {}): Promise<Response> {
  const options = { ...urlToHttpOptions(new URL(String(url))), method: "POST", timeout: SILENCE_MS };
  const answer = await send(
    { ...options, headers: headers as Record<string, string>, signal: signal ?? undefined },
    body as string,
  ).catch((error: unknown) => {
    throw new Unsent(error);
  });
  const { statusCode: status = 0 } = answer;
  return {
    ok: status < 300,
    status,
    headers: new Map(Object.entries(answer.headers).map(([name, value]) => [name, String(value)])),
    body: answer,
    text: async () => new TextDecoder().decode(await bodyOf(answer).catch(() => undefined)),
  } as unknown as Response;
}

let client: Client | undefined;

/** The body of a success, as it arrives. Throws a `Refusal`, or the connection's own error. */
export async function post(
  url: URL,
  headers: Record<string, string>,
  body: string,
  signal: AbortSignal,
): Promise<IncomingMessage> {
  client ??= new Client({ apiKey: "not used", maxRetries: 0, logLevel: "off", fetch: fetchPlainly });
  try {
    return (await client.post(url.href, { headers, body, signal }).asResponse()).body as unknown as IncomingMessage;
  } catch (error) {
    throw error instanceof APIConnectionError && error.cause instanceof Unsent ? error.cause.reason : error;
  }
}
