import { identityOf, STRANGER } from "../agent/people.ts";
import { sum } from "../base/text/tokens.ts";
import { NOTICES } from "./notices.ts";
import type { TokenBudget } from "./prompt/budget.ts";
import type { Deciding, Transaction } from "./transaction.ts";
import { endTurn, join, sharingNotice } from "./turn.ts";

/** A step that has been cut off this often ends its turn. */
const CUT_OFFS_MAX = 3;

export interface Brakes {
  isHeld: boolean;
  isMoreComing: boolean;
  /** The token limits on this turn, the widest in its effect first. */
  budgets: TokenBudget[];
}

export function* checkBrakes(tx: Transaction, burstFromMs?: number): Deciding<Brakes> {
  const { tokensPerTurn, tokensPerDay, tokensPerPersonPerDay: own } = tx.config.limits;
  const { origin, tokens } = tx.turn;
  const daily: { name: TokenBudget["name"]; limit: number; accounts: readonly (string | undefined)[] }[] = [
    { name: "tokensPerDay", limit: tokensPerDay, accounts: [undefined] },
  ];
  if (own !== undefined)
    daily.push({ name: "tokensPerPersonPerDay", limit: own, accounts: identityOf(tx.people, origin.sender.id).ids });
  // Accounts cost nothing, so all strangers together get only half of the day.
  if (origin.sender.id.startsWith(STRANGER))
    daily.push({ name: "strangers", limit: Math.ceil(tokensPerDay / 2), accounts: [STRANGER] });

  const counters = daily.flatMap(({ name, limit, accounts }) => accounts.map((account) => ({ name, limit, account })));
  const { spent, ...brakes } = yield* tx.perform({ kind: "checkBrakes", counters, burstFromMs });
  const usedOf = (name: string): number =>
    sum(
      spent.filter((_, at) => counters[at]?.name === name),
      Number,
    );
  const budgets: TokenBudget[] = [
    ...daily.map(({ name, limit }) => ({ name, limit, left: limit - usedOf(name) })),
    { name: "tokensPerTurn", limit: tokensPerTurn, left: tokensPerTurn - tokens },
  ];
  return { ...brakes, budgets };
}

/** True if a limit has ended the turn. `unread` is what it leaves of an output that was being read. */
export function* endAtLimit(
  tx: Transaction,
  budgets: TokenBudget[],
  cutOffs: number,
  unread?: string,
): Deciding<boolean> {
  const spent = budgets.find(({ left }) => left <= 0);
  if (spent !== undefined) {
    // What waits would fare no better today, and one notice does for all of it.
    if (spent.name !== "tokensPerTurn") join(tx, sharingNotice(tx, spent.name === "tokensPerDay"));
    endTurn(tx, NOTICES.tokenLimit(spent, unread), "a token limit was reached");
  } else if (yield* isChainSpent(tx)) {
    const ofChain = sharingNotice(tx, true).filter(({ from, chain }) => from && chain === tx.turn.origin.chain);
    join(tx, ofChain);
    endTurn(tx, NOTICES.chainLimit(tx.config.limits.turnsPerChain));
  } else if (cutOffs >= CUT_OFFS_MAX) {
    endTurn(tx, NOTICES.crashed);
  }
  return tx.state.turn === undefined;
}

/**
 * Counts a turn that the agent gave itself, and says whether its chain has had too many. `limits.hops` bounds only
 * how deep a chain goes. Its branches run in sessions that know nothing of each other, so they share a counter.
 * A step that is repeated may count twice, which errs on the side of the limit.
 */
function* isChainSpent(tx: Transaction): Deciding<boolean> {
  const { origin, tokens, retry } = tx.turn;
  if (origin.chain === undefined || tokens > 0 || retry !== undefined) return false;
  return (yield* tx.perform({ kind: "countTurn", chain: origin.chain })) > tx.config.limits.turnsPerChain;
}

/** Adds to the day's count. */
export function* charge(tx: Transaction, tokens: number, senderId: string): Deciding {
  if (tokens > 0) yield* tx.perform({ kind: "chargeUsage", tokens, senderId, deadlineMs: tx.facts.deadlineMs });
}

/** A log of format 1 may hold an amount that the day's count still lacks. */
export function* chargeCarried(tx: Transaction): Deciding {
  const { carried } = tx.state;
  if (carried === undefined) return;
  tx.add({ kind: "carried", ...carried, tokens: 0 });
  yield* charge(tx, carried.tokens, carried.senderId);
}
