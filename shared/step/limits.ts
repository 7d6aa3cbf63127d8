import { personOf } from "../agent/people.ts";
import { addSpend, spentToday } from "../control/spend.ts";
import { messageOf } from "../errors.ts";
import type { Event } from "../session/record.ts";
import { insist } from "../time/timers.ts";
import type { StepContext } from "./context.ts";
import type { Draft } from "./draft.ts";

export interface Allowance {
  /** The tightest of the token limits: its option's name, its value, and what is left of it. */
  name: "tokensPerTurn" | "tokensPerDay" | "tokensPerPersonPerDay";
  limit: number;
  left: number;
}

/** A turn may carry this share of what is left of the day. So the nearer the limit, the less its count can lag. */
const CARRIED_SHARE = 0.01;

export async function allowanceOf(
  { agent, ports }: StepContext,
  draft: Draft,
): Promise<{ allowance: Allowance; carryTokensMax: number }> {
  const { tokensPerTurn, tokensPerDay, tokensPerPersonPerDay } = agent.limits;
  const carried = draft.state.carried?.tokens ?? 0;
  const daily = async (name: Allowance["name"], limit: number | undefined, personId?: string): Promise<Allowance[]> =>
    limit === undefined
      ? []
      : [{ name, limit, left: limit - carried - (await spentToday(ports, agent.name, personId)) }];
  const [all, own] = await Promise.all([
    daily("tokensPerDay", tokensPerDay),
    daily("tokensPerPersonPerDay", tokensPerPersonPerDay, personOf(agent.people, draft.turn.origin.sender.id).id),
  ]);
  const days = [...all, ...own];
  const turn: Allowance = { name: "tokensPerTurn", limit: tokensPerTurn, left: tokensPerTurn - draft.turn.tokens };
  return {
    allowance: days.reduce((tightest, other) => (other.left <= Math.max(0, tightest.left) ? other : tightest), turn),
    carryTokensMax: CARRIED_SHARE * Math.min(...days.map(({ left }) => left)),
  };
}

/**
 * The day is charged before the commit, because a step that then loses its race has still paid.
 * Where another request will follow, a small amount is carried to that one, which saves a write.
 */
export async function spend(
  ctx: StepContext,
  draft: Draft,
  spent: Omit<Extract<Event, { kind: "spent" }>, "kind">,
  isFollowed = false,
): Promise<void> {
  draft.add({ kind: "spent", ...spent });
  const senderId = draft.turn.origin.sender.id;
  const tokens = (draft.state.carried?.tokens ?? 0) + spent.usage.inputTokens + spent.usage.outputTokens;
  if (isFollowed && tokens <= (ctx.carryTokensMax ?? 0)) return draft.add({ kind: "carried", tokens, senderId });
  if (draft.state.carried !== undefined) draft.add({ kind: "carried", tokens: 0, senderId });
  await charge(ctx, tokens, senderId);
}

/** For a turn that has ended, or that may now wait for days. */
export async function chargeCarried(ctx: StepContext, draft: Draft): Promise<void> {
  const { carried } = draft.state;
  if (carried === undefined) return;
  draft.add({ kind: "carried", ...carried, tokens: 0 });
  await charge(ctx, carried.tokens, carried.senderId);
}

/** For a step whose commit has failed: no record will carry what it added. */
export async function chargeUncommitted(ctx: StepContext, { state: { carried }, committed }: Draft): Promise<void> {
  const tokens = (carried?.tokens ?? 0) - (committed.carried?.tokens ?? 0);
  if (carried !== undefined && tokens > 0) await charge(ctx, tokens, carried.senderId);
}

async function charge({ agent, ports, deadlineMs }: StepContext, tokens: number, senderId: string): Promise<void> {
  const personId = personOf(agent.people, senderId).id;
  const accounts = agent.limits.tokensPerPersonPerDay === undefined ? [undefined] : [undefined, personId];
  const add = (account: string | undefined): Promise<void> =>
    // Failing the step would throw away a paid answer, and buy another.
    insist(ports.clock, deadlineMs, () => addSpend(ports, agent.name, tokens, account)).catch((error: unknown) =>
      ports.warn(`${tokens} tokens could not be added to the day's count. ${messageOf(error)}`),
    );
  await Promise.all(accounts.map(add));
}
