import type { Storage } from "../storage/items.ts";
import { spendKey } from "../storage/keys.ts";

const KEEP_SECONDS = 35 * 24 * 60 * 60;

/** `personId` is undefined for the agent as a whole. Days are UTC. */
export function spentToday({ table, clock }: Storage, agent: string, personId?: string): Promise<number> {
  return table.total(spendKey(agent, dayOf(clock.now()), personId));
}

/** An addition that the SDK repeats counts twice, which errs on the side of the limit. */
export function addSpend({ table, clock }: Storage, agent: string, tokens: number, personId?: string): Promise<void> {
  return table.add(
    spendKey(agent, dayOf(clock.now()), personId),
    tokens,
    Math.floor(clock.now() / 1000) + KEEP_SECONDS,
  );
}

function dayOf(atMs: number): string {
  return new Date(atMs).toISOString().slice(0, 10);
}
