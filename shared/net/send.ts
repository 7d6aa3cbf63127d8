import { type IncomingMessage, request as plainRequest, type RequestOptions } from "node:http";
import { request as secureRequest } from "node:https";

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
    const request = (options.protocol === "http:" ? plainRequest : secureRequest)(options, (incoming) => {
      response = incoming;
      resolve(incoming);
    });
    request.on("error", reject);
    request.on("timeout", () => (response ?? request).destroy(new Silence(options.timeout ?? 0)));
    request.once("socket", (socket) => {
      if (!socket.connecting) return;
      const timer = setTimeout(() => request.destroy(new Unreachable(connectMs)), connectMs);
      const stop = (): void => clearTimeout(timer);
      socket.once("encrypted" in socket ? "secureConnect" : "connect", stop).once("close", stop);
    });
    request.end(body);
  });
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
