import { isRecord } from "../agent/options.ts";
import type { ModelFailure } from "./model.ts";

/** These come as 429 too, but waiting does not mend them. */
const NOT_A_RATE_LIMIT = /insufficient_quota|credit_balance|(spend|usage)_limit_exceeded|Request too large/i;

export function temporaryFailure(reason: string): ModelFailure {
  return { kind: "failure", reason, temporary: true };
}

/** `status` is undefined for an error inside a 200, which may carry a status of its own. */
export function failureOf(status: number | undefined, error: unknown, retryAfterMs?: number): ModelFailure {
  const { message, code, type, status_code: innerStatus } = isRecord(error) ? error : ({} as Record<string, unknown>);
  const known = [status, code, innerStatus].find((value) => typeof value === "number");
  const text = typeof message === "string" ? message : typeof error === "string" ? error : "no reason given";
  const mayPass = known === undefined || known >= 500 || [408, 409, 429].includes(known);
  return {
    kind: "failure",
    reason: known === undefined ? text : `HTTP ${known}: ${text}`,
    temporary: mayPass && !NOT_A_RATE_LIMIT.test(`${code} ${type} ${text}`),
    retryAfterMs,
  };
}

/** `Retry-After` is a number of seconds or a date. */
export function retryAfterMs(headers: Headers | undefined, nowMs: number): number | undefined {
  const header = headers?.get("retry-after");
  if (!header) return undefined;
  const waitMs = Number.isNaN(Number(header)) ? Date.parse(header) - nowMs : Number(header) * 1000;
  return waitMs > 0 ? waitMs : undefined;
}
