import * as z from "zod/mini";
import { fromItem, type Storage, toItem } from "./items.ts";
import { directoryKey, type SessionName, type SessionRef, senderKey } from "./keys.ts";

const Entry = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("session"), session: z.string(), epoch: z.number(), createdAtMs: z.number() }),
]);

export const FIRST_EPOCH = 1;

export async function findSession(storage: Storage, name: SessionName): Promise<SessionRef | undefined> {
  const item = await storage.table.get(directoryKey(name));
  return item && { ...name, epoch: (await fromItem(storage, item, Entry)).epoch };
}

/** Comes before record 1, so that no log exists which a listing would miss. Safe to repeat. */
export async function listSession(storage: Storage, ref: SessionRef): Promise<void> {
  const { session, epoch } = ref;
  const entry: z.infer<typeof Entry> = { kind: "session", session, epoch, createdAtMs: storage.clock.now() };
  await storage.table.put(await toItem(storage, "directory", ref, directoryKey(ref), entry), "if-absent");
}

/** Comes before a sender's first message in a session, so that all their words can be found. Safe to repeat. */
export async function listSender(storage: Storage, name: SessionName, senderId: string): Promise<void> {
  const item = await toItem(storage, "sender", name, senderKey(name, senderId), { session: name.session });
  await storage.table.put(item, "always");
}
