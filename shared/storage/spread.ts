import type { Agent } from "../agent/define-agent.ts";
import type { Storage } from "./items.ts";

// Every model request reads the pause switch and adds to the day's count, and one key takes 1,000 writes or 3,000 reads
// a second. So a busy agent has each on several keys. Shard 0 is the key that any other agent uses alone.

export const SHARDS = Array.from({ length: 16 }, (_, shard) => shard);

/** At the rate of one key, fewer tokens than these are spent in about a minute. */
const SPREAD_TOKENS_MIN = 100_000_000;

export function isSpread({ limits }: Pick<Agent, "limits">): boolean {
  return limits.tokensPerDay > SPREAD_TOKENS_MIN;
}

export function anyShard({ randomId }: Pick<Storage, "randomId">): number {
  return Number.parseInt(randomId().slice(-1), SHARDS.length);
}
