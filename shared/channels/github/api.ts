import type { CourierContext, SendResult } from "../../agent/courier.ts";
import { type Answer, callApi, failureByStatus, secondsAsMs } from "../api.ts";

export type GitHubAnswer<Body> = Answer<Body & { message: string; errors: { message?: string }[] }>;

export interface Account {
  id: number;
  login: string;
}

/** The most that a list gives at once. */
export const PAGE_SIZE = 100;
/** What GitHub advises for a limit that names no time. */
const LIMIT_MS = 60_000;

export function callGitHub<Body>(
  { secrets, options, signal }: CourierContext,
  path: string,
  body?: object,
  method?: string,
): Promise<GitHubAnswer<Body>> {
  const headers = {
    accept: "application/vnd.github+json",
    authorization: `Bearer ${secrets.token}`,
    "user-agent": "wakeloop",
    "x-github-api-version": "2022-11-28",
  };
  return callApi(`${options.apiUrl}${path}`, { method, headers, body, signal });
}

export function reasonOf({ status, body }: GitHubAnswer<unknown>): string {
  const details = [body.message ?? "no reason given", ...[body.errors ?? []].flat().map(({ message }) => message)];
  return `GitHub answered ${status}: ${details.filter(Boolean).join(". ")}`;
}

/** A rate limit can come as a 403, like a missing permission, or even as a 422. */
export function failureOf(answer: GitHubAnswer<unknown>, nowMs: number): SendResult {
  const [{ status, headers }, reason] = [answer, reasonOf(answer)];
  const isSpent = [403, 429].includes(status) && headers.get("x-ratelimit-remaining") === "0";
  const resetMs = isSpent ? secondsAsMs(Number(headers.get("x-ratelimit-reset")) - nowMs / 1000) : undefined;
  const afterMs = secondsAsMs(headers.get("retry-after")) ?? resetMs;
  const isLimit = afterMs !== undefined || isSpent || status === 429 || /rate limit|too quickly/i.test(reason);
  return isLimit ? { kind: "retry", reason, afterMs: afterMs ?? LIMIT_MS } : failureByStatus(answer, reason);
}
