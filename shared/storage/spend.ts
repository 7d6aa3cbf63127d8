import type { Agent } from "../agent/define-agent.ts";
import { STRANGER } from "../agent/people.ts";
import { sum } from "../base/text/tokens.ts";
import { dailyLimitOf } from "../engine/config.ts";
import type { Storage } from "./items.ts";
import { spendKey, totalKey } from "./keys.ts";
import { anyShard, isSpread, SHARDS } from "./spread.ts";

const KEEP_SECONDS = 35 * 24 * 60 * 60;
/** The most tokens that one step is taken to add. */
const CHARGE_MAX = 1_000_000;
const DEVIATIONS = 5;

type Spender = Pick<Agent, "name" | "limits">;

/** The counters that a sender's tokens go to. A person's are kept by their ids, which outlast their name. */
export function accountsOf(
  agent: Pick<Agent, "people" | "limits" | "channels">,
  senderId: string,
): (string | undefined)[] {
  if (senderId.startsWith(STRANGER)) return [undefined, senderId, STRANGER];
  return dailyLimitOf(agent, senderId) === undefined ? [undefined] : [undefined, senderId];
}

/** `account` is undefined for the agent as a whole. Days are UTC. */
export async function spentToday(storage: Storage, agent: string, account?: string): Promise<number> {
  const day = today(storage);
  if (account === undefined) return spentOn(storage, agent, day);
  return (await storage.table.peek(spendKey(agent, day, account))).total;
}

/** By the agent as a whole. */
export async function spentOn({ table }: Storage, agent: string, day: string): Promise<number> {
  const shards = await Promise.all(SHARDS.map((shard) => table.peek(totalKey(agent, day, shard))));
  return sum(shards, ({ total }) => total);
}

/**
 * Today's count as a limit needs it, for which reading every shard each time would make each as hot as one key.
 * Additions go to the shards at random, so one shard tells when the agent is still far from its limit.
 */
export async function spentTowardLimit(storage: Storage, agent: Spender): Promise<number> {
  const [{ name, limits }, day] = [agent, today(storage)];
  const read = async (shard: number): Promise<number> => (await storage.table.peek(totalKey(name, day, shard))).total;
  if (isSpread(agent)) {
    const estimate = SHARDS.length * (await read(anyShard(storage)));
    const error = DEVIATIONS * Math.sqrt(SHARDS.length * CHARGE_MAX * limits.tokensPerDay);
    if (estimate + error < limits.tokensPerDay) return estimate;
  } else {
    // The limit may have been higher earlier in the day.
    const [first, other] = await Promise.all([read(0), read(anyShard(storage) || 1)]);
    if (other === 0) return first;
  }
  return spentOn(storage, name, day);
}

/** An addition that the SDK repeats counts twice, which errs on the side of the limit. */
export function addSpend(storage: Storage, agent: Spender, tokens: number, account?: string): Promise<void> {
  const day = today(storage);
  const key =
    account === undefined
      ? totalKey(agent.name, day, isSpread(agent) ? anyShard(storage) : 0)
      : spendKey(agent.name, day, account);
  return storage.table.add(key, tokens, Math.floor(storage.clock.now() / 1000) + KEEP_SECONDS);
}

function today({ clock }: Storage): string {
  return new Date(clock.now()).toISOString().slice(0, 10);
}
