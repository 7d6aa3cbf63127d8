import type { Message } from "../../engine/input.ts";
import type { Caller } from "../../engine/record.ts";
import { hasSeen } from "../../engine/seen.ts";
import { textMessage } from "../../engine/text-message.ts";
import { sendInput } from "../../storage/queue/send.ts";
import { admit } from "./admit.ts";
import type { StepContext } from "./context.ts";
import type { Draft } from "./draft.ts";
import { lineTo } from "./line.ts";
import { NOTICES } from "./notices.ts";
import { findChat } from "./reach.ts";
import { say } from "./turn.ts";

/** Drafts what another session's tool has sent. False if it has gone on to the session that the chat really has. */
export async function admitPost(ctx: StepContext, draft: Draft, post: Message, from: string): Promise<boolean> {
  const { session } = draft.ref;
  if (post.isBounce) return admitBounce(ctx, draft, post);
  const hasAddress = session.startsWith("http:") || (draft.state.address ?? post.replyTo) !== null;
  if (hasAddress || hasSeen(draft.committed, post.id)) return admit(ctx, draft, post).then(() => true);

  const line = lineTo(ctx, session.slice(0, session.indexOf(":")));
  const warn = (quoted: string): void => ctx.ports.warn("A tool's message could not be delivered.", { quoted });
  const chat = line && (await findChat(ctx, line, "conversation", session, warn));
  if (chat === undefined) {
    draft.add({ kind: "commanded", message: post, refusal: "E_UNDELIVERED" });
    bounce(ctx, draft, post.id, { session: from, sender: post.sender });
    return true;
  }
  const addressed = { ...post, replyTo: chat.replyTo };
  if (chat.session === session) await admit(ctx, draft, addressed);
  else await sendInput(ctx.ports, { agent: ctx.agent.name, session: chat.session }, addressed);
  return chat.session === session;
}

/** Tells the session whose tool wrote here that nothing arrived. `id` is that of the message or of its reply. */
export function bounce({ ports }: StepContext, draft: Draft, id: string, { session, sender }: Caller): void {
  const from = draft.ref.session;
  if (session === from) return;
  const { text } = NOTICES.bounced(from);
  const message = textMessage(`${id}_bounce`, text, ports.clock.now());
  draft.add({ kind: "posted", session, post: { ...message, sender, replyTo: null, hops: 0, from, isBounce: true } });
}

/** It starts no turn, and does not bring back a session that has been deleted. */
function admitBounce(ctx: StepContext, draft: Draft, message: Message): boolean {
  const [part] = message.parts;
  if (draft.committed.seq === 0 || part?.kind !== "text") return false;
  if (hasSeen(draft.committed, message.id)) return true;
  draft.add({ kind: "commanded", message });
  say(ctx, draft, draft.state.address, { text: part.text, error: "E_UNDELIVERED" });
  return true;
}
