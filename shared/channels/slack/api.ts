import type { CourierContext, SendResult } from "../../agent/courier.ts";
import { type Answer, callApi, failureByStatus, secondsAsMs } from "../api.ts";

export type SlackAnswer<Body = { ts: string }> = Answer<Body & { ok: boolean; error: string }>;

export const HOSTS = /(^|\.)slack(-gov|-files|-edge)?\.com$/;

const BAD_MARKUP = /^(invalid_blocks|msg_(blocks_)?too_long|no_text)/;
const PASSING = /^(rate_?limited|fatal_error|internal_error|service_unavailable|request_timeout|file_update_failed)$/;

/** The methods that only read take no JSON, so their arguments go in `method` as a query. */
export function callSlack<Body = { ts: string }>(
  { secrets, options, signal }: CourierContext,
  method: string,
  body?: object,
): Promise<SlackAnswer<Body>> {
  return callApi(`${options.apiUrl}/${method}`, {
    headers: { authorization: `Bearer ${secrets.token}` },
    body,
    signal,
  });
}

export function reasonOf({ status, body }: SlackAnswer<unknown>): string {
  return `Slack answered ${body.error ?? status}`;
}

/** Slack reports most failures with HTTP 200. */
export function resultOf(answer: SlackAnswer<unknown>): SendResult {
  const [{ ok, error }, reason] = [answer.body, reasonOf(answer)];
  if (ok) return { kind: "sent" };
  if (answer.status !== 200) return failureByStatus(answer, reason);
  if (error === undefined || PASSING.test(error)) return { kind: "retry", reason, afterMs: waitMsOf(answer) };
  return { kind: BAD_MARKUP.test(error) ? "bad-markup" : "refused", reason };
}

export function waitMsOf({ headers }: SlackAnswer<unknown>): number | undefined {
  return secondsAsMs(headers.get("retry-after"));
}

/** Whether an address that came in an event may be called. */
export function isSlacks(address: string, { options }: CourierContext): boolean {
  if (!URL.canParse(address)) return false;
  const { origin, protocol, host } = new URL(address);
  return origin === new URL(String(options.apiUrl)).origin || (protocol === "https:" && HOSTS.test(host));
}
