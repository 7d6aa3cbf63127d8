import type { CourierContext } from "../../agent/courier.ts";
import { ifAvailable } from "../api.ts";
import { callSlack, reasonOf, resultOf } from "./api.ts";

// Events and threads name people only by id.

export interface User {
  team_id?: string;
  deleted?: boolean;
  enterprise_user?: { teams?: string[] };
  name?: string;
  real_name?: string;
}

type Found = ReadonlyMap<string, User | undefined>;

const USER_MENTION = /@([UW][A-Z\d]{2,})\b/g;
const LOOKUPS_MAX = 10;
const USERS_MAX = 1000;

/** By token and id. */
const users = new Map<string, User>();

/** Undefined if Slack will not tell, as without the users:read scope. */
export async function userOf(id: string, ctx: CourierContext): Promise<User | undefined> {
  const key = `${ctx.secrets.token} ${id}`;
  if (users.has(key)) return users.get(key);
  const answer = await callSlack<{ user: User }>(ctx, `users.info?${new URLSearchParams({ user: id })}`);
  if (resultOf(answer).kind === "retry") throw new Error(reasonOf(answer));
  if (users.size >= USERS_MAX) users.clear();
  if (answer.body.user !== undefined) users.set(key, answer.body.user);
  return answer.body.user;
}

/** The first few of them, as far as Slack tells in time. */
export async function usersOf(ids: string[], ctx: CourierContext): Promise<Found> {
  const lookUp = async (id: string) => [id, await ifAvailable(ctx, (brief) => userOf(id, brief))] as const;
  return new Map(await Promise.all([...new Set(ids)].slice(0, LOOKUPS_MAX).map(lookUp)));
}

export function nameOf(user: User | undefined): string | undefined {
  return user?.real_name || user?.name;
}

export function mentionsIn(text: string): string[] {
  return [...text.matchAll(USER_MENTION)].map(([, id = ""]) => id);
}

export function withNames(text: string, found: Found): string {
  return text.replace(USER_MENTION, (all, id: string) => {
    const name = nameOf(found.get(id));
    return name ? `@${JSON.stringify(name)} (${id})` : all;
  });
}
