import type { People } from "../agent/people.ts";
import { fromItem, type Storage, toItem } from "./items.ts";
import { registerKey, type SessionRef } from "./keys.ts";
import { arranged, firstRegister, Register } from "./shelves.ts";

interface Agent {
  name: string;
  people: People;
}

const SWAPS_MAX = 50;
const NOTED_MAX = 10_000;

/** The aliases that this process has seen to, so that only a session's first message here costs a read. */
const noted = new WeakMap<Storage, Set<string>>();

/** The register as `people` has it, for those who only look. It writes nothing. */
export async function readRegister(storage: Storage, { name, people }: Agent): Promise<Register> {
  const item = await storage.table.get(registerKey(name));
  return arranged(item ? await fromItem(storage, item, Register) : firstRegister(people), people);
}

/**
 * Brings the register up to date with `people` and with `change`, which takes one read if nothing is new. Accounts
 * can be followed only through the versions of `people` that it has seen.
 */
export async function updateRegister(
  storage: Storage,
  { name, people }: Agent,
  change: (register: Register) => Register | Promise<Register> = (same) => same,
): Promise<Register> {
  const register = await swapRegister(storage, name, (stored) =>
    change(arranged(stored ?? firstRegister(people), people)),
  );
  return register as Register;
}

/** Applies `change` to the register as it is stored, until that wins or changes nothing. */
export async function swapRegister(
  storage: Storage,
  agent: string,
  change: (stored: Register | undefined) => Register | undefined | Promise<Register>,
): Promise<Register | undefined> {
  const key = registerKey(agent);
  for (let swaps = 0; swaps < SWAPS_MAX; swaps++) {
    const old = await storage.table.get(key);
    const before = old && (await fromItem(storage, old, Register));
    const changed = await change(before);
    // Parsing puts the fields in one order.
    const after = changed && Register.parse(changed);
    if (JSON.stringify(after) === JSON.stringify(before)) return after;
    const item = await toItem(storage, "people", { agent, session: "" }, key, after);
    if (await storage.table.put(item, old ? { ifAttempt: old.attempt } : "if-absent")) return after;
    if (swaps > 0) await storage.clock.sleep(Math.random() * 20 * swaps);
  }
  throw new Error("The register of people keeps changing. Try again.");
}

/** Notes that a sender whom `people` lists as `listed` is `own` to their platform. Only a message shows that. */
export async function noteAlias(
  storage: Storage,
  agent: Agent,
  { session, epoch }: SessionRef,
  alias: Register["aliases"][number],
): Promise<void> {
  const { listed, own } = alias;
  const [known, key] = [noted.get(storage) ?? new Set<string>(), JSON.stringify([session, epoch, listed, own])];
  if (listed === own || known.has(key)) return;
  await updateRegister(storage, agent, (register) =>
    register.aliases.some((other) => other.listed === listed && other.own === own)
      ? register
      : arranged({ ...register, aliases: [...register.aliases, alias] }, agent.people),
  );
  noted.set(storage, (known.size < NOTED_MAX ? known : new Set<string>()).add(key));
}
