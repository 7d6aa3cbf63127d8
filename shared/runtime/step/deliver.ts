import type { Destination, SendResult } from "../../agent/courier.ts";
import { messageOf } from "../../base/errors.ts";
import { backoffMs } from "../../base/time/timers.ts";
import type { Event, Reply } from "../../engine/record.ts";
import type { UnsentReply } from "../../engine/state.ts";
import { sendInput } from "../../storage/queue/send.ts";
import { recordRun } from "../../storage/runs.ts";
import { type ChannelClient, clientFor, destinationOf } from "./channel-client.ts";
import type { StepDeps } from "./deps.ts";
import { clearPreview } from "./live.ts";
import { bounce } from "./posts.ts";
import type { Transaction } from "./transaction.ts";
import { report } from "./turn.ts";

const SEND_MS = 15_000;
/** With the backoff, about an hour. */
const FAILURES_MAX = 64;

/** Sends the replies that are due, in order, and commits a receipt for each part before the next goes out. */
export async function deliver(deps: StepDeps, tx: Transaction): Promise<void> {
  await sendPosts(deps, tx);
  const isPreviewOver = tx.state.unsent.length > 0 || tx.state.turn === undefined;
  for (let [reply] = tx.state.unsent; reply !== undefined; [reply] = tx.state.unsent) {
    const nowMs = deps.ports.clock.now();
    if (reply.retryAtMs > nowMs || nowMs + 2 * SEND_MS > deps.deadlineMs) break;
    const receipt = await sendNextPart(deps, tx, reply);
    const isGivenUp = receipt.kind === "send-failed" && receipt.retryAtMs === undefined;
    if (isGivenUp) tx.alert("E_UNDELIVERED", { cause: receipt.reason });
    tx.add(receipt);
    for (const caller of (isGivenUp && reply.callers) || []) bounce(deps, tx, reply.id, caller);
    if (reply.run !== undefined && tx.state.unsent[0]?.id !== reply.id) {
      report(
        tx,
        reply.run,
        receipt.kind === "send-failed" ? { delivery: "failed", problem: receipt.reason } : { delivery: "sent" },
      );
    }
    await tx.commit();
  }
  await sendPosts(deps, tx);
  if (isPreviewOver && tx.state.unsent.length === 0) await clearPreview(deps, tx);
  await recordRuns(deps, tx);
}

async function recordRuns({ agent, ports }: StepDeps, tx: Transaction): Promise<void> {
  if (tx.state.reports.length === 0) return;
  for (const each of tx.state.reports) await recordRun(ports, agent.name, each);
  tx.add({ kind: "runs-recorded" });
  await tx.commit();
}

/** Messages for other sessions. Each admits its own once, so a crash before the receipt does no harm. */
async function sendPosts({ agent, ports }: StepDeps, tx: Transaction): Promise<void> {
  if (tx.state.posts.length === 0) return;
  for (const { session, post } of tx.state.posts) await sendInput(ports, { agent: agent.name, session }, post);
  tx.add({ kind: "posts-sent" });
  await tx.commit();
}

async function sendNextPart(deps: StepDeps, tx: Transaction, reply: UnsentReply): Promise<Event> {
  const { clock, warn } = deps.ports;
  const client = clientFor(deps, reply.to.channel);
  const result = client
    ? await sendPart(client, destinationOf(tx.state, reply.to), reply, reply.partsSent)
    : { kind: "refused" as const, reason: `The agent no longer has a ${reply.to.channel} channel.` };
  if (result.kind === "sent") return { kind: "sent", replyId: reply.id, last: result.isLast };

  const failed = { kind: "send-failed", replyId: reply.id, reason: result.reason } as const;
  if (result.kind === "retry" && reply.failures + 1 < FAILURES_MAX) {
    return { ...failed, retryAtMs: clock.now() + Math.max(backoffMs(reply.failures + 1), result.afterMs || 0) };
  }
  warn(`The reply ${reply.id} to ${tx.ref.session} could not be delivered.`, { quoted: result.reason });
  return failed;
}

/** Sends one part of a reply, and again as plain text if its markup is refused. It does not throw. */
export async function sendPart(
  { courier, call, clean }: ChannelClient,
  to: Destination,
  { id, text, buttons = [] }: Pick<Reply, "id" | "text" | "buttons">,
  index: number,
): Promise<{ kind: "sent"; isLast: boolean } | Exclude<SendResult, { kind: "sent" }>> {
  try {
    const parts = courier.split?.(text) ?? [{ markup: text, plain: text }];
    const [part, isLast] = [parts[index], index >= parts.length - 1];
    if (part === undefined) return { kind: "sent", isLast };

    const send = (isPlain: boolean): Promise<SendResult> => {
      const outgoing = {
        to,
        text: isPlain ? part.plain : part.markup,
        isPlain,
        buttons: isLast ? buttons : [],
        idempotencyKey: `${id}_${index}`,
      };
      return call(SEND_MS, (ctx) => courier.send(outgoing, ctx));
    };
    const first = await send(false);
    const result = first.kind === "bad-markup" ? await send(true) : first;
    return result.kind === "sent" ? { kind: "sent", isLast } : { ...result, reason: clean(result.reason) };
  } catch (error) {
    return { kind: "retry", reason: messageOf(error) };
  }
}
