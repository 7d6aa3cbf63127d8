import type { Courier, CourierContext, Destination, SendResult } from "../../agent/courier.ts";
import { ifAvailable } from "../api.ts";
import { commentsOf, type Detail, detailOf, targetOf } from "./address.ts";
import { type Account, callGitHub, failureOf, type GitHubAnswer, PAGE_SIZE, reasonOf } from "./api.ts";
import { hasAliasIn, isMember, workspaceOf } from "./members.ts";
import { split } from "./render.ts";
import { threadBefore } from "./thread.ts";

type Comments = { body?: string; user: Account | null }[];

const PAGES_MAX = 25;
const SKEW_MS = 60_000;
const OPENING = /^\s*@([\w-]+)[\s,:]*/;

/** By token. */
const selves = new Map<string | undefined, GitHubAnswer<Account>>();

export const courier: Courier = {
  split,
  normalizeId: (id) => id.replace(/^@/, "").toLowerCase(),
  workspaceOf,
  isMember,
  hasAliasIn,
  lookBack: async (message, ctx) => threadBefore(message, (await selfOf(ctx)).body.id, ctx),

  async send({ to, text, idempotencyKey }, ctx) {
    const marker = `\n\n<!-- wakeloop ${idempotencyKey} -->`;
    const earlier = await findSent(to, marker, ctx);
    // A search that failed does not stop the reply, unless GitHub has asked for a pause.
    if (earlier?.kind === "sent" || (earlier?.kind === "retry" && earlier.afterMs !== undefined)) return earlier;
    const { path, threadId } = commentsOf(to.target);
    const answer = await callGitHub(ctx, path, { body: text + marker, in_reply_to: threadId });
    return answer.status === 201 ? { kind: "sent" } : failureOf(answer, ctx.nowMs);
  },

  async resolve(message, ctx) {
    const self = await ifAvailable(ctx, selfOf);
    // No reply could be sent either, so the message waits until the token works.
    if (self && [401, 403, 429].includes(self.status))
      throw new Error(`The token's account is not known. ${reasonOf(self)}`);
    const known = self?.body.login?.toLowerCase();
    const login = known ?? OPENING.exec(message.text)?.[1]?.toLowerCase() ?? "";
    const { names = [], ...detail } = detailOf(message);
    const isOwn = [message.sender.id, ...(message.sender.aliases ?? [])].includes(String(self?.body.id));
    return {
      ...message,
      text: message.text.replace(OPENING, (all, name) => (name.toLowerCase() === login ? "" : all)),
      group: { addressed: !isOwn && names.includes(login) && (known !== undefined || "probably") },
      detail: JSON.stringify(detail),
    };
  },

  async reach({ kind, id }, ctx) {
    const [, name = "", number] = /^([\w.-]+\/[\w.-]+|\d+)[#/](\d+)$/.exec(id) ?? [];
    if (kind === "person" || number === undefined)
      throw new Error("GitHub has only issues to write in. Name one, as in github:OWNER/REPOSITORY#12");
    const answer = await callGitHub<{ id: number; full_name: string }>(
      ctx,
      name.includes("/") ? `/repos/${name}` : `/repositories/${name}`,
    );
    if (answer.body.full_name === undefined) throw new Error(reasonOf(answer));
    const path = `/repos/${answer.body.full_name}/issues/${number}`;
    const issue = await ifAvailable(ctx, (brief) => callGitHub(brief, path));
    if (issue && [404, 410].includes(issue.status)) throw new Error(reasonOf(issue));
    const detail = JSON.stringify({ createdAt: new Date(ctx.nowMs - SKEW_MS).toISOString() } satisfies Detail);
    return {
      conversation: `${answer.body.id}/${number}`,
      target: targetOf(answer.body.full_name, Number(number)),
      detail,
      isGroup: true,
    };
  },

  async acknowledge(message, isIgnored, ctx) {
    if (!isIgnored) await callGitHub(ctx, `${detailOf(message).path}/reactions`, { content: "eyes" });
  },
};

/** Undefined if no earlier try got through. Anyone can copy a marker, so only our own comments count. */
async function findSent(to: Destination, marker: string, ctx: CourierContext): Promise<SendResult | undefined> {
  const self = await selfOf(ctx);
  if (self.body.id === undefined) return failureOf(self, ctx.nowMs);
  // Times are in whole seconds, and a reply may fall in the same one.
  const since = new Date((Date.parse(detailOf(to).createdAt ?? "") || 1000) - 1000).toISOString().replace(/\.\d+/, "");
  for (let page = 1; page <= PAGES_MAX; page++) {
    const answer = await callGitHub(
      ctx,
      `${commentsOf(to.target).path}?since=${since}&per_page=${PAGE_SIZE}&page=${page}`,
    );
    if (!Array.isArray(answer.body)) return failureOf(answer, ctx.nowMs);
    const comments: Comments = answer.body;
    if (comments.some(({ user, body }) => user?.id === self.body.id && body?.trimEnd().endsWith(marker)))
      return { kind: "sent" };
    if (comments.length < PAGE_SIZE) break;
  }
  return undefined;
}

async function selfOf(ctx: CourierContext): Promise<GitHubAnswer<Account>> {
  const self = selves.get(ctx.secrets.token) ?? (await callGitHub<Account>(ctx, "/user"));
  if (self.body.id !== undefined) selves.set(ctx.secrets.token, self);
  return self;
}
