import * as z from "zod/mini";
import type { Item, Ports } from "../base/ports.ts";
import { fromItem, type Storage, toItem } from "./items.ts";
import { FIRST_SK, heldKey, heldPartition, pauseKey, type SessionName, SHARDS, UNSHARDED } from "./keys.ts";
import { sendWake } from "./queue/send.ts";

// While an agent is paused, steps admit messages and make no model request. Each pause has its own id, the attempt
// id of its item, and each session that it holds is listed under that id.

const Held = z.object({ session: z.string() });

/** False if it was paused already. */
export async function pause(storage: Storage, agent: string): Promise<boolean> {
  const item = await toItem(storage, "control", { agent, session: "" }, pauseKey(agent), { atMs: storage.clock.now() });
  return storage.table.put(item, "if-absent");
}

export async function isPaused({ table }: Storage, agent: string): Promise<boolean> {
  return (await table.get(pauseKey(agent))) !== undefined;
}

/** Wakes the sessions that were held, and counts them. If it is cut short, running it again finishes the job. */
export async function resume(ports: Ports, agent: string): Promise<number> {
  await ports.table.delete(pauseKey(agent));
  let sessions = 0;
  for await (const item of heldEntries(ports, agent)) {
    // Only a wake that follows the end of its pause frees a session. A newer pause's own resume will send that.
    const again = await ports.table.get(pauseKey(agent));
    if (again !== undefined && item.sk.includes(again.attempt)) continue;
    await sendWake(ports, { agent, session: (await fromItem(ports, item, Held)).session });
    await ports.table.delete(item);
    sessions += 1;
  }
  return sessions;
}

/** Those of every pause. */
export async function* heldEntries({ table }: Storage, agent: string): AsyncGenerator<Item> {
  for (const shard of [UNSHARDED, ...SHARDS]) yield* table.query({ pk: heldPartition(agent, shard), sk: FIRST_SK });
}

/** True if the agent is paused, in which case `resume` is sure to wake this session. */
export async function holdIfPaused(storage: Storage, name: SessionName): Promise<boolean> {
  const pauseId = async (): Promise<string | undefined> => (await storage.table.get(pauseKey(name.agent)))?.attempt;
  const id = await pauseId();
  if (id === undefined) return false;
  await storage.table.put(await toItem(storage, "held", name, heldKey(name, id), { session: name.session }), "always");
  // A resume that came in between may have listed the sessions before this one was among them.
  return (await pauseId()) === id || holdIfPaused(storage, name);
}
