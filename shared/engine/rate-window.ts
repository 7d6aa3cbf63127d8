import * as z from "zod/mini";
import { isTyped, type Message } from "./input.ts";

export const MINUTE_MS = 60_000;

/** What one sender has written in the minute that began with a message of theirs. */
export const RateWindow = z.object({
  sender: z.string(),
  fromMs: z.number(),
  messages: z.number(),
  /** They have been told of a refusal, and nothing of theirs has been taken since. */
  isTold: z.optional(z.boolean()),
});
export type RateWindow = z.infer<typeof RateWindow>;

/** Minutes go by when messages reached us, so a queue that has backed up makes nobody look fast. */
export function paceBefore(paces: readonly RateWindow[] = [], { sender, atMs }: Message): RateWindow {
  const own = paces.find((pace) => pace.sender === sender.id && isCurrent(pace, atMs));
  return own ?? { sender: sender.id, fromMs: atMs, messages: 0 };
}

/** Counts a message, and forgets the minutes that are over. Without `isTold`, that stays as it was. */
export function paced(paces: readonly RateWindow[] = [], message: Message, isTold?: boolean): readonly RateWindow[] {
  if (!isTyped(message)) return paces;
  const own = paceBefore(paces, message);
  const others = paces.filter((pace) => pace !== own && isCurrent(pace, message.atMs));
  return [...others, { ...own, messages: own.messages + 1, isTold: isTold ?? own.isTold ?? false }];
}

function isCurrent({ fromMs }: RateWindow, atMs: number): boolean {
  return atMs < fromMs + MINUTE_MS;
}
