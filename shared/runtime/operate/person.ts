import type { Agent } from "../../agent/define-agent.ts";
import { type Belongings, isEmptyShelf, reminderTest } from "../../storage/belongings.ts";
import type { Storage } from "../../storage/items.ts";
import { FIRST_SK, spendKey } from "../../storage/keys.ts";
import { readRegister, swapRegister } from "../../storage/register.ts";
import { FORMER_NAME, namesOf, ownLabels, withAliases, withIds } from "../../storage/shelves.ts";

/** Someone who is to be forgotten. */
export interface Forgotten extends Pick<Belongings, "hasReminder"> {
  /** Their name in `people`, or else what they were asked for by. */
  id: string;
  ids: readonly string[];
  /** Those of their ids that stand in `people`. */
  listed: readonly string[];
  /** Of all their shelves. */
  labels: readonly string[];
  /** All that their tokens may be counted under. Format 1 counts by name. */
  counters: readonly string[];
}

/** From their name, from any of their ids or, if nobody else has it, from the name that they had last. */
export async function findPerson(storage: Storage, agent: Agent, given: string): Promise<Forgotten> {
  const register = await readRegister(storage, agent);
  const names = namesOf(register, agent.people);
  const name = Object.hasOwn(agent.people, given) ? given : names.get(given);
  const accounts = given.includes(":")
    ? [given]
    : (register.shelves.find((shelf) => shelf.name === given)?.ids ?? [FORMER_NAME + given]);
  const unlisted = accounts.flatMap((id) => withAliases(register, id)).filter((id) => !names.has(id));
  const ids = name === undefined ? [...new Set(unlisted)] : [...names.keys()].filter((id) => names.get(id) === name);
  const shelves = register.shelves.filter((shelf) => shelf.ids.some((id) => ids.includes(id)));
  const labels = [...shelves.map(({ label }) => label), ...ownLabels(register, ids)];
  return {
    id: name ?? given,
    ids,
    listed: (name !== undefined && agent.people[name]?.ids) || [],
    labels,
    counters: [...labels, ...(name === undefined ? [] : ownLabels(register, [FORMER_NAME + name]))],
    hasReminder: reminderTest(register, ids, labels),
  };
}

/** Whether anything is kept of someone, which it may be after their name has been taken out of `people`. */
export async function hasBelongings(storage: Storage, agent: string, { ids, labels }: Forgotten): Promise<boolean> {
  if (ids.some((id) => !id.startsWith(FORMER_NAME))) return true;
  for (const label of labels) {
    if (!(await isEmptyShelf(storage, agent, label))) return true;
    for await (const _ of storage.table.query(spendKey(agent, FIRST_SK, label), 1)) return true;
  }
  return false;
}

/** Leaves in the register only what `people` says of them. It comes last, since it is what leads to their shelves. */
export async function unregister(storage: Storage, agent: string, { ids, listed, labels }: Forgotten): Promise<void> {
  const isOthers = (id: string): boolean => !ids.includes(id);
  await swapRegister(storage, agent, (register) => {
    if (register === undefined) return undefined;
    const shelves = register.shelves.flatMap((shelf) => {
      const isTheirs = labels.includes(shelf.label);
      const kept = shelf.ids.filter((id) => listed.includes(id) || (!isTheirs && isOthers(id)));
      const rest = withIds(shelf, kept, kept.length > 0 ? shelf.name : undefined);
      const left = rest.left.filter(isOthers);
      if (kept.length + left.length === 0) return [];
      return isTheirs ? { ...rest, left, founder: undefined, survey: undefined } : { ...rest, left };
    });
    return { shelves, aliases: register.aliases.filter((alias) => isOthers(alias.listed) && isOthers(alias.own)) };
  });
}
