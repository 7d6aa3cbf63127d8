import { Duration, RemovalPolicy, Stack } from "aws-cdk-lib";
import { AttributeType, BillingMode, Table } from "aws-cdk-lib/aws-dynamodb";
import { BlockPublicAccess, Bucket, BucketEncryption, type CorsRule, HttpMethods } from "aws-cdk-lib/aws-s3";
import { DeduplicationScope, FifoThroughputLimit, Queue, type QueueProps } from "aws-cdk-lib/aws-sqs";
import { StringParameter } from "aws-cdk-lib/aws-ssm";
import type { Construct } from "constructs";
import { CACHE_TTL_SECONDS_MAX } from "../../shared/agent/tool-context.ts";
import { FIRST_FORMAT } from "../../shared/storage/version.ts";
import { type QueueName, type QueueSettings, TABLE } from "../settings.ts";
import type { Blueprint } from "./blueprint.ts";
import { acknowledge } from "./policies.ts";

// Whatever holds data. Construct ids make logical ids, so renaming one would replace it, and leave its data behind.

/** It outlives its stack, unless the deploy that made it is rolled back. */
const KEEP = RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE;

export function createTable(scope: Construct): Table {
  return new Table(scope, "Table", {
    partitionKey: { name: TABLE.partitionKey, type: AttributeType.STRING },
    sortKey: { name: TABLE.sortKey, type: AttributeType.STRING },
    timeToLiveAttribute: TABLE.timeToLive,
    billingMode: BillingMode.PAY_PER_REQUEST,
    pointInTimeRecoverySpecification: { pointInTimeRecoveryEnabled: true },
    removalPolicy: KEEP,
  });
}

/** An upload that no message has taken by then is deleted. */
const UPLOAD_DAYS = 7;

/** A presigned address is its own permission. No origin can be named, since a browser sends "null" after a redirect. */
const FOR_PAGES: CorsRule = {
  allowedOrigins: ["*"],
  allowedMethods: [HttpMethods.GET, HttpMethods.PUT],
  allowedHeaders: ["*"],
};

export function createBucket(scope: Construct, { settings }: Blueprint): Bucket {
  const bucket = new Bucket(scope, "Bucket", {
    blockPublicAccess: BlockPublicAccess.BLOCK_ALL,
    encryption: BucketEncryption.S3_MANAGED,
    enforceSSL: true,
    lifecycleRules: [
      { prefix: "cache/", expiration: Duration.days(CACHE_TTL_SECONDS_MAX / 86_400 + 1) },
      { prefix: "upload/", expiration: Duration.days(UPLOAD_DAYS) },
    ],
    cors: settings.http?.hasPages ? [FOR_PAGES] : undefined,
    removalPolicy: KEEP,
  });
  // A bucket that outlives its stack must go on refusing plain HTTP.
  bucket.policy?.applyRemovalPolicy(KEEP);
  acknowledge(bucket, "S1", "Access logs need a second bucket that grows for ever, and only four roles use this one.");
  return bucket;
}

/**
 * Names the table and the bucket that this stack made, and outlives the stack with them. A later stack that would make new
 * ones fails, since it cannot make this parameter again. CloudFormation then says little but the id, so the id says what to do.
 */
export function createKeptNote(
  scope: Construct,
  path: string,
  made: { table?: string; bucket?: string },
): StringParameter {
  const env = { WAKELOOP_TABLE: made.table, WAKELOOP_BUCKET: made.bucket };
  const note = new StringParameter(scope, "IfThisExistsDataWasKeptSoPassTableAndBucketOrRunWakeloopDeploy", {
    parameterName: `${path}/kept`,
    description:
      'This agent\'s data. To deploy it again after its stack was deleted, run "wakeloop deploy", or pass this table and bucket to the stack. To start afresh, delete this parameter.',
    stringValue: Stack.of(scope).toJsonString({ format: FIRST_FORMAT, env }),
  });
  note.applyRemovalPolicy(KEEP);
  return note;
}

export interface Queues extends Record<QueueName, { live: Queue; dead: Queue }> {
  workers: ReadonlyMap<string, Queue>;
}

/** Any other FIFO queue takes 300 calls a second in all. Each deduplication id that we send belongs to one group anyway. */
const HIGH_THROUGHPUT_FIFO: QueueProps = {
  fifo: true,
  deduplicationScope: DeduplicationScope.MESSAGE_GROUP,
  fifoThroughputLimit: FifoThroughputLimit.PER_MESSAGE_GROUP_ID,
};

export function createQueues(scope: Construct, { settings, workers }: Blueprint): Queues {
  const common = ({ fifo, retentionSeconds }: QueueSettings): QueueProps => ({
    ...(fifo ? HIGH_THROUGHPUT_FIFO : {}),
    retentionPeriod: Duration.seconds(retentionSeconds),
    enforceSSL: true,
  });
  const feeding = (id: string, queue: QueueSettings, dead: Queue): Queue =>
    new Queue(scope, id, {
      ...common(queue),
      visibilityTimeout: Duration.seconds(queue.visibilitySeconds),
      deadLetterQueue: { queue: dead, maxReceiveCount: queue.maxReceiveCount },
    });
  const pair = (id: string, queue: QueueSettings): Queues[QueueName] => {
    const dead = new Queue(scope, `${id}DeadLetters`, common(queue));
    return { dead, live: feeding(id, queue, dead) };
  };
  const [inbox, work] = [pair("Inbox", settings.queues.inbox), pair("Work", settings.queues.work)];
  return {
    inbox,
    work,
    workers: new Map(workers.map((name) => [name, feeding(`Worker-${name}`, settings.queues.work, work.dead)])),
  };
}
