import * as z from "zod/mini";
import { codeOf } from "../../base/errors.ts";
import type { Ports } from "../../base/ports.ts";
import { Incoming } from "../../engine/incoming.ts";
import { Address, Input, Message } from "../../engine/input.ts";
import { CallContext, Invocation } from "../../engine/record.ts";
import { readEntry } from "../directory.ts";
import { getBlob, parse, validate, versioned } from "../format.ts";
import type { Storage } from "../items.ts";
import { entryKeyOfBlob, isBlobUpTo } from "../keys.ts";

/** A hint that something may be left of a deleted session. Only `step` may delete it, so the work queue passes it on. */
const Purge = z.object({ kind: z.literal("purge"), session: z.string() });

/** A file that came over HTTP: its bytes in base64, or the end of the key to which it was uploaded. */
const Enclosure = z.union([
  z.object({ name: z.string(), data: z.string() }),
  z.object({ name: z.string(), upload: z.string() }),
]);
export type Enclosure = z.infer<typeof Enclosure>;

export const InboxMessage = z.discriminatedUnion("kind", [
  /** What a tool sends has the `epoch` of its call. */
  z.object({
    kind: z.literal("input"),
    session: z.string(),
    epoch: z.optional(z.number()),
    input: Input,
    enclosures: z.optional(z.array(Enclosure)),
  }),
  /** A hint that something may be due. Any number of them may arrive. */
  z.object({ kind: z.literal("wake"), session: z.string() }),
  /** What a platform sent. `step` decides whether it becomes an input. */
  z.object({
    kind: z.literal("incoming"),
    session: z.string(),
    channel: z.string(),
    incoming: Incoming,
    atMs: z.number(),
  }),
  /** A schedule's message. With `reach`, `session` is a person or a conversation whose chat `step` has yet to find. */
  z.object({
    kind: z.literal("beat"),
    session: z.string(),
    message: Message,
    reach: z.optional(z.enum(["person", "conversation"])),
  }),
  /** What ends the waits for a key, which stands in `session`, so that a key's events keep their order. */
  z.object({ kind: z.literal("event"), session: z.string(), body: z.string(), atMs: z.number() }),
  /** What ends one call's wait: such an event, or a request to its own address. */
  z.object({ kind: z.literal("callback"), session: z.string(), callId: z.string(), body: z.string() }),
  /** A hint that a call is at work, for the person to be shown. */
  z.object({ kind: z.literal("progress"), session: z.string() }),
  /** A reader awaits a message that the session has not seen. Whatever was sent before this has been by then. */
  z.object({ kind: z.literal("probe"), session: z.string(), id: z.string() }),
  /** A hint that the session has been quiet since `day`, which is past its retention. */
  z.object({ kind: z.literal("expire"), session: z.string(), day: z.number() }),
  Purge,
  /** A failure that needs an owner. `reach` is as for a beat, and `to` is where that has led. */
  z.object({
    kind: z.literal("alert"),
    session: z.string(),
    id: z.string(),
    text: z.string(),
    reach: z.optional(z.literal("person")),
    to: z.optional(z.nullable(Address)),
  }),
]);
export type InboxMessage = z.infer<typeof InboxMessage>;

/** What a schedule sends, and what the work queue carries in its place. `at` is the time that it was meant for. */
export const ScheduledEvent = z.discriminatedUnion("kind", [
  /** A delayed wake. It comes this way because a FIFO queue cannot delay a single message. */
  z.object({ kind: z.literal("timer"), session: z.string(), isTimeout: z.optional(z.literal(true)) }),
  /** A trigger's event, from its address or from EventBridge, whose own events hold their `id`. */
  z.object({
    kind: z.literal("trigger"),
    name: z.string(),
    id: z.optional(z.string()),
    atMs: z.optional(z.number()),
    payload: z.unknown(),
  }),
  z.object({ kind: z.literal("heartbeat"), name: z.string(), at: z.string(), manualId: z.optional(z.string()) }),
  z.object({ kind: z.literal("reminder"), owner: z.string(), id: z.string(), at: z.string(), createdAtMs: z.number() }),
]);
export type ScheduledEvent = z.infer<typeof ScheduledEvent>;

/** On the work queue it is a sweep that failed, and became a dead letter itself. The next one has done its work. */
export const Sweep = z.object({ kind: z.literal("sweep") });

export const WorkMessage = z.discriminatedUnion("kind", [
  z.object({
    kind: z.literal("call"),
    session: z.string(),
    epoch: z.number(),
    call: Invocation,
    surroundings: CallContext,
  }),
  z.object({
    kind: z.literal("prepare"),
    session: z.string(),
    epoch: z.number(),
    turnId: z.string(),
    untilMs: z.number(),
    prepareTry: z.optional(z.number()),
    tools: z.array(z.object({ name: z.string(), surroundings: CallContext })),
  }),
  /** Comes by the work queue some time after a call went to a worker, which may be offline. */
  z.object({
    kind: z.literal("watch"),
    session: z.string(),
    epoch: z.number(),
    callId: z.string(),
    worker: z.string(),
  }),
  ScheduledEvent,
  Sweep,
  Purge,
]);
export type WorkMessage = z.infer<typeof WorkMessage>;

const Envelope = z.object({
  format: z.number(),
  blob: z.optional(z.string().check(z.regex(/^message\/[^/]+\/[\da-f]{32}\/[^/]+$/))),
  /** Opens the blob, if that is sealed. */
  key: z.optional(z.string()),
  message: z.optional(z.unknown()),
  /** How often it has come back from among the dead letters. */
  returns: z.optional(z.number()),
});
export type Envelope = z.infer<typeof Envelope>;

export const Sealed = z.object({ sealed: z.string() });

const WHAT = "A queued message";

export function openEnvelope(body: string): Envelope {
  return validate(Envelope, versioned(parse(body, WHAT), WHAT), WHAT);
}

export async function decode<T>(post: Pick<Ports, "blobs">, body: string, schema: z.ZodMiniType<T>): Promise<T> {
  const { blob, key, message } = openEnvelope(body);
  if (blob === undefined) return validate(schema, message, WHAT);
  if (key === undefined) return getBlob(post.blobs, blob, schema);
  const { sealed } = await getBlob(post.blobs, blob, Sealed);
  return validate(schema, (await import("./seal.ts")).unseal(key, sealed, WHAT), WHAT);
}

/** Undefined for a large message whose object has gone with its session. */
export async function decodeUnlessDeleted<T>(
  storage: Storage,
  body: string,
  schema: z.ZodMiniType<T>,
): Promise<T | undefined> {
  try {
    return await decode(storage, body, schema);
  } catch (error) {
    const { blob } = openEnvelope(body);
    if (blob === undefined || codeOf(error) !== "E_DAMAGED") throw error;
    const entry = await readEntry(storage, entryKeyOfBlob(blob));
    if (entry?.kind !== "alias" && entry?.deletion !== undefined && isBlobUpTo(blob, entry.deletion)) return undefined;
    throw error;
  }
}
