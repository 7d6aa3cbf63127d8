import { type People, personOf } from "../agent/people.ts";
import type { Table } from "../base/ports.ts";
import type { Storage } from "./items.ts";
import { hash, reminderKey, storeKey } from "./keys.ts";
import { updateRegister } from "./register.ts";
import { namesOf, ownLabels, type Register, type Shelf } from "./shelves.ts";

/** Where one person's things are. */
export interface Belongings {
  /** Their shelves. They write to the first, and a key on one hides the same key on those after it. */
  labels: [string, ...string[]];
  /** Those, and the shelves that their accounts have left. */
  reminderLabels: string[];
  /** A reminder wakes one account's chat, so it follows that account whichever shelf it is on. */
  hasReminder(owner: string, senderId: string): boolean;
}

/** `isStoring` says that a value is about to be put. */
export type FindBelongings = (isStoring?: boolean) => Promise<Belongings>;

/** No call runs for longer, `RECENT_MS` included, so by then none is left that still writes to an account's own shelf. */
const CALL_MS_MAX = 15 * 60_000;
const RECENT_MS = 30_000;

/**
 * The register as a process last read it. Every session would otherwise read that one item in each call. It is believed
 * only about an account that it does not mention, which has its own shelf until `people` changes.
 */
const recent = new WeakMap<Table, { register: Register; people: People; untilMs: number }>();

/** For one call. It reads the register at most once, when it is first asked. `table` outlasts the call. */
export function belongingsOf(
  storage: Storage,
  agent: { name: string; people: People },
  senderId: string,
  table = storage.table,
): FindBelongings {
  const { people } = agent;
  const name = personOf(people, senderId).id;
  const isListed = name !== senderId;
  const accountsIn = (register: Register): string[] =>
    isListed ? [...namesOf(register, people)].flatMap(([id, other]) => (other === name ? id : [])) : [senderId];
  const shelvesIn = (register: Register): Shelf[] => {
    const ids = accountsIn(register);
    // An id that was once behind a listed alias, and comes without it, may have passed to someone else.
    if (!isListed && namesOf(register, people).has(senderId)) return [];
    return register.shelves.filter((shelf) => shelf.ids.some((id) => ids.includes(id)));
  };

  const settled = async (register: Register, isStoring: boolean): Promise<Register> => {
    const [old] = shelvesIn(register);
    if (old === undefined && !isListed) return register;
    let home = old ?? {
      label: await freeLabel(storage, agent.name, register, name),
      name,
      ids: accountsIn(register),
      left: [],
    };
    const survey = await surveyOf(storage, agent.name, register, home);
    home =
      isStoring && survey.isEmpty
        ? { ...home, founder: senderId, survey: { ...survey, isEmpty: false } }
        : { ...home, survey };
    const shelves = old ? register.shelves.map((shelf) => (shelf === old ? home : shelf)) : [home, ...register.shelves];
    return { ...register, shelves };
  };

  const read = async (isStoring: boolean): Promise<Register> => {
    const [last, nowMs] = [recent.get(table), storage.clock.now()];
    if (!isListed && last?.people === people && nowMs < last.untilMs && !mentions(last.register, senderId))
      return last.register;
    const register = await updateRegister(storage, agent, (known) => settled(known, isStoring));
    recent.set(table, { register, people, untilMs: nowMs + RECENT_MS });
    return register;
  };

  const find = async (isStoring: boolean): Promise<Belongings & { isEmpty: boolean }> => {
    const register = await read(isStoring);
    const [home, ...others] = shelvesIn(register);
    const ids = home?.ids ?? [senderId];
    const labels = [home?.label ?? senderId, ...others.map(({ label }) => label), ...(home?.survey?.brought ?? [])];
    const left = register.shelves.filter((shelf) => shelf.left.some((id) => ids.includes(id)));
    return {
      labels: labels as Belongings["labels"],
      reminderLabels: [...new Set([...labels, ...left.map(({ label }) => label)])],
      hasReminder: reminderTest(register, ids, labels),
      isEmpty: home?.survey?.isEmpty === true,
    };
  };

  let found: ReturnType<typeof find> | undefined;
  const remembered = (isStoring: boolean): ReturnType<typeof find> =>
    find(isStoring).catch((error: unknown) => {
      found = undefined;
      throw error;
    });
  return async (isStoring = false) => {
    found ??= remembered(isStoring);
    const first = found;
    if ((await first).isEmpty && isStoring && found === first) found = remembered(true);
    return found ?? first;
  };
}

function mentions({ shelves }: Register, senderId: string): boolean {
  return shelves.some(({ ids, left }) => ids.includes(senderId) || left.includes(senderId));
}

/** One from an account that the register never saw on its shelf stays with the shelf. */
export function reminderTest(
  { shelves }: Register,
  ids: readonly string[],
  labels: readonly string[],
): Belongings["hasReminder"] {
  const left = new Map(
    labels.map((label) => [hash(label), shelves.find((shelf) => shelf.label === label)?.left ?? []]),
  );
  return (owner, senderId) => ids.includes(senderId) || left.get(owner)?.includes(senderId) === false;
}

export async function isEmptyShelf(storage: Storage, agent: string, label: string): Promise<boolean> {
  for await (const { sk } of storage.table.query(reminderKey(agent, hash(label), ""), 1)) {
    if (sk.startsWith(hash(label))) return false;
    break;
  }
  return isEmptyStore(storage, agent, label);
}

async function isEmptyStore({ table }: Storage, agent: string, label: string): Promise<boolean> {
  for await (const _ of table.query(storeKey(agent, label, ""), 1)) return false;
  return true;
}

/** Whatever is under a name already is that of someone who had it before. */
async function freeLabel(storage: Storage, agent: string, { shelves }: Register, name: string): Promise<string> {
  const isFree = !shelves.some(({ label }) => label === name) && (await isEmptyShelf(storage, agent, name));
  return isFree ? name : storage.randomId();
}

async function surveyOf(
  storage: Storage,
  agent: string,
  register: Register,
  { label, ids, survey }: Shelf,
): Promise<NonNullable<Shelf["survey"]>> {
  const nowMs = storage.clock.now();
  if (survey !== undefined && nowMs < (survey.againAtMs ?? Number.POSITIVE_INFINITY)) return survey;
  const own = ownLabels(register, ids).filter((other) => other !== label);
  const areEmpty = await Promise.all(own.map((other) => isEmptyShelf(storage, agent, other)));
  return {
    brought: own.filter((_, index) => !areEmpty[index]),
    isEmpty: await isEmptyStore(storage, agent, label),
    againAtMs: survey === undefined ? nowMs + CALL_MS_MAX : undefined,
  };
}
