import { OpenAI } from "openai/client";
import { APIConnectionError, APIError } from "openai/core/error";
import { VERSION } from "openai/version";
import type { Transport } from "./transport.ts";

// The SDK without Node's `fetch`, `Headers` and `Response`. Touching any of them loads all of undici, which would be a
// sixth of a cold start.

const REFUSAL_CHARS_MAX = 1024 * 1024;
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
      "accept-encoding": "identity",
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

/** As much of `fetch` and of its `Response` as the SDK uses. */
function fetchOver(transport: Transport): typeof fetch {
  return async (url, init) => {
    const { status, headers, body } = await transport(new URL(String(url)), init as Parameters<Transport>[1]).catch(
      (error: unknown) => {
        throw new Unsent(error);
      },
    );
    return {
      ok: status < 300,
      status,
      headers: new Map(headers),
      body,
      text: () => textOf(body),
    } as unknown as Response;
  };
}

/** A refusal's status counts even where its body breaks off. */
async function textOf(body: AsyncIterable<Uint8Array>): Promise<string> {
  const decoder = new TextDecoder();
  let text = "";
  try {
    for await (const bytes of body) {
      text += decoder.decode(bytes, { stream: true });
      if (text.length > REFUSAL_CHARS_MAX) break;
    }
  } catch {}
  return text;
}

/** Gives the body of a success, as it arrives. Throws a `Refusal`, or the connection's own error. */
export type Post = (url: URL, request: Required<Parameters<Transport>[1]>) => Promise<AsyncIterable<Uint8Array>>;

export function postOver(transport: Transport): Post {
  const client = new Client({ apiKey: "not used", maxRetries: 0, logLevel: "off", fetch: fetchOver(transport) });
  return async (url, request) => {
    try {
      return (await client.post(url.href, request).asResponse()).body as AsyncIterable<Uint8Array>;
    } catch (error) {
      throw error instanceof APIConnectionError && error.cause instanceof Unsent ? error.cause.reason : error;
    }
  };
}
