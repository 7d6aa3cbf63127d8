import type { Agent } from "../agent/define-agent.ts";
import type { Storage } from "./items.ts";
import { SHARDS } from "./keys.ts";

// One key takes 1,000 writes or 3,000 reads a second, so a busy agent has what all its sessions share in shards. Any other
// keeps each on the one key of format 1, which an earlier release can read. Readers look in both places.

/** At the rate of one key, fewer tokens than these are spent in about a minute. */
const SPREAD_TOKENS_MIN = 100_000_000;

export function isSpread({ limits }: Pick<Agent, "limits">): boolean {
  return limits.tokensPerDay > SPREAD_TOKENS_MIN;
}

/** Shard 0 of a counter or of the pause switch is the key of format 1. */
export const LATER_SHARDS = SHARDS.slice(1);

export function anyShard({ randomId }: Pick<Storage, "randomId">): string {
  return LATER_SHARDS[Number.parseInt(randomId().slice(-6), 16) % LATER_SHARDS.length] as string;
}
