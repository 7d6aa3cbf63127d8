import * as z from "zod/mini";
import { fromItem, type Storage, toItem } from "../../storage/items.ts";
import { tallyKey } from "../../storage/keys.ts";

// Counting a person's reminders reads them all, so to count for each new one would be quadratic. The last count, plus
// all that have been stored since, is as many as there can be. Only when that is too many are they counted again.

const Count = z.object({ count: z.number(), stored: z.number() });

/** So few come in one read, which costs less than a tally. */
const UNTALLIED_MAX = 50;
/** Each period begins with a count, which takes in any reminder whose call died before it could add to the tally. */
const PERIOD_MS = 60_000;
const KEEP_SECONDS = 3600;

export interface Tally {
  /** Follows the storing of each reminder. */
  add(): Promise<void>;
  exceeds(most: number): Promise<boolean>;
}

export function tallyOf(
  storage: Storage,
  { agent, owner, limit }: { agent: string; owner: string; limit: number },
  countAll: () => Promise<number>,
): Tally {
  if (limit <= UNTALLIED_MAX) return { add: async () => {}, exceeds: async (most) => (await countAll()) > most };
  const { table, clock } = storage;
  const period = (): string => String(Math.floor(clock.now() / PERIOD_MS));
  const expiry = (): number => Math.floor(clock.now() / 1000) + KEEP_SECONDS;
  return {
    add: () => table.add(tallyKey(agent, owner, period()), 1, expiry()),
    async exceeds(most) {
      const now = period();
      const key = tallyKey(agent, owner, `${now}/count`);
      const item = await table.get(key);
      const last = item && (await fromItem(storage, item, Count));
      const stored = (await table.get(tallyKey(agent, owner, now)))?.total ?? 0;
      if (last !== undefined && last.count + stored - last.stored <= most) return false;
      const count = await countAll();
      const next = await toItem(storage, "reminder", { agent, session: "" }, key, { count, stored });
      await table.put({ ...next, expiresAtSeconds: expiry() }, item ? { ifAttempt: item.attempt } : "if-absent");
      return count > most;
    },
  };
}
