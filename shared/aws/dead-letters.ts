import { DeleteMessageCommand, ReceiveMessageCommand } from "@aws-sdk/client-sqs";
import type { Environment } from "../agent/model-settings.ts";
import type { DeadLetters } from "../base/ports.ts";
import { setting } from "./config.ts";
import { SqsQueue, sqsClient } from "./queue.ts";

const HIDE_SECONDS = 60;

export function deadLetters(env: Environment): Record<"inbox" | "work", DeadLetters> {
  const client = sqsClient(env);
  const at = (QueueUrl: string): DeadLetters => ({
    send: (body, options) => new SqsQueue(client, QueueUrl).send(body, options),
    async receive() {
      const { Messages = [] } = await client.send(
        new ReceiveMessageCommand({
          QueueUrl,
          MaxNumberOfMessages: 10,
          VisibilityTimeout: HIDE_SECONDS,
          // A poll that does not wait asks only some of the queue's servers, and may find nothing where there is something.
          WaitTimeSeconds: 1,
          MessageSystemAttributeNames: ["MessageGroupId"],
        }),
      );
      return Messages.map(({ Body = "", Attributes, ReceiptHandle }) => ({
        body: Body,
        groupId: Attributes?.MessageGroupId,
        remove: async () => void (await client.send(new DeleteMessageCommand({ QueueUrl, ReceiptHandle }))),
      }));
    },
  });
  return { inbox: at(setting(env, "WAKELOOP_INBOX_DEAD_URL")), work: at(setting(env, "WAKELOOP_WORK_DEAD_URL")) };
}
