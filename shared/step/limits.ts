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

export async function allowanceOf({ agent, ports }: StepContext, draft: Draft): Promise<Allowance> {
  const { tokensPerTurn, tokensPerDay, tokensPerPersonPerDay } = agent.limits;
  const daily = async (name: Allowance["name"], limit: number | undefined, personId?: string): Promise<Allowance[]> =>
    limit === undefined ? [] : [{ name, limit, left: limit - (await spentToday(ports, agent.name, personId)) }];
  const days = await Promise.all([
    daily("tokensPerDay", tokensPerDay),
    daily("tokensPerPersonPerDay", tokensPerPersonPerDay, personOf(agent.people, draft.turn.origin.sender.id).id),
  ]);
  const turn: Allowance = { name: "tokensPerTurn", limit: tokensPerTurn, left: tokensPerTurn - draft.turn.tokens };
  return days.flat().reduce((tightest, other) => (other.left <= Math.max(0, tightest.left) ? other : tightest), turn);
}

/** The day is charged before the commit, because a step that then loses its race has still paid. */
export async function spend(
  ctx: StepContext,
  draft: Draft,
  spent: Omit<Extract<Event, { kind: "spent" }>, "kind">,
): Promise<void> {
  const { agent, ports } = ctx;
  draft.add({ kind: "spent", ...spent });
  const tokens = spent.usage.inputTokens + spent.usage.outputTokens;
  const personId = personOf(agent.people, draft.turn.origin.sender.id).id;
  const accounts = agent.limits.tokensPerPersonPerDay === undefined ? [undefined] : [undefined, personId];
  const charge = (account: string | undefined): Promise<void> =>
    // Failing the step would throw away a paid answer, and buy another.
    insist(ports.clock, ctx.deadlineMs, () => addSpend(ports, agent.name, tokens, account)).catch((error: unknown) =>
      ports.warn(`${tokens} tokens could not be added to the day's count. ${messageOf(error)}`),
    );
  await Promise.all(accounts.map(charge));
}
