import type { Agent } from "../agent/define-agent.ts";
import type { Storage } from "./items.ts";
import { spendKey } from "./keys.ts";

const KEEP_SECONDS = 35 * 24 * 60 * 60;

/** Where anyone may write, no one of them is to use up the day for everyone else. */
const STRANGERS_SHARE = 1 / 10;

type Limited = Pick<Agent, "people" | "limits" | "channels">;

/** How many tokens the person behind this sender may use in a day, if they have a limit of their own. */
export function dailyLimitOf({ people, limits, channels }: Limited, senderId: string): number | undefined {
  const isOpen = channels.some(({ name, allow }) => allow === "anyone" && senderId.startsWith(`${name}:`));
  const isStranger = isOpen && !Object.values(people).some(({ ids }) => ids.includes(senderId));
  return limits.tokensPerPersonPerDay ?? (isStranger ? Math.ceil(limits.tokensPerDay * STRANGERS_SHARE) : undefined);
}

/** The counters that a sender's tokens go to. A person's are kept by their ids, which outlast their name. */
export function accountsOf(agent: Limited, senderId: string): (string | undefined)[] {
  return dailyLimitOf(agent, senderId) === undefined ? [undefined] : [undefined, senderId];
}

/** `account` is undefined for the agent as a whole. Days are UTC. */
export function spentToday({ table, clock }: Storage, agent: string, account?: string): Promise<number> {
  return table.total(spendKey(agent, dayOf(clock.now()), account));
}

/** An addition that the SDK repeats counts twice, which errs on the side of the limit. */
export function addSpend({ table, clock }: Storage, agent: string, tokens: number, account?: string): Promise<void> {
  return table.add(spendKey(agent, dayOf(clock.now()), account), tokens, Math.floor(clock.now() / 1000) + KEEP_SECONDS);
}

function dayOf(atMs: number): string {
  return new Date(atMs).toISOString().slice(0, 10);
}
