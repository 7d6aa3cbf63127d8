import { revealAll } from "../agent/secret.ts";
import type { SendResult } from "../channels/channel.ts";
import { messageOf } from "../errors.ts";
import { sendInput } from "../queue/messages.ts";
import type { Event } from "../session/record.ts";
import type { UnsentReply } from "../session/state.ts";
import { backoffMs, withDeadline } from "../time/timers.ts";
import type { StepContext } from "./context.ts";
import type { Draft } from "./draft.ts";

const SEND_MS = 15_000;
/** With the backoff, about an hour. */
const FAILURES_MAX = 64;

/** Sends the replies that are due, in order, and commits a receipt for each part before the next goes out. */
export async function deliver(ctx: StepContext, draft: Draft): Promise<void> {
  await sendPosts(ctx, draft);
  for (;;) {
    const [reply] = draft.state.unsent;
    const nowMs = ctx.ports.clock.now();
    if (reply === undefined || reply.retryAtMs > nowMs || nowMs + SEND_MS > ctx.deadlineMs) return;
    draft.add(await sendNextPart(ctx, reply));
    await draft.commit();
  }
}

/** Messages for other sessions. Each admits its own once, so a crash before the receipt does no harm. */
async function sendPosts({ agent, ports }: StepContext, draft: Draft): Promise<void> {
  if (draft.state.posts.length === 0) return;
  for (const { session, post } of draft.state.posts) await sendInput(ports, { agent: agent.name, session }, post);
  draft.add({ kind: "posts-sent" });
  await draft.commit();
}

async function sendNextPart(ctx: StepContext, reply: UnsentReply): Promise<Event> {
  const { clock, secrets, warn } = ctx.ports;
  const channel = ctx.agent.channels.find(({ name }) => name === reply.to.channel);
  let result: SendResult = { kind: "refused", reason: `The agent no longer has a ${reply.to.channel} channel.` };
  if (channel?.courier !== undefined) {
    const { courier } = channel;
    try {
      const parts = courier.split(reply.text);
      const text = parts[reply.partsSent];
      if (text === undefined) return { kind: "sent", replyId: reply.id, last: true };
      const part = {
        target: reply.to.target,
        text,
        idempotencyKey: `${reply.id}_${reply.partsSent}`,
        secrets: await revealAll(secrets, "channel", channel.secrets),
      };
      result = await withDeadline(clock, clock.now() + SEND_MS, (signal) => courier.send({ ...part, signal }));
      if (result.kind === "sent")
        return { kind: "sent", replyId: reply.id, last: reply.partsSent === parts.length - 1 };
    } catch (error) {
      result = { kind: "retry", reason: messageOf(error) };
    }
  }
  const failed = { kind: "send-failed", replyId: reply.id, reason: result.reason } as const;
  if (result.kind === "retry" && reply.failures + 1 < FAILURES_MAX) {
    return { ...failed, retryAtMs: clock.now() + Math.max(backoffMs(reply.failures + 1), result.afterMs ?? 0) };
  }
  warn(`The reply ${reply.id} could not be delivered. ${result.reason}`);
  return failed;
}
