import { setTimeout } from "node:timers/promises";
import { CreateTableCommand, DescribeTableCommand, DynamoDBClient } from "@aws-sdk/client-dynamodb";
import { CreateBucketCommand, S3Client } from "@aws-sdk/client-s3";
import { CreateQueueCommand, GetQueueAttributesCommand, SetQueueAttributesCommand } from "@aws-sdk/client-sqs";
import type { Environment } from "../../shared/agent/model-settings.ts";
import { clientConfig, unless } from "../../shared/aws/config.ts";
import { sqsClient } from "../../shared/aws/queue.ts";
import { type QueueSettings, TABLE } from "../settings.ts";

// What the CDK stack creates on AWS, created through the SDK. Each is safe to repeat.

const ACTIVE_POLLS_MAX = 100;

export async function createTable(env: Environment, TableName: string): Promise<void> {
  const client = new DynamoDBClient(clientConfig(env, "DYNAMODB"));
  const keys = [TABLE.partitionKey, TABLE.sortKey];
  await client
    .send(
      new CreateTableCommand({
        TableName,
        BillingMode: "PAY_PER_REQUEST",
        AttributeDefinitions: keys.map((AttributeName) => ({ AttributeName, AttributeType: "S" })),
        KeySchema: keys.map((AttributeName, index) => ({ AttributeName, KeyType: index === 0 ? "HASH" : "RANGE" })),
      }),
    )
    .catch(unless("ResourceInUseException"));
  for (let polls = 0; polls < ACTIVE_POLLS_MAX; polls++) {
    const { Table } = await client.send(new DescribeTableCommand({ TableName }));
    if (Table?.TableStatus === "ACTIVE") return client.destroy();
    await setTimeout(polls * 5);
  }
  throw new Error(`the table ${TableName} did not become active`);
}

export async function createBucket(env: Environment, Bucket: string): Promise<void> {
  const client = new S3Client({ ...clientConfig(env, "S3"), region: "us-east-1", forcePathStyle: true });
  await client.send(new CreateBucketCommand({ Bucket })).catch(unless("BucketAlreadyOwnedByYou"));
  client.destroy();
}

/** Creates a queue and a dead-letter queue, which is its own or else that of `deadOf`. */
export async function createQueue(
  env: Environment,
  name: string,
  settings: QueueSettings,
  deadOf = name,
): Promise<{ url: string; deadUrl: string }> {
  const client = sqsClient(env);
  const create = async (base: string): Promise<string> => {
    const kind = settings.fifo ? { QueueName: `${base}.fifo`, Attributes: { FifoQueue: "true" } } : { QueueName: base };
    return (await client.send(new CreateQueueCommand(kind))).QueueUrl ?? "";
  };
  const [QueueUrl, deadUrl] = [await create(name), await create(`${deadOf}-dead`)];
  const dead = await client.send(new GetQueueAttributesCommand({ QueueUrl: deadUrl, AttributeNames: ["QueueArn"] }));
  const Attributes = {
    VisibilityTimeout: String(settings.visibilitySeconds),
    MessageRetentionPeriod: String(settings.retentionSeconds),
    RedrivePolicy: JSON.stringify({
      deadLetterTargetArn: dead.Attributes?.QueueArn,
      maxReceiveCount: settings.maxReceiveCount,
    }),
  };
  await client.send(new SetQueueAttributesCommand({ QueueUrl, Attributes }));
  client.destroy();
  return { url: QueueUrl, deadUrl };
}
