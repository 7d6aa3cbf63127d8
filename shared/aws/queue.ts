import { ChangeMessageVisibilityCommand, SendMessageCommand, SQSClient } from "@aws-sdk/client-sqs";
import type { Environment } from "../agent/model-settings.ts";
import type { Queue, SendOptions } from "../base/ports.ts";
import { clientConfig } from "./config.ts";

export function sqsClient(env: Environment, silenceMs?: number): SQSClient {
  return new SQSClient({ ...clientConfig(env, "SQS", silenceMs), cacheMiddleware: true, useQueueUrlAsEndpoint: false });
}

export class SqsQueue implements Queue {
  readonly #client: SQSClient;
  readonly #url: string;

  constructor(client: SQSClient, url: string) {
    this.#client = client;
    this.#url = url;
  }

  async send(body: string, options: SendOptions): Promise<void> {
    await this.#client.send(
      new SendMessageCommand({
        QueueUrl: this.#url,
        MessageBody: body,
        MessageGroupId: options.groupId,
        MessageDeduplicationId: options.deduplicationId,
        DelaySeconds: options.delaySeconds,
      }),
    );
  }

  async hide(receiptHandle: string, seconds: number): Promise<void> {
    await this.#client.send(
      new ChangeMessageVisibilityCommand({
        QueueUrl: this.#url,
        ReceiptHandle: receiptHandle,
        VisibilityTimeout: seconds,
      }),
    );
  }
}
