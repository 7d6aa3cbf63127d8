import type { Agent } from "../agent/define-agent.ts";
import { identityOf, STRANGER } from "../agent/people.ts";
import type { Ports } from "../base/ports.ts";
import { sum } from "../base/text/tokens.ts";
import { dailyLimitOf } from "../engine/config.ts";
import { spentToday } from "../storage/spend.ts";

export interface LimitUse {
  name: "tokensPerDay" | "tokensPerPersonPerDay" | "tokensPerTurn" | "stepsPerTurn";
  /** Whose, or which part's. */
  of?: string;
  used: number;
  limit: number;
}

const PEOPLE_SHOWN = 5;

/** From the counters that the limits themselves go by. `today` has the logs' tokens, which say whose counters to read. */
export async function readLimits(
  ports: Ports,
  agent: Agent,
  today: Record<"senders" | "turnTokens" | "turnSteps", ReadonlyMap<string, number>>,
): Promise<LimitUse[]> {
  const { tokensPerDay, tokensPerTurn, stepsPerTurn } = agent.limits;
  const spent = (account?: string): Promise<number> => spentToday(ports, agent.name, account);
  const people = new Map<string, { ids: readonly string[]; limit: number; tokens: number }>();
  for (const [senderId, tokens] of today.senders) {
    const [{ id, ids }, limit] = [identityOf(agent.people, senderId), dailyLimitOf(agent, senderId)];
    if (limit !== undefined) people.set(id, { ids, limit, tokens: tokens + (people.get(id)?.tokens ?? 0) });
  }
  const nearest = [...people].sort(([, a], [, b]) => b.tokens / b.limit - a.tokens / a.limit).slice(0, PEOPLE_SHOWN);
  const mostOf = (turns: ReadonlyMap<string, number>): number =>
    [...turns.values()].reduce((a, b) => Math.max(a, b), 0);
  const uses: LimitUse[] = [
    { name: "tokensPerDay", used: await spent(), limit: tokensPerDay },
    { name: "tokensPerTurn", of: "the largest turn", used: mostOf(today.turnTokens), limit: tokensPerTurn },
    { name: "stepsPerTurn", of: "the longest turn", used: mostOf(today.turnSteps), limit: stepsPerTurn },
  ];
  const strangers = await spent(STRANGER);
  if (strangers > 0)
    uses.push({ name: "tokensPerDay", of: "the strangers' half", used: strangers, limit: Math.ceil(tokensPerDay / 2) });
  for (const [of, { ids, limit }] of nearest)
    uses.push({ name: "tokensPerPersonPerDay", of, used: sum(await Promise.all(ids.map(spent)), Number), limit });
  return uses.filter(({ limit }) => Number.isFinite(limit)).sort((a, b) => b.used / b.limit - a.used / a.limit);
}
