import * as z from "zod/mini";
import type { Agent } from "../agent/define-agent.ts";
import { inBatches } from "../base/async.ts";
import type { Item, Key, Ports, Table } from "../base/ports.ts";
import { fromItem, type Storage, toItem } from "./items.ts";
import { FIRST_SK, heldKey, heldPartition, pauseKey, type SessionName, SHARDS, UNSHARDED } from "./keys.ts";
import { sendWake } from "./queue/send.ts";
import { anyShard, isSpread, LATER_SHARDS } from "./spread.ts";

// While an agent is paused, steps admit messages and make no model request. Each pause has its own id, the attempt
// id of its item, and each session that it holds is listed under that id. The other shards hold copies of that item.

const Held = z.object({ session: z.string() });

const WAKES_AT_ONCE = 25;
/** A command that was cut short, or one of format 1, leaves copies wrong. So a process checks its own this often. */
const TRUST_MS = 60_000;
const trusted = new WeakMap<Table, { copy: Key; untilMs: number }>();

/** False if it was paused already. If it is cut short, running it again finishes the job. */
export async function pause(ports: Ports, agent: string): Promise<boolean> {
  const [{ table }, key] = [ports, pauseKey(agent)];
  const item = await toItem(ports, "control", { agent, session: "" }, key, { atMs: ports.clock.now() });
  const isNew = await table.put(item, "if-absent");
  const standing = isNew ? item : ((await table.get(key)) ?? item);
  await Promise.all(LATER_SHARDS.map((shard) => table.put({ ...standing, ...pauseKey(agent, shard) }, "always")));
  return isNew;
}

export async function isPaused({ table }: Storage, agent: string): Promise<boolean> {
  return (await table.peek(pauseKey(agent))) !== undefined;
}

/** Wakes the sessions that were held, and counts them. If it is cut short, running it again finishes the job. */
export async function resume(ports: Ports, agent: string): Promise<number> {
  await Promise.all(LATER_SHARDS.map((shard) => ports.table.delete(pauseKey(agent, shard))));
  await ports.table.delete(pauseKey(agent));
  let sessions = 0;
  for await (const batch of inBatches(heldEntries(ports, agent), WAKES_AT_ONCE)) {
    // Only a wake that follows the end of its pause frees a session. A newer pause's own resume will send that.
    const again = await ports.table.get(pauseKey(agent));
    const freed = batch.filter(({ sk }) => again === undefined || !sk.includes(again.attempt));
    await Promise.all(
      freed.map(async (item) => {
        await sendWake(ports, { agent, session: (await fromItem(ports, item, Held)).session });
        await ports.table.delete(item);
      }),
    );
    sessions += freed.length;
  }
  return sessions;
}

/** Those of every pause. */
export async function* heldEntries({ table }: Storage, agent: string): AsyncGenerator<Item> {
  for (const shard of [UNSHARDED, ...SHARDS]) yield* table.query({ pk: heldPartition(agent, shard), sk: FIRST_SK });
}

/** True if the agent is paused, in which case `resume` is sure to wake this session. */
export async function holdIfPaused(
  storage: Storage,
  agent: Pick<Agent, "limits">,
  name: SessionName,
): Promise<boolean> {
  const { table } = storage;
  const switchId = async (): Promise<string | undefined> => (await table.peek(pauseKey(name.agent)))?.attempt;
  let id = await (isSpread(agent) ? idByCopy(storage, name.agent) : switchId());
  while (id !== undefined) {
    const entry = heldKey(name, id, isSpread(agent));
    await table.put(await toItem(storage, "held", name, entry, { session: name.session }), "always");
    // A resume that came in between may have listed the sessions before this one was among them.
    const current = await switchId();
    if (current === id) return true;
    trusted.delete(table);
    id = current;
  }
  return false;
}

async function idByCopy(storage: Storage, agent: string): Promise<string | undefined> {
  const [{ table }, nowMs] = [storage, storage.clock.now()];
  const known = trusted.get(table);
  if (known !== undefined && nowMs < known.untilMs) return (await table.peek(known.copy))?.attempt;
  const copy = pauseKey(agent, anyShard(storage));
  const [main, copied] = await Promise.all([table.peek(pauseKey(agent)), table.peek(copy)]);
  if (main?.attempt === copied?.attempt) trusted.set(table, { copy, untilMs: nowMs + TRUST_MS });
  return main?.attempt;
}
