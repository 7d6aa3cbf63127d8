import { createHash } from "node:crypto";
import { json } from "node:stream/consumers";
import type {
  ChangeMessageVisibilityRequest,
  CreateQueueRequest,
  Message,
  ReceiveMessageRequest,
  ReceiveMessageResult,
  SendMessageRequest,
} from "@aws-sdk/client-sqs";
import type { Receipt } from "../../memory/cloud.ts";
import { isWholeUpTo, type MemoryQueue, QueueRefusal } from "../../memory/queue.ts";
import { type Listener, sendJson } from "../loopback.ts";
import type { QueueStore } from "./queue-store.ts";

type Request = Partial<
  ChangeMessageVisibilityRequest & CreateQueueRequest & ReceiveMessageRequest & SendMessageRequest
>;

interface Caller {
  origin: string;
  traceHeader: string | undefined;
  gone: AbortSignal;
}

export const AWS_JSON = "application/x-amz-json-1.0";
const ACCOUNT = "000000000000";
const WAIT_SECONDS_MAX = 20;
const ATTRIBUTE_RANGES = { VisibilityTimeout: [0, 43_200], MessageRetentionPeriod: [60, 1_209_600] } as const;

/** The SQS calls that Wakeloop and its host make. Nothing is acknowledged before it is on disk. */
export function sqsListener(store: QueueStore): Listener {
  return async (request, response) => {
    const gone = new AbortController();
    response.on("close", () => response.writableEnded || gone.abort());
    const { host, "x-amz-target": target, "x-amzn-trace-id": trace } = request.headers;
    const caller = { origin: `http://${host}`, traceHeader: trace?.toString(), gone: gone.signal };
    try {
      const result = await act(
        store,
        String(target).replace("AmazonSQS.", ""),
        (await json(request)) as Request,
        caller,
      );
      await store.save();
      sendJson(response, 200, result ?? {}, AWS_JSON);
    } catch (error) {
      if (!(error instanceof QueueRefusal)) throw error;
      sendJson(response, 400, { __type: `com.amazonaws.sqs#${error.type}`, message: error.message }, AWS_JSON);
    }
  };
}

async function act(store: QueueStore, action: string, request: Request, caller: Caller): Promise<unknown> {
  if (action === "CreateQueue") {
    const { QueueName = "" } = request;
    if (!/^[\w-]+(\.fifo)?$/.test(QueueName) || QueueName.length > 80) {
      throw new QueueRefusal("InvalidParameterValue", "The queue's name is invalid.");
    }
    await store.open(QueueName);
    return { QueueUrl: `${caller.origin}/${ACCOUNT}/${QueueName}` };
  }
  const name = request.QueueUrl?.split("/").at(-1);
  const queue = named(store, name);
  switch (action) {
    case "GetQueueAttributes": {
      const counted = { ApproximateNumberOfMessages: String(queue.messages.size) };
      return { Attributes: { QueueArn: `arn:aws:sqs:us-east-1:${ACCOUNT}:${name}`, ...counted } };
    }
    case "SetQueueAttributes":
      return configure(store, queue, request.Attributes);
    case "SendMessage": {
      const { MessageBody = "", MessageGroupId: groupId, MessageDeduplicationId: deduplicationId } = request;
      const options = { groupId, deduplicationId, delaySeconds: request.DelaySeconds, traceHeader: caller.traceHeader };
      const MessageId = store.nextId();
      queue.send(MessageId, MessageBody, options, Date.now());
      return { MessageId, MD5OfMessageBody: md5(MessageBody) };
    }
    case "ReceiveMessage":
      return receive(store, queue, request, caller.gone);
    case "ChangeMessageVisibility":
      return queue.hide(request.ReceiptHandle ?? "", request.VisibilityTimeout ?? -1, Date.now());
    case "DeleteMessage":
      return queue.delete(request.ReceiptHandle ?? "", Date.now());
    default:
      throw new QueueRefusal("UnsupportedOperation", `The local SQS has no ${action}.`);
  }
}

function named(store: QueueStore, name = ""): MemoryQueue {
  const queue = store.queues.get(name);
  if (queue === undefined) throw new QueueRefusal("QueueDoesNotExist", `There is no queue named ${name}.`);
  return queue;
}

function configure(store: QueueStore, queue: MemoryQueue, attributes: Request["Attributes"] = {}): void {
  for (const [name, [least, most]] of Object.entries(ATTRIBUTE_RANGES)) {
    const value = attributes[name as keyof typeof ATTRIBUTE_RANGES];
    if (value !== undefined && !isWholeUpTo(Number(value) - least, most - least))
      throw new QueueRefusal("InvalidAttributeValue", `${name} must be ${least} to ${most}.`);
  }
  if (attributes.VisibilityTimeout !== undefined) queue.visibilitySeconds = Number(attributes.VisibilityTimeout);
  if (attributes.RedrivePolicy === undefined) return;
  const policy = JSON.parse(attributes.RedrivePolicy) as { deadLetterTargetArn: string; maxReceiveCount: number };
  const to = named(store, policy.deadLetterTargetArn.split(":").at(-1));
  if (to.fifo !== queue.fifo || !isWholeUpTo(Number(policy.maxReceiveCount) - 1, 999))
    throw new QueueRefusal(
      "InvalidParameterValue",
      "RedrivePolicy needs a queue of the same type, and a maxReceiveCount of 1 to 1000.",
    );
  queue.redrive = { to, maxReceiveCount: Number(policy.maxReceiveCount) };
}

async function receive(
  store: QueueStore,
  queue: MemoryQueue,
  request: Request,
  gone: AbortSignal,
): Promise<ReceiveMessageResult> {
  const { MaxNumberOfMessages: max = 1, VisibilityTimeout: hideSeconds = queue.visibilitySeconds } = request;
  const { WaitTimeSeconds = 0, MessageSystemAttributeNames: wanted = [] } = request;
  if (!isWholeUpTo(WaitTimeSeconds, WAIT_SECONDS_MAX))
    throw new QueueRefusal("InvalidParameterValue", `WaitTimeSeconds must be 0 to ${WAIT_SECONDS_MAX}.`);
  const untilMs = Date.now() + WaitTimeSeconds * 1000;
  while (!gone.aborted) {
    const messages =
      max === 1
        ? [queue.receive(Date.now(), hideSeconds) ?? []].flat()
        : queue.receiveBatch(Date.now(), max, hideSeconds);
    if (messages.length > 0) return { Messages: messages.map((message) => toMessage(message, wanted)) };
    if (Date.now() >= untilMs) break;
    await store.changed(Math.min(untilMs, queue.nextVisibleAtMs()), gone);
  }
  return {};
}

function toMessage(message: Receipt, wanted: readonly string[]): Message {
  const { id, receipt, body, receiveCount, sentAtMs, groupId, traceHeader } = message;
  const all = {
    ApproximateReceiveCount: String(receiveCount),
    SentTimestamp: String(sentAtMs),
    MessageGroupId: groupId,
    AWSTraceHeader: traceHeader,
  };
  const Attributes = Object.fromEntries(
    Object.entries(all).filter(([name]) => wanted.includes("All") || wanted.includes(name)),
  );
  return { MessageId: id, ReceiptHandle: receipt, Body: body, MD5OfBody: md5(body), Attributes };
}

function md5(text: string): string {
  return createHash("md5").update(text).digest("hex");
}
