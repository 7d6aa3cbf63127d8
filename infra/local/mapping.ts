import { DeleteMessageCommand, type Message, ReceiveMessageCommand } from "@aws-sdk/client-sqs";
import type { SQSBatchResponse, SQSEvent, SQSRecord } from "aws-lambda";
import type { Runtime } from "../../shared/aws/connect.ts";
import { sqsClient } from "../../shared/aws/queue.ts";
import { messageOf } from "../../shared/base/errors.ts";
import { systemClock } from "../../shared/base/time/clock.ts";
import type { QueueSettings } from "../settings.ts";
import type { Invoke } from "./lambda.ts";

export interface Mapping {
  /** When its latest invocation ended, or now while one is running. */
  lastBusyAtMs(): number;
  /** Takes no more messages, and resolves when the invocations that are running have ended. */
  stop(): Promise<void>;
}

const CONCURRENCY = 32;
const POLL_SECONDS = 20;
/** moto overlooks a FIFO group that is freed during a long poll, so each step would wait for that poll to end. */
const OUTSIDE_POLL_SECONDS = 1;

/** Polls a queue and invokes a function, as an event source mapping that reports batch item failures does. */
export function startMapping(
  { env, warn = console.warn }: Runtime,
  QueueUrl: string,
  settings: QueueSettings,
  invoke: Invoke<SQSEvent, SQSBatchResponse>,
): Mapping {
  const client = sqsClient(env, (POLL_SECONDS + 10) * 1000);
  const stopping = new AbortController();
  const running = new Set<Promise<void>>();
  let [lastProblem, endedAtMs] = ["", Date.now()];

  async function handle(message: Message): Promise<void> {
    try {
      const { batchItemFailures } = await invoke({ Records: [toRecord(message)] }, message.Attributes?.AWSTraceHeader);
      if (batchItemFailures.length > 0) return;
      await client.send(new DeleteMessageCommand({ QueueUrl, ReceiptHandle: message.ReceiptHandle }));
    } catch (error) {
      warn(`The ${settings.consumer} function failed, and its message stays queued. ${messageOf(error)}`);
    }
  }

  async function poll(): Promise<void> {
    const receive = new ReceiveMessageCommand({
      QueueUrl,
      MaxNumberOfMessages: settings.batchSize,
      WaitTimeSeconds: env.AWS_ENDPOINT_URL_SQS ? OUTSIDE_POLL_SECONDS : POLL_SECONDS,
      MessageSystemAttributeNames: ["All"],
    });
    const { Messages = [] } = await client.send(receive, { abortSignal: stopping.signal });
    lastProblem = "";
    for (const message of Messages) {
      const invocation = handle(message).finally(() => {
        running.delete(invocation);
        endedAtMs = Date.now();
      });
      running.add(invocation);
    }
    if (running.size >= CONCURRENCY) await Promise.race(running);
  }

  const polling = (async () => {
    while (!stopping.signal.aborted) {
      await poll().catch((error: unknown) => {
        const problem = `${QueueUrl} could not be read, and will be tried again. ${messageOf(error)}`;
        if (!stopping.signal.aborted && problem !== lastProblem) warn(problem);
        lastProblem = problem;
        return systemClock.sleep(1000, stopping.signal);
      });
    }
  })();

  return {
    lastBusyAtMs: () => (running.size > 0 ? Date.now() : endedAtMs),
    async stop() {
      stopping.abort();
      await polling;
      await Promise.all(running);
      client.destroy();
    },
  };
}

function toRecord({ MessageId = "", ReceiptHandle = "", Body = "", MD5OfBody = "", Attributes }: Message): SQSRecord {
  const unknown = {
    ApproximateReceiveCount: "1",
    SentTimestamp: "",
    SenderId: "",
    ApproximateFirstReceiveTimestamp: "",
  };
  return {
    messageId: MessageId,
    receiptHandle: ReceiptHandle,
    body: Body,
    md5OfBody: MD5OfBody,
    attributes: { ...unknown, ...Attributes },
    messageAttributes: {},
    eventSource: "aws:sqs",
    eventSourceARN: "",
    awsRegion: "us-east-1",
  };
}
