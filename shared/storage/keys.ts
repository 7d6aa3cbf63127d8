import { createHash } from "node:crypto";
import { isAutomatic } from "../agent/people.ts";
import type { Key, Ports } from "../base/ports.ts";

// Every key begins with its kind, because that is all that an IAM policy can tell items apart by.
// These layouts are part of the stored format.

export interface SessionName {
  agent: string;
  /** The channel's name, a colon, and any text. */
  session: string;
}

/** A session's log and claims belong to one epoch, so a deleted session can begin again from nothing. */
export interface SessionRef extends SessionName {
  epoch: number;
}

export type BlobOwner = SessionName & { epoch?: number };

export type ItemKind =
  | "log"
  | "checkpoint"
  | "control"
  | "held"
  | "spend"
  | "claim"
  | "live"
  | "stop"
  | "directory"
  | "sender"
  | "active"
  | "stranger"
  | "reminder"
  | "runs"
  | "people"
  | "store"
  | "cache";

/** The items whose body may go to a blob. No role may store an object of any other item's kind. */
export const LARGE_ITEM_KINDS = ["log", "checkpoint", "claim", "cache"] as const satisfies ItemKind[];
export const BLOB_KINDS = [...LARGE_ITEM_KINDS, "message", "output", "image", "file", "bytes", "upload"] as const;
export type BlobKind = (typeof BLOB_KINDS)[number];

/** Before every sort key that is in use. */
export const FIRST_SK = "!";
/** Days count down from it in a key, since a query reads only forwards. */
export const DAY_LAST = 99_999;

/** A partition takes 1,000 write units a second, so what all sessions write to can be spread by a hexadecimal digit. */
export const SHARDS = [..."0123456789abcdef"];
/** The one partition of a list that is not spread. */
export const UNSHARDED = "all";

/** Outside ids have any length and alphabet; keys and SQS ids do not. */
export function hash(...texts: string[]): string {
  return createHash("sha256").update(JSON.stringify(texts)).digest("hex").slice(0, 32);
}

/** A time as text that sorts as the times do. */
export function sortable(atMs: number): string {
  return String(Math.max(0, Math.floor(atMs))).padStart(15, "0");
}

function partition(kind: ItemKind, { agent, session, epoch }: SessionRef): string {
  return `${kind}#${agent}#${hash(session)}#${epoch}`;
}

export function recordKey(ref: SessionRef, seq: number): Key {
  return { pk: partition("log", ref), sk: String(seq).padStart(12, "0") };
}

export function checkpointKey(ref: SessionRef): Key {
  return { pk: partition("checkpoint", ref), sk: "latest" };
}

/** `life` is a session's hash, a slash and its epoch, as in a sender's entry. */
export function recordKeyAt(agent: string, life: string, seq: number): Key {
  return { pk: `log#${agent}#${life.replace("/", "#")}`, sk: String(seq).padStart(12, "0") };
}

export function checkpointKeyAt(agent: string, life: string): Key {
  return { pk: `checkpoint#${agent}#${life.replace("/", "#")}`, sk: "latest" };
}

/** Shard 0 is the switch itself, and the others are its copies. */
export function pauseKey(agent: string, shard = "0"): Key {
  return { pk: withShard(`control#${agent}#pause`, shard), sk: "pause" };
}

function withShard(pk: string, shard: string): string {
  return shard === "0" ? pk : `${pk}-${shard}`;
}

export function heldKey({ agent, session }: SessionName, pauseId: string, isSpread: boolean): Key {
  const hashed = hash(session);
  return { pk: heldPartition(agent, isSpread ? hashed.slice(0, 1) : UNSHARDED), sk: `/${pauseId}/${hashed}` };
}

export function heldPartition(agent: string, shard: string): string {
  return `held#${agent}#${shard}`;
}

/** `account` is undefined for the agent as a whole. Shard 0 is the key of a counter that is not spread. */
export function spendKey(agent: string, day: string, account: string | undefined, shard = "0"): Key {
  return { pk: withShard(`spend#${agent}#${account === undefined ? "agent" : hash(account)}`, shard), sk: day };
}

export function claimKey(ref: SessionRef, callId: string): Key {
  return { pk: partition("claim", ref), sk: callId };
}

/** A key's events, and the waits for them, are claims that belong to no session. */
export function eventKey(agent: string, key: string, sk: string): Key {
  return { pk: `claim#${agent}#${hash("event", key)}#0`, sk };
}

export function liveKey(ref: SessionRef, callId: string): Key {
  return { pk: partition("live", ref), sk: callId };
}

/** One for each sender, so that a stranger's cannot take the place of anyone else's. */
export function stopKey({ agent, session }: SessionName, senderId: string): Key {
  return { pk: `stop#${agent}#${hash(session)}`, sk: hash(senderId) };
}

/** After the session's stops, so that a release which does not know it has read those first. */
export function arrivalsKey(name: SessionName): Key {
  return { pk: stopKey(name, "").pk, sk: "~arrivals" };
}

export function cacheKey(ref: SessionRef, name: string): Key {
  return { pk: partition("cache", ref), sk: name };
}

/** A sort key cannot be empty, and a tool's key can. */
export function storeKey(agent: string, label: string | undefined, key: string): Key {
  return { pk: `store#${agent}#${label === undefined ? "agent" : hash(label)}`, sk: `/${key}` };
}

export function registerKey(agent: string): Key {
  return { pk: `people#${agent}#all`, sk: "register" };
}

export function directoryKey({ agent, session }: SessionName): Key {
  return entryKey(agent, hash(session));
}

/** By a session's hash. Spread over 16 partitions: few enough to list, and enough that none gets hot. */
export function entryKey(agent: string, hashed: string): Key {
  return { pk: `directory#${agent}#${hashed[0]}`, sk: hashed };
}

/**
 * Where a session is listed under a sender, and then where a spread agent lists it, if that differs. A person's list is
 * never spread, so that it takes one query to read.
 */
export function senderKeys({ agent, session, epoch }: SessionRef, senderId: string): [Key, Key] | [Key] {
  const [{ pk }, sk] = [homeKey(agent, senderId), `${hash(session)}/${epoch}`];
  const unsharded = { pk, sk };
  return isNobody(senderId) ? [unsharded, { pk: `${pk}-${sk[0]}`, sk }] : [unsharded];
}

export function senderPartitions(agent: string, senderId: string): string[] {
  const { pk } = homeKey(agent, senderId);
  return [pk, ...(isNobody(senderId) ? SHARDS.map((shard) => `${pk}-${shard}`) : [])];
}

/** A trigger, a heartbeat, or the caller of `http` who names no user. Any of them may write in every session. */
export function isNobody(senderId: string): boolean {
  return senderId === "http:" || isAutomatic(senderId);
}

export function homeKey(agent: string, senderId: string): Key {
  return { pk: `sender#${agent}#${hash(senderId)}`, sk: "home" };
}

/** Where a session's entry for a day is, and where a spread agent has it. */
export function activeKeys({ agent, session, epoch }: SessionRef, day: number): [Key, Key] {
  const hashed = hash(session);
  const sk = `${countdown(day)}/${hashed}/${epoch}`;
  return [
    { pk: activePartition(agent, UNSHARDED), sk },
    { pk: activePartition(agent, hashed.slice(0, 1)), sk },
  ];
}

export function activePartition(agent: string, shard: string): string {
  return `active#${agent}#${shard}`;
}

/** What the sort keys of a day's entries begin with. */
export function countdown(day: number): string {
  return String(DAY_LAST - day).padStart(5, "0");
}

/** Spread over 16 partitions, as the directory is. */
export function needKey({ agent, session, epoch }: SessionRef, name: string): Key {
  const hashed = hash(session);
  return { pk: needsPartition(agent, hashed.slice(0, 1)), sk: `${hashed}/${epoch}/${name}` };
}

export function needsPartition(agent: string, shard: string): string {
  return `active#${agent}#needs-${shard}`;
}

export function strangerKey(agent: string, senderId: string): Key {
  return { pk: `stranger#${agent}#${hash(senderId)}`, sk: "told" };
}

/** `owner` is a hash. Spread over 16 partitions, as the directory is. */
export function reminderKey(agent: string, owner: string, id: string): Key {
  return { pk: `reminder#${agent}#${owner[0]}`, sk: `${owner}/${id}` };
}

/** Apart from the reminders themselves, which are read by the shard. */
export function tallyKey(agent: string, owner: string, sk: string): Key {
  return { pk: `reminder#${agent}#${owner}`, sk };
}

export function runsKey(agent: string, schedule: string): Key {
  return { pk: `runs#${agent}#${hash(schedule)}`, sk: "latest" };
}

/** When the sessions of one shard last sent an owner this alert. */
export function alertKey({ agent, session }: SessionName, code: string, ownerId: string): Key {
  return { pk: `runs#${agent}#alerts-${hash(session)[0]}`, sk: hash(code, ownerId) };
}

export function blobPrefix(kind: BlobKind, { agent, session }: SessionName): string {
  return `${kind}/${agent}/${hash(session)}/`;
}

/** A new key. It holds the epoch or, from a function that does not know it, the time, so that a deletion can tell what is older. */
export function blobKey(
  { clock, randomId }: Pick<Ports, "clock" | "randomId">,
  kind: BlobKind,
  owner: BlobOwner,
): string {
  return `${blobPrefix(kind, owner)}${owner.epoch === undefined ? `t${clock.now()}` : `e${owner.epoch}`}-${randomId()}`;
}

export function isBlobUpTo(key: string, { epoch, blobsUpToMs }: { epoch: number; blobsUpToMs: number }): boolean {
  const [, stamp, value] = /\/([et])(\d+)-[^/]*$/.exec(key) ?? [];
  return Number(value) <= (stamp === "e" ? epoch : blobsUpToMs);
}

export function entryKeyOfBlob(key: string): Key {
  const [, agent = "", hashed = ""] = key.split("/");
  return entryKey(agent, hashed);
}
