import type { Absent, CourierContext } from "../../agent/courier.ts";
import { type Account, callGitHub, failureOf, type GitHubAnswer, reasonOf } from "./api.ts";

const NUMERIC = /^\d+$/;

/** An event may call a private member of the organisation an outsider. Everyone has `read` on a public repository. */
export async function workspaceOf(senderId: string, ctx: CourierContext, target = ""): Promise<string | undefined> {
  const [owner, name] = target.split("/");
  const login = NUMERIC.test(senderId) ? (await accountOf([senderId], ctx))?.login : senderId;
  if (login === undefined) return undefined;
  const path = `/repos/${owner}/${name}/collaborators/${encodeURIComponent(login)}/permission`;
  const { permission, role_name: role } = (await ask<{ permission: string; role_name: string }>(ctx, path)).body;
  return permission === "admin" || permission === "write" || role === "triage" ? owner : undefined;
}

export async function isMember(
  { ids, to }: Absent,
  workspace: string,
  ctx: CourierContext,
): Promise<boolean | undefined> {
  const login = (await accountOf(ids, ctx))?.login;
  // A login that is gone may have been changed, but an account keeps its number.
  if (login === undefined) return ids.some((id) => NUMERIC.test(id)) ? false : undefined;
  if (login.toLowerCase() === workspace) return true;
  const [owner, name] = to?.target.split("/") ?? [];
  const lists = [
    `/orgs/${workspace}/members`,
    ...(owner?.toLowerCase() === workspace ? [`/repos/${owner}/${name}/collaborators`] : []),
  ];
  const statuses = await Promise.all(lists.map(async (list) => (await ask(ctx, `${list}/${login}`)).status));
  if (statuses.includes(204)) return true;
  return statuses.every((status) => status === 404) ? false : undefined;
}

export async function hasAliasIn({ ids }: Absent, listed: string[], ctx: CourierContext): Promise<boolean | undefined> {
  if (!listed.some((id) => NUMERIC.test(id) !== NUMERIC.test(ids[0] ?? ""))) return false;
  const account = await accountOf(ids, ctx);
  if (account === undefined) return undefined;
  return listed.some((id) => id === (NUMERIC.test(id) ? String(account.id) : account.login.toLowerCase()));
}

/** Undefined if there is no such account. */
async function accountOf(ids: string[], ctx: CourierContext): Promise<Account | undefined> {
  const number = ids.find((id) => NUMERIC.test(id));
  const answer = await ask<Account>(ctx, number ? `/user/${number}` : `/users/${encodeURIComponent(ids[0] ?? "")}`);
  const { id, login } = answer.body;
  if (answer.status === 404) return undefined;
  if (id === undefined || login === undefined) throw new Error(reasonOf(answer));
  return { id, login };
}

/** It throws where another try, or a token that works, would get the answer. */
async function ask<Body>(ctx: CourierContext, path: string): Promise<GitHubAnswer<Body>> {
  const answer = await callGitHub<Body>(ctx, path);
  if (answer.status === 401 || (answer.status >= 300 && failureOf(answer, ctx.nowMs).kind === "retry"))
    throw new Error(reasonOf(answer));
  return answer;
}
