import { asCode } from "./alerts.ts";
import type { Errand, Message, Peer, Sender } from "./input.ts";
import { textMessage } from "./text-message.ts";
import type { Transaction } from "./transaction.ts";

/** It is sent after the commit, and again until it has its receipt. The other session admits it once. */
export function send(
  tx: Transaction,
  { session, toPerson, replyTo = null }: Peer,
  errand: Errand,
  { text = "", sender: given, ...more }: { sender: Sender; text?: string } & Partial<Message>,
): void {
  const message = textMessage(`errand_${tx.facts.newId()}`, text, tx.nowMs);
  // Only a sub-agent acts for the person. The staff's sessions have no use for a token's claims.
  const sender = errand.kind === "task" ? given : { id: given.id, name: given.name };
  const post = { ...message, sender, replyTo, hops: 0, from: tx.facts.session, toPerson, errand, ...more };
  tx.add({ kind: "posted", session, post });
}

/** Short enough to type, and the name by which people tell one request or case from another. */
export function newCode(tx: Transaction): string {
  return tx.facts.newId().slice(0, 8);
}

/** Anyone can take any name, so the id stands beside it. `http:` alone is whoever names no user. */
export function whoIs({ id, name }: Sender): string {
  const shown = id === "http:" ? "an unnamed HTTP user" : asCode(id);
  return name ? `${asCode(name)} (${shown})` : shown;
}

/** Someone else's words, which stay text whatever they hold. */
export function fenced(text: string): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}\n${text}\n${fence}`;
}
