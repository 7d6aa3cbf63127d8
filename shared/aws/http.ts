import { Agent as PlainAgent } from "node:http";
import { Agent as SecureAgent } from "node:https";
import { bodyOf, send } from "../base/http.ts";

const CONNECT_MS = 3000;

/** The shape of the SDK's own requests, whose `path` is already encoded. */
export interface AwsRequest {
  method: string;
  protocol: string;
  hostname: string;
  port?: number;
  path: string;
  query?: Record<string, unknown>;
  headers: Record<string, string>;
  body?: string | Uint8Array;
}

export interface AwsResponse {
  statusCode: number;
  headers: Record<string, string>;
  body: Buffer;
}

export interface HttpHandler {
  handle(request: AwsRequest, options?: { abortSignal?: unknown }): Promise<{ response: AwsResponse }>;
  destroy(): void;
}

/**
 * In place of the SDK's handler, which sets several timers for each request and has none that covers a body.
 * Without `silenceMs`, one dead socket would use up the invocation.
 */
export function httpHandler(silenceMs: number): HttpHandler {
  let agent: PlainAgent | undefined;
  return {
    async handle({ method, protocol, hostname, port, path, query, headers, body }, { abortSignal } = {}) {
      agent ??= new (protocol === "http:" ? PlainAgent : SecureAgent)({ keepAlive: true });
      const search = queryString(query);
      const answer = await send(
        {
          method,
          protocol,
          host: hostname.replace(/^\[|\]$/g, ""),
          port,
          path: search === "" ? path : `${path}?${search}`,
          headers,
          agent,
          connectMs: CONNECT_MS,
          timeout: silenceMs,
          signal: abortSignal as AbortSignal | undefined,
        },
        body,
      );
      const { statusCode = 0 } = answer;
      return {
        response: { statusCode, headers: answer.headers as Record<string, string>, body: await bodyOf(answer) },
      };
    },
    destroy: () => agent?.destroy(),
  };
}

/** In the order and the encoding that a signature covers. */
export function queryString(query: AwsRequest["query"] = {}): string {
  return Object.entries(query)
    .flatMap(([name, value]) => (value === undefined ? [] : [[escapeUri(name), escapeUri(String(value))] as const]))
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map((pair) => pair.join("="))
    .join("&");
}

export function escapeUri(text: string): string {
  return encodeURIComponent(text).replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);
}
