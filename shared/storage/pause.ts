import * as z from "zod/mini";
import type { Agent } from "../agent/define-agent.ts";
import type { Key, Ports, Table } from "../base/ports.ts";
import { fromItem, type Storage, toItem } from "./items.ts";
import { heldKey, pauseKey, type SessionName } from "./keys.ts";
import { sendWake } from "./queue/send.ts";
import { anyShard, isSpread, SHARDS } from "./spread.ts";

// While an agent is paused, steps admit messages and make no model request. Each pause has its own id, the attempt
// id of its item, and each session that it holds is listed under that id. The other shards hold copies of that item.

const Held = z.object({ session: z.string() });

const COPIES = SHARDS.slice(1);
/** A release of format 1 neither writes nor deletes the copies, so a process compares one with the switch this often. */
const TRUST_MS = 60_000;
const trustedUntilMs = new WeakMap<Table, number>();

/** False if it was paused already. If it is cut short, running it again finishes the job. */
export async function pause(ports: Ports, agent: string): Promise<boolean> {
  const [{ table }, key] = [ports, pauseKey(agent)];
  const item = await toItem(ports, "control", { agent, session: "" }, key, { atMs: ports.clock.now() });
  const isNew = await table.put(item, "if-absent");
  const standing = isNew ? item : ((await table.get(key)) ?? item);
  await Promise.all(COPIES.map((shard) => table.put({ ...standing, ...pauseKey(agent, shard) }, "always")));
  // A resume that came in between has missed some copies.
  if (!(await isPaused(ports, agent))) await resume(ports, agent);
  return isNew;
}

export async function isPaused({ table }: Storage, agent: string): Promise<boolean> {
  return (await table.peek(pauseKey(agent))).attempt !== undefined;
}

/** Wakes the sessions that were held, and counts them. If it is cut short, running it again finishes the job. */
export async function resume(ports: Ports, agent: string): Promise<number> {
  await Promise.all(SHARDS.map((shard) => ports.table.delete(pauseKey(agent, shard))));
  let sessions = 0;
  for await (const item of ports.table.query(heldKey({ agent, session: "" }))) {
    // Only a wake that follows the end of its pause frees a session. A newer pause's own resume will send that.
    const again = await ports.table.get(pauseKey(agent));
    if (again !== undefined && item.sk.includes(again.attempt)) continue;
    await sendWake(ports, { agent, session: (await fromItem(ports, item, Held)).session });
    await ports.table.delete(item);
    sessions += 1;
  }
  return sessions;
}

/** True if the agent is paused, in which case `resume` is sure to wake this session. */
export async function holdIfPaused(
  storage: Storage,
  agent: Pick<Agent, "limits">,
  name: SessionName,
): Promise<boolean> {
  const key = pauseKey(name.agent, isSpread(agent) ? anyShard(storage) : 0);
  const id = await pauseId(storage, name.agent, key);
  if (id === undefined) return false;
  await storage.table.put(await toItem(storage, "held", name, heldKey(name, id), { session: name.session }), "always");
  // A resume that came in between may have listed the sessions before this one was among them.
  return (await pauseId(storage, name.agent, key)) === id || holdIfPaused(storage, agent, name);
}

async function pauseId({ table, clock }: Storage, agent: string, shard: Key): Promise<string | undefined> {
  const [main, nowMs] = [pauseKey(agent), clock.now()];
  if (shard.pk === main.pk || nowMs < (trustedUntilMs.get(table) ?? 0)) return (await table.peek(shard)).attempt;
  const [{ attempt }, copy] = await Promise.all([table.peek(main), table.peek(shard)]);
  if (attempt === copy.attempt) trustedUntilMs.set(table, nowMs + TRUST_MS);
  return attempt;
}
