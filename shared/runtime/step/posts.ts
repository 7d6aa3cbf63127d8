import type { Message } from "../../engine/input.ts";
import type { Caller } from "../../engine/record.ts";
import { hasSeen } from "../../engine/seen.ts";
import { textMessage } from "../../engine/text-message.ts";
import { sendInput } from "../../storage/queue/send.ts";
import { admit } from "./admit.ts";
import { clientFor } from "./channel-client.ts";
import type { StepDeps } from "./deps.ts";
import { NOTICES } from "./notices.ts";
import { findChat } from "./reach.ts";
import type { Transaction } from "./transaction.ts";
import { say } from "./turn.ts";

/** Drafts what another session's tool has sent. False if it has gone on to the session that the chat really has. */
export async function admitPost(deps: StepDeps, tx: Transaction, post: Message, from: string): Promise<boolean> {
  const { session } = tx.ref;
  if (post.isBounce) return admitBounce(deps, tx, post);
  const hasAddress = session.startsWith("http:") || (tx.state.address ?? post.replyTo) !== null;
  if (hasAddress || hasSeen(tx.committed, post.id)) return admit(deps, tx, post).then(() => true);

  const client = clientFor(deps, session.slice(0, session.indexOf(":")));
  const warn = (quoted: string): void => deps.ports.warn("A tool's message could not be delivered.", { quoted });
  const chat = client && (await findChat(deps, client, "conversation", session, warn));
  if (chat === undefined) {
    tx.add({ kind: "commanded", message: post, refusal: "E_UNDELIVERED" });
    bounce(deps, tx, post.id, { session: from, sender: post.sender });
    return true;
  }
  const addressed = { ...post, replyTo: chat.replyTo };
  if (chat.session === session) await admit(deps, tx, addressed);
  else await sendInput(deps.ports, { agent: deps.agent.name, session: chat.session }, addressed);
  return chat.session === session;
}

/** Tells the session whose tool wrote here that nothing arrived. `id` is that of the message or of its reply. */
export function bounce({ ports }: StepDeps, tx: Transaction, id: string, { session, sender }: Caller): void {
  const from = tx.ref.session;
  if (session === from) return;
  const { text } = NOTICES.bounced(from);
  const message = textMessage(`${id}_bounce`, text, ports.clock.now());
  tx.add({ kind: "posted", session, post: { ...message, sender, replyTo: null, hops: 0, from, isBounce: true } });
}

/** It starts no turn, and does not bring back a session that has been deleted. */
function admitBounce(deps: StepDeps, tx: Transaction, message: Message): boolean {
  const [part] = message.parts;
  if (tx.committed.seq === 0 || part?.kind !== "text") return false;
  if (hasSeen(tx.committed, message.id)) return true;
  tx.add({ kind: "commanded", message });
  say(deps, tx, tx.state.address, { text: part.text, error: "E_UNDELIVERED" });
  return true;
}
