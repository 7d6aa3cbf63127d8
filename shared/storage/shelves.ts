import * as z from "zod/mini";
import type { People } from "../agent/people.ts";

// A shelf is what is stored under one label: a partition of `ctx.store`, and some reminders. Nothing ever moves from
// one to another. An account's own shelf has its id for a label. Someone in `people` writes to one that has their name
// for a label where that is free, since format 1 looks there. The register says which accounts each of those follows.

const Shelf = z.object({
  label: z.string(),
  /** The name that its person last had, unless they write to another shelf or someone else has the name. */
  name: z.optional(z.string()),
  /** All one person's, in the order in which they came. */
  ids: z.array(z.string()),
  /** Accounts that have left it, and may still have reminders there. */
  left: z.array(z.string()),
  /** The account that wrote there first. */
  founder: z.optional(z.string()),
  /** What was found when its accounts last changed. It saves each read a look at shelves that are empty. */
  survey: z.optional(
    z.object({ brought: z.array(z.string()), isEmpty: z.boolean(), againAtMs: z.optional(z.number()) }),
  ),
});
export type Shelf = z.infer<typeof Shelf>;

export const Register = z.object({
  /** Of one person's shelves, the one that they write to comes first. */
  shelves: z.array(Shelf),
  /** An id as `people` gives it, and the id that the same account has when it is not listed. */
  aliases: z.array(z.object({ listed: z.string(), own: z.string() })),
});
export type Register = z.infer<typeof Register>;

/** In someone's `ids`, it gives them what format 1 stored under a name that the register never saw. */
export const FORMER_NAME = "former-name:";

/** Before there is a register, what is under a name can only be taken for that of whoever has the name. */
export function firstRegister(people: People): Register {
  const shelves = Object.entries(people).map(([name, { ids }]) => ({
    label: name,
    name,
    ids: [...ids],
    left: [],
    founder: ids.length === 1 ? ids[0] : undefined,
  }));
  return { shelves, aliases: [] };
}

/** The name in `people` of each account that has one, under whichever id. */
export function namesOf({ aliases }: Register, people: People): Map<string, string> {
  const names = new Map(Object.entries(people).flatMap(([name, { ids }]) => ids.map((id) => [id, name] as const)));
  for (const { listed, own } of aliases) {
    const name = names.get(listed);
    if (name !== undefined && !names.has(own)) names.set(own, name);
  }
  for (const { listed, own } of aliases) {
    const name = names.get(own);
    if (name !== undefined && !names.has(listed)) names.set(listed, name);
  }
  return names;
}

/** Hands each shelf to the person who has its accounts in `people`. A second time changes nothing. */
export function arranged(register: Register, people: People): Register {
  const names = namesOf(register, people);
  const accounts = new Map<string, string[]>();
  for (const [id, name] of names) accounts.set(name, [...(accounts.get(name) ?? []), id]);

  const held = register.shelves.map((shelf) => {
    const heir = heirOf(shelf, names);
    return { shelf, heir, name: names.get(heir) };
  });
  const homes = new Map<string | undefined, Shelf>();
  for (const { shelf, name } of held) if (!homes.has(name) || shelf.name === name) homes.set(name, shelf);

  const [first, rest]: [Shelf[], Shelf[]] = [[], []];
  for (const { shelf, heir, name } of held) {
    const theirs = name === undefined ? withAliases(register, heir) : (accounts.get(name) ?? []);
    const kept = shelf.ids.filter((id) => theirs.includes(id) && names.get(id) === name);
    if (name === undefined) rest.push(withIds(shelf, kept, accounts.has(shelf.name ?? "") ? undefined : shelf.name));
    else if (homes.get(name) === shelf) first.push(withIds(shelf, [...new Set([...kept, ...theirs])], name));
    else rest.push(withIds(shelf, kept, undefined));
  }
  return { ...register, shelves: [...first, ...rest] };
}

/** When a shelf's accounts part, it goes with one of them. A name counts only among those that it has had. */
function heirOf({ ids, founder, name }: Shelf, names: ReadonlyMap<string, string>): string {
  if (founder !== undefined && names.has(founder)) return founder;
  const namesake = ids.find((id) => name !== undefined && names.get(id) === name);
  return namesake ?? founder ?? ids.find((id) => names.has(id)) ?? ids[0] ?? "";
}

export function withIds(shelf: Shelf, ids: string[], name: string | undefined): Shelf {
  return {
    label: shelf.label,
    name,
    ids,
    left: [...shelf.left, ...shelf.ids].filter((id) => !ids.includes(id)),
    founder: ids.find((id) => id === shelf.founder),
    survey: JSON.stringify(ids) === JSON.stringify(shelf.ids) ? shelf.survey : undefined,
  };
}

/** Every id of the one account that `id` names. */
export function withAliases({ aliases }: Register, id: string): string[] {
  const owns = [id, ...aliases.filter(({ listed }) => listed === id).map(({ own }) => own)];
  return [...new Set([...owns, ...aliases.filter(({ own }) => owns.includes(own)).map(({ listed }) => listed)])];
}

/** The labels of the shelves that these accounts have by themselves. */
export function ownLabels({ shelves }: Register, ids: readonly string[]): string[] {
  return ids.flatMap((id) => {
    if (!id.startsWith(FORMER_NAME)) return id;
    const name = id.slice(FORMER_NAME.length);
    return name.includes(":") || shelves.some(({ label }) => label === name) ? [] : name;
  });
}
