import type { Context, SQSBatchResponse, SQSEvent } from "aws-lambda";
import type { Delivery } from "../base/ports.ts";
import type { Verdict } from "../storage/queue/consume.ts";
import type { SqsQueue } from "./queue.ts";

export type QueueHandler = (
  event: SQSEvent,
  context: Pick<Context, "getRemainingTimeInMillis">,
) => Promise<SQSBatchResponse>;

/** What `step` invokes `tool` with, and what it gets back. */
export interface DirectEvent {
  body: string;
}

/** A Lambda handler for a queue. After one message stays, so do those behind it, which keeps a FIFO group in order. */
export function queueHandler(queue: SqsQueue, handle: (delivery: Delivery) => Promise<Verdict>): QueueHandler {
  return async ({ Records }, context) => {
    for (const [index, record] of Records.entries()) {
      const verdict = await handle({
        body: record.body,
        receiveCount: Number(record.attributes.ApproximateReceiveCount),
        deadlineMs: Date.now() + context.getRemainingTimeInMillis(),
        hideFor: (seconds) => queue.hide(record.receiptHandle, seconds),
      });
      if (verdict === "again") {
        return { batchItemFailures: Records.slice(index).map(({ messageId }) => ({ itemIdentifier: messageId })) };
      }
    }
    return { batchItemFailures: [] };
  };
}
