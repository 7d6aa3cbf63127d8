import * as z from "zod/mini";
import { Address } from "../session/input.ts";
import { fromItem, type Storage, toItem } from "./items.ts";
import { directoryKey, homeKey, type SessionName, type SessionRef, senderKey } from "./keys.ts";

const Entry = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("session"), session: z.string(), epoch: z.number(), createdAtMs: z.number() }),
  /** A chat that has a new id. It always names a session, and never another alias. */
  z.object({ kind: z.literal("alias"), session: z.string(), of: z.string() }),
]);

export const FIRST_EPOCH = 1;

/** For an alias, the session that comes back has another name. */
export async function findSession(storage: Storage, name: SessionName): Promise<SessionRef | undefined> {
  const item = await storage.table.get(directoryKey(name));
  const entry = item && (await fromItem(storage, item, Entry));
  if (entry?.kind === "alias") return findSession(storage, { ...name, session: entry.of });
  return entry && { ...name, epoch: entry.epoch };
}

/** It does nothing if `name` has a session of its own by now, or if there is none to go on with. */
export async function aliasSession(storage: Storage, name: SessionName, former: string): Promise<void> {
  const old = await findSession(storage, { ...name, session: former });
  if (old === undefined) return;
  const entry: z.infer<typeof Entry> = { kind: "alias", session: name.session, of: old.session };
  await storage.table.put(await toItem(storage, "directory", name, directoryKey(name), entry), "if-absent");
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

const Home = z.object({ session: z.string(), replyTo: Address });

/** The first one-to-one chat in which a sender has written. Not every platform can tell it from their id. */
export async function noteHome(storage: Storage, name: SessionName, senderId: string, replyTo: Address): Promise<void> {
  const home: z.infer<typeof Home> = { session: name.session, replyTo };
  await storage.table.put(await toItem(storage, "sender", name, homeKey(name.agent, senderId), home), "if-absent");
}

export async function findHome(
  storage: Storage,
  agent: string,
  senderId: string,
): Promise<z.infer<typeof Home> | undefined> {
  const item = await storage.table.get(homeKey(agent, senderId));
  return item && fromItem(storage, item, Home);
}
