import type { Origin } from "../../engine/input.ts";
import type { Storage } from "../../storage/items.ts";
import { reminderKey } from "../../storage/keys.ts";

/** Whether a run is of a recurring reminder that is gone. A one-off's item goes when it fires, so it is past cancelling. */
export async function isCancelled({ table }: Storage, agent: string, run: Origin["run"]): Promise<boolean> {
  const [, owner, id] = /^reminder-(\w+)-(\w+)$/.exec(run?.schedule ?? "") ?? [];
  if (owner === undefined || id === undefined || run?.isOnce) return false;
  return (await table.get(reminderKey(agent, owner, id))) === undefined;
}
