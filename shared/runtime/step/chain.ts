import { addSpend, spentToday } from "../../storage/spend.ts";
import type { StepDeps } from "./deps.ts";
import type { Transaction } from "./transaction.ts";

/**
 * Counts a turn that the agent gave itself, and says whether its chain has had too many. `limits.hops` bounds only
 * how deep a chain goes. Its branches run in sessions that know nothing of each other, so they share a counter.
 * A step that is repeated may count twice, which errs on the side of the limit.
 */
export async function isChainSpent({ agent, ports }: StepDeps, { turn }: Transaction): Promise<boolean> {
  const isNew = turn.tokens === 0 && turn.retry === undefined;
  if (turn.origin.chain === undefined || !isNew) return false;
  const account = `chain/${turn.origin.chain}`;
  await addSpend(ports, agent.name, 1, account);
  return (await spentToday(ports, agent.name, account)) > agent.limits.turnsPerChain;
}
