import * as z from "zod/mini";
import type { Incoming as Given } from "../agent/receiver.ts";

/** Half of a surrogate pair is repaired, since URLs and providers refuse it. */
const text = z.string().check(z.overwrite((given: string) => given.toWellFormed()));
const name = text.check(z.minLength(1), z.maxLength(1024));
const inConversation = { id: name, conversation: name };

/** What a receiver gives, as it is queued. A platform's body is trusted for nothing until it has passed this. */
export const Incoming: z.ZodMiniType<Given> = z.discriminatedUnion("kind", [
  z.object({
    kind: z.enum(["message", "press"]),
    ...inConversation,
    sender: z.object({
      id: name,
      name: z.optional(text),
      aliases: z.optional(z.array(name)),
      workspace: z.optional(text),
    }),
    text: text,
    attachments: z.optional(
      z.array(
        z.object({
          name: text,
          ref: z.optional(text),
          bytes: z.optional(z.number()),
          isVoice: z.optional(z.boolean()),
        }),
      ),
    ),
    about: z.optional(z.array(text)),
    target: text,
    detail: z.optional(text),
    group: z.optional(z.object({ addressed: z.union([z.boolean(), z.enum(["if-involved", "maybe", "probably"])]) })),
    formerly: z.optional(name),
    album: z.optional(text),
    edit: z.optional(z.object({ of: name, ageMs: z.optional(z.number()) })),
    inReplyTo: z.optional(name),
    task: z.optional(z.object({ isForStrangers: z.boolean() })),
  }),
  z.object({ kind: z.literal("moved"), ...inConversation, from: name }),
  z.object({
    kind: z.literal("undelivered"),
    ...inConversation,
    reason: text,
    idempotencyKey: z.optional(text),
  }),
]);
