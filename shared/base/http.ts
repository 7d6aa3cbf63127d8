import http, { type Agent, type IncomingMessage, type RequestOptions } from "node:http";
import https from "node:https";
import type { Socket } from "node:net";

/** S3 is the first to close an idle connection, after about 20 s. */
const IDLE_MS_MAX = 15_000;

const idleSinceMs = new WeakMap<Socket, number>();

/**
 * One HTTP request, which resolves when its headers arrive and follows no redirect. A `timeout` is the longest silence,
 * before the headers or in the body. `fetch` would cost a cold start its parser's compilation, and each call more CPU.
 */
export function send(
  { connectMs, ...options }: RequestOptions & { connectMs: number },
  body?: string | Uint8Array,
): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    let response: IncomingMessage | undefined;
    const client = options.protocol === "http:" ? http : https;
    dropIdleSockets(typeof options.agent === "object" ? options.agent : client.globalAgent);
    const request = client.request(options, (incoming) => {
      response = incoming;
      resolve(incoming);
    });
    request.on("error", reject);
    request.on("timeout", () => (response ?? request).destroy(new Silence(options.timeout ?? 0)));
    request.once("socket", (socket) => {
      socket.once("free", () => idleSinceMs.set(socket, Date.now()));
      if (!socket.connecting) return;
      const timer = setTimeout(() => request.destroy(new Unreachable(connectMs)), connectMs);
      const stop = (): void => clearTimeout(timer);
      socket.once("encrypted" in socket ? "secureConnect" : "connect", stop).once("close", stop);
    });
    request.end(body);
  });
}

/**
 * While Lambda has a process frozen, its connections are cut and nothing tells it: no timer runs, and no packet comes.
 * So a socket's age is judged by the wall clock, just before it could be used.
 */
function dropIdleSockets({ freeSockets = {} }: Agent): void {
  for (const socket of Object.values(freeSockets).flatMap((sockets) => sockets ?? [])) {
    const idleMs = Date.now() - (idleSinceMs.get(socket) ?? 0);
    // Node's own limit, where there is one, takes in what the server has announced.
    if (idleMs > Math.min(IDLE_MS_MAX, socket.timeout || IDLE_MS_MAX)) socket.destroy();
  }
}

export class Silence extends Error {
  /** The name by which the AWS SDK knows to try again. */
  override readonly name = "TimeoutError";

  constructor(ms: number) {
    super(`nothing came for ${ms / 1000} s`);
  }
}

class Unreachable extends Error {
  override readonly name = "TimeoutError";

  constructor(ms: number) {
    super(`no connection was made within ${ms / 1000} s`);
  }
}

export function bodyOf(response: IncomingMessage): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    response.on("data", (chunk: Buffer) => chunks.push(chunk));
    response.on("end", () => resolve(Buffer.concat(chunks))).on("error", reject);
  });
}
