import * as z from "zod/mini";
import { Outcome } from "./outcome.ts";

/** Where a channel sends replies. `target` means something only to that channel. */
export const Address = z.object({ channel: z.string(), target: z.string() });
export type Address = z.infer<typeof Address>;

/** `id` begins with the channel's name, as in `http:ana`. */
export const Sender = z.object({ id: z.string() });
export type Sender = z.infer<typeof Sender>;

/** Who set a turn off, and where its answer goes. */
export const Origin = z.object({
  sender: Sender,
  /** Null where people read their replies from the log, as on `http`. */
  replyTo: z.nullable(Address),
  /** How many sessions lie between a person and this message. */
  hops: z.number(),
});
export type Origin = z.infer<typeof Origin>;

const Part = z.discriminatedUnion("kind", [z.object({ kind: z.literal("text"), text: z.string() })]);

export const Message = z.extend(Origin, { id: z.string(), kind: z.literal("message"), parts: z.array(Part) });
export type Message = z.infer<typeof Message>;

/** Its `id` is the call's. */
const OutcomeInput = z.object({ id: z.string(), kind: z.literal("outcome"), outcome: Outcome });

/** Something that happened outside a session, and that the session admits exactly once. */
export const Input = z.discriminatedUnion("kind", [Message, OutcomeInput]);
export type Input = z.infer<typeof Input>;

export function textOf(message: Message): string {
  return message.parts.map((part) => part.text).join("\n\n");
}
