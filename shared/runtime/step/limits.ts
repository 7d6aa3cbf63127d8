import { identityOf } from "../../agent/people.ts";
import { messageOf } from "../../base/errors.ts";
import { sum } from "../../base/text/tokens.ts";
import { retry } from "../../base/time/timers.ts";
import { dailyLimitOf } from "../../engine/config.ts";
import { accountsOf, addSpend, spentToday } from "../../storage/spend.ts";
import type { StepDeps } from "./deps.ts";
import type { Transaction } from "./transaction.ts";

/** A token limit: its option's name, its value, and what is left of it. */
export interface TokenBudget {
  name: "tokensPerTurn" | "tokensPerDay" | "tokensPerPersonPerDay";
  limit: number;
  left: number;
}

/** The limits on this turn, the widest in its effect first. */
export async function budgetsOf({ agent, ports }: StepDeps, { turn }: Transaction): Promise<TokenBudget[]> {
  const { tokensPerTurn, tokensPerDay } = agent.limits;
  const senderId = turn.origin.sender.id;
  const own = dailyLimitOf(agent, senderId);
  const accounts = [undefined, ...(own === undefined ? [] : identityOf(agent.people, senderId).ids)];
  const [all = 0, ...theirs] = await Promise.all(accounts.map((account) => spentToday(ports, agent.name, account)));
  return [
    { name: "tokensPerDay", limit: tokensPerDay, left: tokensPerDay - all },
    ...(own === undefined
      ? []
      : [{ name: "tokensPerPersonPerDay", limit: own, left: own - sum(theirs, Number) } as const]),
    { name: "tokensPerTurn", limit: tokensPerTurn, left: tokensPerTurn - turn.tokens },
  ];
}

/** Adds to the day's count. It does not throw: failing the step would throw away a paid answer, and buy another. */
export async function charge({ agent, ports, deadlineMs }: StepDeps, tokens: number, senderId: string): Promise<void> {
  const add = (account: string | undefined): Promise<void> =>
    retry(ports.clock, deadlineMs, () => addSpend(ports, agent.name, tokens, account)).catch((error: unknown) =>
      ports.warn(`${tokens} tokens could not be added to the day's count. ${messageOf(error)}`),
    );
  if (tokens > 0) await Promise.all(accountsOf(agent, senderId).map(add));
}

/** A log of format 1 may hold an amount that the day's count still lacks. */
export async function chargeCarried(deps: StepDeps, tx: Transaction): Promise<void> {
  const { carried } = tx.state;
  if (carried === undefined) return;
  tx.add({ kind: "carried", ...carried, tokens: 0 });
  await charge(deps, carried.tokens, carried.senderId);
}
