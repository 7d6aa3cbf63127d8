import { createHash, createHmac, timingSafeEqual } from "node:crypto";
import { parseOrUndefined } from "../base/json.ts";
import { isRecord } from "../base/options.ts";

// What receivers share.

const WINDOW_MS = 5 * 60_000;

/** In constant time, whatever the lengths. Nothing equals a secret that is missing or empty. */
export function isSame(given: string | null | undefined, expected: string | undefined): boolean {
  const digest = (text: string): Buffer => createHash("sha256").update(text).digest();
  return Boolean(expected) && timingSafeEqual(digest(given ?? ""), digest(expected ?? ""));
}

/** Whether `given` is `prefix` and the hex HMAC-SHA256 of `signed`. */
export function isSigned(
  given: string | null,
  prefix: string,
  key: string | undefined,
  ...signed: (string | Uint8Array)[]
): boolean {
  if (!key) return false;
  const hmac = createHmac("sha256", key);
  for (const part of signed) hmac.update(part);
  return isSame(given, prefix + hmac.digest("hex"));
}

/** Whether a signed time, in seconds, is too recent to be a replay. */
export function isFresh(seconds: string | null, nowMs: number): boolean {
  return Math.abs(Number(seconds) * 1000 - nowMs) <= WINDOW_MS;
}

/** For what goes into a message's `detail`. Nothing else checks that, and a courier that throws on it holds its session. */
export function stringIn(value: unknown): string | undefined {
  return typeof value === "string" ? value : undefined;
}

/** `Shape` is what the platform documents, and is not checked. The error quotes none of the body, since it is logged. */
export function jsonIn<Shape>(body: Uint8Array | string): Shape {
  const value = parseOrUndefined(typeof body === "string" ? body : new TextDecoder().decode(body));
  if (isRecord(value)) return value as Shape;
  throw new Error("it is not a JSON object");
}
