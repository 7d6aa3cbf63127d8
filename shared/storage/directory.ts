import * as z from "zod/mini";
import { merged } from "../base/async.ts";
import type { Key } from "../base/ports.ts";
import { Address } from "../engine/input.ts";
import { damaged } from "./format.ts";
import { fromItem, getIfReadable, type Storage, toItem } from "./items.ts";
import {
  directoryKey,
  entryKey,
  homeKey,
  type SessionName,
  type SessionRef,
  SHARDS,
  senderKeys,
  senderPartitions,
} from "./keys.ts";

/** Every epoch up to `epoch` was deleted at `atMs`. */
export const Deletion = z.object({
  epoch: z.number(),
  atMs: z.number(),
  /** An object whose key has no epoch goes if it is no newer than this. */
  blobsUpToMs: z.number(),
  /** Someone asked for it, so messages from before then that are still on their way are dropped too. */
  isForgotten: z.optional(z.literal(true)),
});
export type Deletion = z.infer<typeof Deletion>;

const Entry = z.discriminatedUnion("kind", [
  z.object({
    kind: z.literal("session"),
    session: z.string(),
    epoch: z.number(),
    createdAtMs: z.number(),
    deletion: z.optional(Deletion),
  }),
  /** A chat that has a new id. It always names a session, and never another alias. */
  z.object({ kind: z.literal("alias"), session: z.string(), of: z.string() }),
  /** It holds no name, and never expires: a call's message may come back weeks later. */
  z.object({ kind: z.literal("tombstone"), deletion: Deletion }),
]);
export type Entry = z.infer<typeof Entry>;

const FIRST_EPOCH = 1;

/** Where a session's log is, or where it would begin. */
export interface Place {
  /** For an alias, it has another name than the one that was asked for. */
  ref: SessionRef;
  exists: boolean;
  deletion?: Deletion;
  /** That of the directory's item. */
  attempt?: string;
}

export async function readEntry(storage: Storage, key: Key): Promise<(Entry & { attempt: string }) | undefined> {
  const item = await storage.table.get(key);
  return item && { ...(await fromItem(storage, item, Entry)), attempt: item.attempt };
}

export async function locate(storage: Storage, { agent, session: given }: SessionName): Promise<Place> {
  const first = await readEntry(storage, directoryKey({ agent, session: given }));
  const session = first?.kind === "alias" ? first.of : given;
  const entry = first?.kind === "alias" ? await readEntry(storage, directoryKey({ agent, session })) : first;
  if (entry?.kind === "alias") throw damaged("Its entry in the directory", "it is an alias of an alias");
  const epoch = entry?.kind === "session" ? entry.epoch : (entry?.deletion.epoch ?? 0) + FIRST_EPOCH;
  const { deletion, attempt } = entry ?? {};
  return { ref: { agent, session, epoch }, exists: entry?.kind === "session", deletion, attempt };
}

/** For an alias, the session that comes back has another name. */
export async function findSession(storage: Storage, name: SessionName): Promise<SessionRef | undefined> {
  const { ref, exists } = await locate(storage, name);
  return exists ? ref : undefined;
}

export async function isDeleted(storage: Storage, ref: SessionRef): Promise<boolean> {
  return ref.epoch <= ((await locate(storage, ref)).deletion?.epoch ?? 0);
}

/** It does nothing if `name` has a session of its own by now, or if there is none to go on with. */
export async function aliasSession(storage: Storage, name: SessionName, former: string): Promise<void> {
  const old = await findSession(storage, { ...name, session: former });
  if (old !== undefined) await putEntry(storage, name, { kind: "alias", session: name.session, of: old.session });
}

/** Every alias of these sessions. It reads the whole directory. */
export async function aliasesOf(storage: Storage, agent: string, sessions: ReadonlySet<string>): Promise<string[]> {
  const found: string[] = [];
  for await (const entry of allEntries(storage, agent))
    if (entry?.kind === "alias" && sessions.has(entry.of)) found.push(entry.session);
  return found;
}

/** One that cannot be read is undefined. */
export async function* allEntries(storage: Storage, agent: string): AsyncGenerator<Entry | undefined> {
  for (const shard of SHARDS) {
    for await (const item of storage.table.query({ pk: `directory#${agent}#${shard}`, sk: shard }))
      yield await fromItem(storage, item, Entry).catch(() => undefined);
  }
}

/** Comes before record 1, so that no log exists which a listing would miss. False if the entry has changed since it was read. */
export async function listSession(storage: Storage, { ref, exists, deletion, attempt }: Place): Promise<boolean> {
  const { session, epoch } = ref;
  const entry: Entry = { kind: "session", session, epoch, createdAtMs: storage.clock.now(), deletion };
  return exists || putEntry(storage, ref, entry, attempt);
}

/** Puts a tombstone in the session's place, unless a later epoch has begun, or a later deletion stands there. */
export async function bury(storage: Storage, name: SessionName, deletion: Deletion): Promise<void> {
  for (;;) {
    const { ref, exists, deletion: known, attempt } = await locate(storage, name);
    const isDone = exists
      ? ref.epoch > deletion.epoch
      : known && (known.epoch - deletion.epoch || known.atMs - deletion.atMs) >= 0;
    if (isDone || (await putEntry(storage, ref, { kind: "tombstone", deletion }, attempt))) return;
  }
}

async function putEntry(storage: Storage, name: SessionName, entry: Entry, replaces?: string): Promise<boolean> {
  const item = await toItem(storage, "directory", name, directoryKey(name), entry);
  return storage.table.put(item, replaces === undefined ? "if-absent" : { ifAttempt: replaces });
}

/** Comes before a sender's first message in a session, so that all their words can be found. Safe to repeat. */
export async function listSender(storage: Storage, ref: SessionRef, senderId: string, isSpread = false): Promise<void> {
  const [unsharded, sharded = unsharded] = senderKeys(ref, senderId);
  await storage.table.put(await toItem(storage, "sender", ref, isSpread ? sharded : unsharded, {}), "always");
}

/** The session that an entry of a sender's, or of a day's, stands for. Undefined if that epoch is deleted. */
export async function sessionAt(
  storage: Storage,
  agent: string,
  key: Pick<Key, "sk">,
): Promise<SessionRef | undefined> {
  const entry = await entryAt(storage, agent, key);
  return entry && { agent, session: entry.session, epoch: entry.epoch };
}

export async function entryAt(
  storage: Storage,
  agent: string,
  { sk }: Pick<Key, "sk">,
): Promise<Extract<Entry, { kind: "session" }> | undefined> {
  const [hashed = "", epoch] = sk.split("/").slice(-2);
  const entry = await readEntry(storage, entryKey(agent, hashed));
  return entry?.kind === "session" && entry.epoch === Number(epoch) ? entry : undefined;
}

export async function* sendersEntries(storage: Storage, agent: string, senderId: string): AsyncGenerator<Key> {
  const home = homeKey(agent, senderId);
  const queries = senderPartitions(agent, senderId).map((pk) => storage.table.query({ pk, sk: "0" }));
  for await (const { pk, sk } of merged(queries, (item) => item.sk)) if (sk !== home.sk) yield { pk, sk };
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

/** How a platform knew a sender when they last wrote: all their ids, and the workspaces that have vouched for them. */
const Account = z.object({ ids: z.array(z.string()), workspaces: z.array(z.string()) });
export type Account = z.infer<typeof Account>;

/** `sendersEntries` gives it too, as an entry that leads to no session. So it goes when its person is forgotten. */
export function accountKey(agent: string, senderId: string): Key {
  return { ...homeKey(agent, senderId), sk: "known" };
}

export async function writeAccount(
  storage: Storage,
  name: SessionName,
  senderId: string,
  account: Account,
): Promise<void> {
  await storage.table.put(await toItem(storage, "sender", name, accountKey(name.agent, senderId), account), "always");
}

/** One that cannot be read counts as missing, and the sender's next message makes it again. */
export function readAccount(storage: Storage, agent: string, senderId: string): Promise<Account | undefined> {
  return getIfReadable(storage, accountKey(agent, senderId), Account);
}
