import type { CourierContext } from "../../agent/courier.ts";
import { type Answer, callApi } from "../api.ts";

export type DiscordAnswer<Result = unknown> = Answer<Result & { code: number; message: string; retry_after: number }>;

/** Discord blocks a request that has none of this form. */
const USER_AGENT = "DiscordBot (wakeloop, 1)";

/** An interaction's routes have their token in the path. All others take the bot's. */
export function callDiscord<Result>(
  { secrets, options, signal }: CourierContext,
  method: string,
  path: string,
  body?: unknown,
): Promise<DiscordAnswer<Result>> {
  const headers = {
    "user-agent": USER_AGENT,
    ...(!path.startsWith("/webhooks/") && { authorization: `Bot ${secrets.token}` }),
  };
  return callApi(`${options.apiUrl}${path}`, { method, headers, body, signal });
}

export function reasonOf({ status, body }: DiscordAnswer): string {
  return `Discord answered ${body.code || status}: ${body.message ?? "no reason given"}`;
}
