import { resultRoom } from "../prompt/ask.ts";
import { readResult } from "../prompt/notes.ts";
import type { Address, Message, Origin } from "../session/input.ts";
import type { Reply } from "../session/record.ts";
import { callsIn } from "../session/state.ts";
import type { StepContext } from "./context.ts";
import type { Draft } from "./draft.ts";
import type { Notice } from "./notices.ts";

/**
 * The waiting messages that may join the turn: the leading ones from its own sender and for its own address.
 * Anyone else gets a turn of their own, so that no call runs in another person's name.
 */
export function joinable(draft: Draft): readonly Message[] {
  const { waiting } = draft.state;
  const other = waiting.findIndex((message) => !isSameOrigin(message, draft.turn.origin));
  return other === -1 ? waiting : waiting.slice(0, other);
}

function isSameOrigin(a: Origin, b: Origin): boolean {
  return (
    a.sender.id === b.sender.id &&
    a.hops === b.hops &&
    a.replyTo?.channel === b.replyTo?.channel &&
    a.replyTo?.target === b.replyTo?.target
  );
}

export function join(draft: Draft, messages: readonly Message[]): void {
  if (messages.length > 0) draft.add({ kind: "joined", messageIds: messages.map(({ id }) => id) });
}

export function say(ctx: StepContext, draft: Draft, to: Address | null, notice: Omit<Reply, "id" | "to">): void {
  draft.add({ kind: "said", reply: { id: `reply_${ctx.ports.randomId()}`, to, ...notice } });
}

/** Ends the turn without the model's answer. The person is told now, and the model in its next prompt. */
export function endTurn(ctx: StepContext, draft: Draft, notice: Notice, cause = "the turn failed"): void {
  abandonReading(ctx, draft, cause);
  if (notice.error !== undefined) ctx.ports.warn(`The turn ${draft.turn.id} ended with ${notice.text}`);
  say(ctx, draft, draft.turn.origin.replyTo, notice);
  draft.add({ kind: "turn-ended", remark: `[This turn ended without an answer. ${notice.text}]` });
}

export function abandonReading({ agent }: StepContext, draft: Draft, cause: string): void {
  for (const call of callsIn(draft.state, "reading")) {
    draft.add({ kind: "settled", callId: call.id, result: readResult(call, resultRoom(agent, draft.state), cause) });
  }
}
