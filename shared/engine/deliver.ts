import type { Destination } from "../agent/courier.ts";
import { backoffMs } from "../base/time/timers.ts";
import type { PartResult } from "./effects.ts";
import type { Address } from "./input.ts";
import { NOTICES } from "./notices.ts";
import type { Caller } from "./record.ts";
import { digestOf } from "./seen.ts";
import type { SessionState, UnsentReply } from "./state.ts";
import { textMessage } from "./text-message.ts";
import type { Deciding, Transaction } from "./transaction.ts";
import { report } from "./turn.ts";

/** How long a platform has for one send. A part may take two, if its markup is refused. */
export const SEND_MS = 15_000;
export const UPLOAD_MS = 60_000;
/** With the backoff, about an hour. */
const FAILURES_MAX = 64;

/** Sends the replies that are due, in order, and commits a receipt for each part before the next goes out. */
export function* deliver(tx: Transaction): Deciding {
  yield* sendPosts(tx);
  const isPreviewOver = tx.state.unsent.length > 0 || tx.state.turn === undefined;
  for (let [reply] = tx.state.unsent; reply !== undefined; [reply] = tx.state.unsent) {
    const longestMs = 2 * SEND_MS + (reply.files ? UPLOAD_MS : 0);
    if (reply.retryAtMs > tx.nowMs || tx.nowMs + longestMs > tx.facts.deadlineMs) break;
    addReceipt(tx, reply, yield* tx.perform({ kind: "sendReply", reply, to: destinationOf(tx.state, reply.to) }));
    yield* tx.commit();
  }
  yield* sendPosts(tx);
  const { unsent, address: to } = tx.state;
  if (isPreviewOver && unsent.length === 0 && to !== null) yield* tx.perform({ kind: "clearPreview", to });
  yield* recordRuns(tx);
}

function addReceipt(tx: Transaction, reply: UnsentReply, result: PartResult): void {
  const { id: replyId, run, failures, callers = [] } = reply;
  if (result.kind === "sent") {
    tx.add({ kind: "sent", replyId, last: result.isLast });
    if (run !== undefined && result.isLast) report(tx, run, { delivery: "sent" });
  } else if (result.kind === "retry" && failures + 1 < FAILURES_MAX) {
    const retryAtMs = tx.nowMs + Math.max(backoffMs(failures + 1), result.afterMs || 0);
    tx.add({ kind: "send-failed", replyId, reason: result.reason, retryAtMs });
  } else {
    tx.warn(`The reply ${replyId} to ${tx.facts.session} could not be delivered.`, { quoted: result.reason });
    tx.alert({ code: "E_UNDELIVERED", cause: result.reason });
    tx.add({ kind: "send-failed", replyId, reason: result.reason });
    for (const caller of callers) bounce(tx, replyId, caller);
    if (run !== undefined) report(tx, run, { delivery: "failed", problem: result.reason });
  }
}

/** Messages for other sessions. Each admits its own once, so a crash before the receipt does no harm. */
function* sendPosts(tx: Transaction): Deciding {
  if (tx.state.posts.length === 0) return;
  for (const { session, post } of tx.state.posts) yield* tx.perform({ kind: "sendMessage", session, post });
  tx.add({ kind: "posts-sent" });
  yield* tx.commit();
}

function* recordRuns(tx: Transaction): Deciding {
  if (tx.state.reports.length === 0) return;
  for (const each of tx.state.reports) yield* tx.perform({ kind: "recordRun", report: each });
  tx.add({ kind: "runs-recorded" });
  yield* tx.commit();
}

/** Tells the session whose tool wrote here that nothing arrived. `id` is that of the message or of its reply. */
export function bounce(tx: Transaction, id: string, { session, sender }: Caller): void {
  const from = tx.facts.session;
  if (session === from) return;
  const message = textMessage(`${id}_bounce`, NOTICES.bounced(from).text, tx.nowMs);
  tx.add({ kind: "posted", session, post: { ...message, sender, replyTo: null, hops: 0, from, isBounce: true } });
}

export function destinationOf({ sentTo }: SessionState, { target, detail }: Address): Destination {
  return { target, detail, isFirst: !sentTo.includes(digestOf(target)) };
}
