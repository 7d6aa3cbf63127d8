import type { CourierContext, SendResult } from "../agent/courier.ts";
import { parseOrUndefined } from "../base/json.ts";
import { Multipart } from "../base/multipart.ts";
import { isRecord } from "../base/options.ts";

// What couriers share.

const REDIRECTS_MAX = 3;
const LOOKUP_MS = 3000;
const WAIT_MS_MAX = 24 * 60 * 60_000;

export interface Answer<Body> {
  status: number;
  headers: Headers;
  /** What the platform documents, unchecked. It is empty if the body is not JSON, as from a proxy. */
  body: Partial<Body>;
}

export interface ApiRequest {
  /** Defaults to POST with a `body`, and to GET without. */
  method?: string;
  headers?: Record<string, string>;
  /** Sent as JSON, unless it is a form. */
  body?: unknown;
  signal: AbortSignal;
}

/** One request. It throws only when the outcome is unknown. */
export async function callApi<Body>(url: string, { method, headers, body, signal }: ApiRequest): Promise<Answer<Body>> {
  const content = body instanceof Multipart ? uploading(body.type, body.chunks) : asJson(body);
  const response = await fetch(url, {
    ...content,
    method: method ?? (body === undefined ? "GET" : "POST"),
    headers: { ...content.headers, ...headers },
    signal,
  });
  const parsed = parseOrUndefined(await response.text());
  return {
    status: response.status,
    headers: response.headers,
    body: (isRecord(parsed) || Array.isArray(parsed) ? parsed : {}) as Partial<Body>,
  };
}

type Content = RequestInit & { headers?: Record<string, string> };

function asJson(body: unknown): Content {
  if (body === undefined) return {};
  return { headers: { "content-type": "application/json; charset=utf-8" }, body: JSON.stringify(body) };
}

/** For `fetch`, which makes several copies of bytes and none of a stream. */
export function uploading(type: string, chunks: readonly Uint8Array[]): Content {
  const length = chunks.reduce((total, chunk) => total + chunk.length, 0);
  return {
    headers: { "content-type": type, "content-length": String(length) },
    body: ReadableStream.from(chunks),
    duplex: "half",
    // After a 401, `fetch` would otherwise want to send the stream again, and throw.
    credentials: "omit",
  };
}

/** For a lookup that a message can be answered without. Undefined if it fails, or is slow. */
export function ifAvailable<T>(
  ctx: CourierContext,
  lookUp: (ctx: CourierContext) => Promise<T>,
): Promise<T | undefined> {
  return lookUp({ ...ctx, signal: AbortSignal.any([ctx.signal, AbortSignal.timeout(LOOKUP_MS)]) }).catch(
    () => undefined,
  );
}

/** Fetches an address that came in a body, but only from the platform's `hosts` or the API's own, redirects included. */
export async function downloadFrom(
  address: string,
  hosts: RegExp,
  { options, signal }: CourierContext,
  headers?: Record<string, string>,
): Promise<Response> {
  let url = new URL(address);
  for (let redirects = 0; ; redirects++) {
    const isKnown =
      url.origin === new URL(String(options.apiUrl)).origin || (url.protocol === "https:" && hosts.test(url.host));
    if (!isKnown) throw new Error(`${url.origin} is not one of the platform's hosts`);
    const response = await fetch(url, { headers, signal, redirect: "manual" });
    const next = response.headers.get("location");
    if (response.ok || next === null || redirects === REDIRECTS_MAX) return response;
    await response.body?.cancel();
    url = new URL(next, url);
  }
}

/** For a failure that the platform's own codes do not explain. */
export function failureByStatus({ status, headers, body }: Answer<unknown>, reason: string): SendResult {
  // A success that is not in the platform's words, as from a proxy, leaves the outcome unknown.
  if (status < 300 && Object.keys(body).length === 0) return { kind: "retry", reason };
  if (status !== 408 && status !== 429 && status < 500) return { kind: "refused", reason };
  return { kind: "retry", reason, afterMs: secondsAsMs(headers.get("retry-after")) };
}

/** A wait that a platform asks for. One without end could be neither stored nor scheduled. */
export function secondsAsMs(seconds: unknown): number | undefined {
  return Number(seconds) > 0 ? Math.min(WAIT_MS_MAX, Math.ceil(Number(seconds) * 1000)) : undefined;
}
