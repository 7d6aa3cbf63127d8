import { createHash } from "node:crypto";
import type { Key } from "../ports.ts";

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

export type ItemKind =
  | "log"
  | "checkpoint"
  | "control"
  | "held"
  | "spend"
  | "claim"
  | "live"
  | "directory"
  | "sender"
  | "stranger"
  | "reminder"
  | "runs"
  | "store"
  | "cache";

/** The items whose body may go to a blob. No role may store an object of any other item's kind. */
export const LARGE_ITEM_KINDS = ["log", "checkpoint", "claim", "cache"] as const satisfies ItemKind[];
export type BlobKind = (typeof LARGE_ITEM_KINDS)[number] | "message" | "output" | "image" | "file";

/** Outside ids have any length and alphabet; keys and SQS ids do not. */
export function hash(...texts: string[]): string {
  return createHash("sha256").update(JSON.stringify(texts)).digest("hex").slice(0, 32);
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

export function pauseKey(agent: string): Key {
  return { pk: `control#${agent}#pause`, sk: "pause" };
}

/** Without `pauseId`, a key before all the others. */
export function heldKey({ agent, session }: SessionName, pauseId?: string): Key {
  return { pk: `held#${agent}#all`, sk: pauseId === undefined ? "/" : `/${pauseId}/${hash(session)}` };
}

export function spendKey(agent: string, day: string, personId: string | undefined): Key {
  return { pk: `spend#${agent}#${personId === undefined ? "agent" : hash(personId)}`, sk: day };
}

export function claimKey(ref: SessionRef, callId: string): Key {
  return { pk: partition("claim", ref), sk: callId };
}

export function liveKey(ref: SessionRef, callId: string): Key {
  return { pk: partition("live", ref), sk: callId };
}

export function cacheKey(ref: SessionRef, name: string): Key {
  return { pk: partition("cache", ref), sk: name };
}

/** A sort key cannot be empty, and a tool's key can. */
export function storeKey(agent: string, personId: string | undefined, key: string): Key {
  return { pk: `store#${agent}#${personId === undefined ? "agent" : hash(personId)}`, sk: `/${key}` };
}

/** Spread over 16 partitions: few enough to list, and enough that none gets hot. */
export function directoryKey({ agent, session }: SessionName): Key {
  const sk = hash(session);
  return { pk: `directory#${agent}#${sk[0]}`, sk };
}

export function senderKey({ agent, session }: SessionName, senderId: string): Key {
  return { pk: `sender#${agent}#${hash(senderId)}`, sk: hash(session) };
}

export function homeKey(agent: string, senderId: string): Key {
  return { ...senderKey({ agent, session: "" }, senderId), sk: "home" };
}

export function strangerKey(agent: string, senderId: string): Key {
  return { pk: `stranger#${agent}#${hash(senderId)}`, sk: "told" };
}

/** `owner` is a hash. Spread over 16 partitions, as the directory is. */
export function reminderKey(agent: string, owner: string, id: string): Key {
  return { pk: `reminder#${agent}#${owner[0]}`, sk: `${owner}/${id}` };
}

export function runsKey(agent: string, schedule: string): Key {
  return { pk: `runs#${agent}#${hash(schedule)}`, sk: "latest" };
}

export function blobKey(kind: BlobKind, { agent, session }: SessionName, randomId: string): string {
  return `${kind}/${agent}/${hash(session)}/${randomId}`;
}
