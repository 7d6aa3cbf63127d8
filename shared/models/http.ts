import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import type { Socket } from "node:net";
import { OpenAI } from "openai/client";
import { VERSION } from "openai/version";
import { dropIdleSockets } from "../base/idle-sockets.ts";

const CONNECT_MS = 10_000;
/** The longest wait for a reply to begin, and then for more of it. */
const SILENCE_MS = 300_000;
/** How long the end of a response may follow the end of its events. */
const TAIL_MS = 100;
const REFUSAL_CHARS_MAX = 1024 * 1024;
const CLOSED = ["ECONNRESET", "EPIPE"];
const HEADERS = {
  accept: "application/json",
  "accept-encoding": "identity",
  "content-type": "application/json",
  "user-agent": `OpenAI/JS ${VERSION}`,
};

type Chunks = AsyncIterable<Uint8Array>;

/** A POST, as `fetch` would make it if it followed no redirect. */
export type Transport = (
  url: URL,
  request: { headers: Record<string, string>; body: string; signal?: AbortSignal | undefined },
) => Promise<{ status: number; headers: Iterable<[string, string]>; body: Chunks }>;

/** Anything but a success. A redirect is one: it would carry the conversation and a key to a host that nobody named. */
export class Refusal extends Error {
  readonly status: number;
  readonly headers: ReadonlyMap<string, string>;
  readonly text: string;

  constructor(status: number, headers: ReadonlyMap<string, string>, text: string) {
    super(`HTTP ${status}`);
    this.status = status;
    this.headers = headers;
    this.text = text;
  }
}

export class Silence extends Error {
  override readonly message = `nothing came for ${SILENCE_MS / 1000} s`;
}

/** Gives the body of a success, as it arrives. Throws a `Refusal`, a `Silence` or the connection's own error. */
export async function post(url: URL, request: Parameters<Transport>[1], transport = overHttp): Promise<Chunks> {
  // The client's errors lose a body unless it has OpenAI's shape, and the cause of whatever looks like a timeout.
  let thrown: unknown;
  const fetch = async (_url: unknown, init?: RequestInit): Promise<Response> => {
    // The client's headers include some from the environment, which were meant for OpenAI and may hold a key.
    const own = { ...request, headers: { ...HEADERS, ...request.headers }, signal: init?.signal ?? undefined };
    try {
      const { status, headers, body } = await transport(url, own);
      if (status >= 300) throw new Refusal(status, new Map(headers), await textOf(body));
      return new Response(body);
    } catch (error) {
      thrown = own.signal?.aborted && !(error instanceof Refusal) ? new Silence() : error;
      throw error;
    }
  };
  const client = new OpenAI({ apiKey: "not used", maxRetries: 0, timeout: SILENCE_MS, logLevel: "off", fetch });
  try {
    return (await client.post(url.href, { ...request, headers: HEADERS }).asResponse()).body as Chunks;
  } catch (error) {
    throw thrown ?? error;
  }
}

/** A refusal's status counts even where its body breaks off. */
async function textOf(body: Chunks): Promise<string> {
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

/**
 * Node's `fetch` would not do. It refuses ports such as 6000 and 10080, reuses sockets that a freeze has cut, and goes on
 * connecting after its signal.
 */
export const overHttp: Transport = (url, { headers, body, signal }) =>
  new Promise((resolve, reject) => {
    const client = url.protocol === "http:" ? http : https;
    dropIdleSockets(client.globalAgent);
    const request = client.request(url, { method: "POST", headers, signal }, (answer) =>
      resolve({
        status: answer.statusCode ?? 0,
        headers: Object.entries(answer.headers).map(([name, value]) => [name, String(value)]),
        body: chunksOf(answer),
      }),
    );
    // A server may close a connection that it said it would keep, as llama.cpp does after each stream.
    const askAgainIfClosed = ({ code = "" }: NodeJS.ErrnoException): void => {
      if (request.reusedSocket && CLOSED.includes(code)) resolve(overHttp(url, { headers, body, signal }));
    };
    request.once("error", askAgainIfClosed).once("response", () => request.off("error", askAgainIfClosed));
    // Node would join a string to the headers, which copies it once more.
    const bytes = typeof body === "string" ? Buffer.from(body) : body;
    request.on("error", reject).once("socket", limitConnecting).end(bytes);
  });

async function* chunksOf(answer: IncomingMessage): AsyncGenerator<Uint8Array> {
  const silence = setTimeout(() => answer.destroy(new Silence()), SILENCE_MS);
  try {
    for await (const bytes of answer.iterator({ destroyOnReturn: false })) {
      silence.refresh();
      yield bytes;
    }
  } finally {
    clearTimeout(silence);
    // A reply that is read to its end leaves its connection fit for the next request.
    answer.resume();
    if (!answer.complete) setTimeout(() => answer.complete || answer.destroy(), TAIL_MS).unref();
  }
}

function limitConnecting(socket: Socket): void {
  if (!socket.connecting) return;
  const giveUp = (): void => void socket.destroy(new Error(`no connection was made within ${CONNECT_MS / 1000} s`));
  const timer = setTimeout(giveUp, CONNECT_MS);
  const stop = (): void => clearTimeout(timer);
  socket.once("encrypted" in socket ? "secureConnect" : "connect", stop).once("close", stop);
}
