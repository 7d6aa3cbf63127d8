import * as z from "zod/mini";
import { isTyped, type Message } from "./input.ts";

export const MINUTE_MS = 60_000;

/** What one sender has written in the minute that began with a message of theirs. */
export const Pace = z.object({
  sender: z.string(),
  fromMs: z.number(),
  messages: z.number(),
  /** They have been told of a refusal, and nothing of theirs has been taken since. */
  isTold: z.optional(z.boolean()),
});
export type Pace = z.infer<typeof Pace>;

/** Minutes go by when messages reached us, so a queue that has backed up makes nobody look fast. */
export function paceBefore(paces: readonly Pace[] = [], { sender, atMs }: Message): Pace {
  const own = paces.find((pace) => pace.sender === sender.id && isCurrent(pace, atMs));
  return own ?? { sender: sender.id, fromMs: atMs, messages: 0 };
}

/** Counts a message, and forgets the minutes that are over. Without `isTold`, that stays as it was. */
export function paced(paces: readonly Pace[] = [], message: Message, isTold?: boolean): readonly Pace[] {
  if (!isTyped(message)) return paces;
  const own = paceBefore(paces, message);
  const others = paces.filter((pace) => pace !== own && isCurrent(pace, message.atMs));
  return [...others, { ...own, messages: own.messages + 1, isTold: isTold ?? own.isTold ?? false }];
}

function isCurrent({ fromMs }: Pace, atMs: number): boolean {
  return atMs < fromMs + MINUTE_MS;
}
