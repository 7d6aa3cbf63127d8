import { sum } from "../base/text/tokens.ts";
import { commandIn } from "./commands.ts";
import { isTyped, type Message, wordsFor } from "./input.ts";
import { NOTICES, type Notice } from "./notices.ts";
import { paceBefore } from "./rate-window.ts";
import type { Transaction } from "./transaction.ts";
import { say } from "./turn.ts";

// All of this is worked out from the session's state, so it costs a turn no request.

/** What may wait for the model, from one sender. */
export const WAITING_MESSAGES_MAX = 1000;
export const WAITING_CHARS_MAX = 8 * 1024 * 1024;
/** A session holds this many senders' worth, so that no one sender can fill it. */
export const WAITING_SHARES_MAX = 2;

type Judging = Pick<Transaction, "config" | "state">;

const NEVER_REFUSED = ["stop", "approve", "deny"];

export function isTooFast({ config, state }: Judging, message: Message): boolean {
  return isTyped(message) && paceBefore(state.paces, message).messages >= config.limits.messagesPerMinute;
}

/**
 * If the sender is past a limit, it drafts the message into the log and the chat alone, and says that it did.
 * Only the first of a run of refusals is answered, or the agent would flood the chat in its turn.
 */
export function refuseFlood(tx: Transaction, message: Message): boolean {
  const notice = objectionTo(tx, message);
  if (notice === undefined) return false;
  const { isTold } = paceBefore(tx.state.paces, message);
  tx.add({ kind: "commanded", message, refusal: notice.error });
  if (!isTold) say(tx, message.replyTo, notice);
  return true;
}

export function objectionTo(tx: Judging, message: Message): Notice | undefined {
  const command = commandIn(message);
  if (!isTyped(message) || NEVER_REFUSED.includes(command?.name ?? "")) return undefined;
  if (isTooFast(tx, message)) return NOTICES.tooFast(tx.config.limits.messagesPerMinute);
  if (command !== undefined) return undefined;
  const { waiting } = tx.state;
  const own = waiting.filter(({ sender }) => sender.id === message.sender.id);
  return isFull(own, 1) || isFull(waiting, WAITING_SHARES_MAX) ? NOTICES.backlog : undefined;
}

function isFull(waiting: readonly Message[], shares: number): boolean {
  const chars = sum(waiting, ({ parts }) => sum(parts, (part) => wordsFor(part).length));
  return waiting.length >= shares * WAITING_MESSAGES_MAX || chars >= shares * WAITING_CHARS_MAX;
}
