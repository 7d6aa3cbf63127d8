import type { CourierContext } from "../../agent/courier.ts";
import { type Answer, callApi } from "../api.ts";

/** Only `code` tells success from failure: an error may come as 200, and a rate limit as 400. */
export type AppAnswer<Body = unknown> = Answer<Body & { code: number; msg: string }>;

export interface Bot {
  open_id: string;
  app_name: string;
}

const INVALID_TOKEN = 99991663;
const RENEW_EARLY_MS = 3 * 60_000;

/** By `appOf`. */
const tokens = new Map<string, { token: string; untilMs: number }>();

/** Tells apart what is cached for several apps, or for one whose secret has changed. */
export function appOf({ options, secrets }: CourierContext): string {
  return JSON.stringify([options.apiUrl, options.appId, secrets.appSecret]);
}

export function urlOf({ options }: CourierContext, path: string): string {
  return `${options.apiUrl}/open-apis/${path}`;
}

/** Makes a request as the app, and once more if its token has lapsed. If no token is given, that is the answer. */
export async function withToken<Result extends AppAnswer>(
  ctx: CourierContext,
  request: (headers: Record<string, string>) => Promise<Result>,
): Promise<Result | AppAnswer> {
  const attempt = async (): Promise<Result | AppAnswer> => {
    const token = await tokenOf(ctx);
    return typeof token === "string" ? request({ authorization: `Bearer ${token}` }) : token;
  };
  const answer = await attempt();
  if (answer.body.code !== INVALID_TOKEN) return answer;
  tokens.delete(appOf(ctx));
  return attempt();
}

async function tokenOf(ctx: CourierContext): Promise<string | AppAnswer> {
  const known = tokens.get(appOf(ctx));
  if (known !== undefined && ctx.nowMs < known.untilMs) return known.token;
  const answer: AppAnswer<{ tenant_access_token: string; expire: number }> = await callApi(
    urlOf(ctx, "auth/v3/tenant_access_token/internal"),
    { body: { app_id: ctx.options.appId, app_secret: ctx.secrets.appSecret }, signal: ctx.signal },
  );
  const { tenant_access_token: token, expire = 0 } = answer.body;
  if (!token) return answer;
  tokens.set(appOf(ctx), { token, untilMs: ctx.nowMs + expire * 1000 - RENEW_EARLY_MS });
  return token;
}

export function callApp<Body>(ctx: CourierContext, path: string, body?: object): Promise<AppAnswer<Body>> {
  return withToken(ctx, (headers) => callApi(urlOf(ctx, path), { headers, body, signal: ctx.signal })) as Promise<
    AppAnswer<Body>
  >;
}

export async function botOf(ctx: CourierContext): Promise<Bot> {
  const answer = await callApp<{ bot: Bot }>(ctx, "bot/v3/info");
  if (!answer.body.bot?.open_id) throw new Error(reasonOf(answer));
  return answer.body.bot;
}

export function reasonOf({ status, body: { code, msg } }: AppAnswer): string {
  return code === undefined ? `Feishu answered HTTP ${status}` : `Feishu answered ${code}: ${msg}`;
}
