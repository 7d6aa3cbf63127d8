import * as z from "zod/mini";
import type { Incoming as Given } from "./receiver.ts";

const name = z.string().check(z.minLength(1), z.maxLength(1024));
const inConversation = { id: name, conversation: name };

/** What a receiver gives, as it is queued. A platform's body is trusted for nothing until it has passed this. */
export const Incoming: z.ZodMiniType<Given> = z.discriminatedUnion("kind", [
  z.object({
    kind: z.enum(["message", "press"]),
    ...inConversation,
    sender: z.object({
      id: name,
      name: z.optional(z.string()),
      aliases: z.optional(z.array(name)),
      workspace: z.optional(z.string()),
    }),
    text: z.string(),
    attachments: z.optional(
      z.array(z.object({ name: z.string(), ref: z.optional(z.string()), bytes: z.optional(z.number()) })),
    ),
    about: z.optional(z.array(z.string())),
    target: z.string(),
    detail: z.optional(z.string()),
    group: z.optional(z.object({ addressed: z.union([z.boolean(), z.enum(["if-involved", "probably"])]) })),
    formerly: z.optional(name),
    album: z.optional(z.string()),
  }),
  z.object({ kind: z.literal("moved"), ...inConversation, from: name }),
  z.object({
    kind: z.literal("undelivered"),
    ...inConversation,
    reason: z.string(),
    idempotencyKey: z.optional(z.string()),
  }),
]);
