import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Environment } from "../../shared/agent/model-settings.ts";
import type { ResourceVariable } from "../../shared/aws/config.ts";
import { messageOf, WakeloopError } from "../../shared/base/errors.ts";
import type { QueueSettings, Settings } from "../settings.ts";
import type { Cleanup } from "./cleanup.ts";
import type { DataFolder } from "./data-folder.ts";
import { syncFolder } from "./durable.ts";
import { createBucket, createQueue, createTable } from "./provision.ts";
import { Disk } from "./services/disk.ts";
import { embeddedDynamo } from "./services/dynamodb.ts";
import { type Services, serveGateway } from "./services/gateway.ts";
import { lambdaListener } from "./services/lambda.ts";
import { QueueStore } from "./services/queue-store.ts";
import { s3Listener } from "./services/s3.ts";
import { ScheduleStore } from "./services/schedule-store.ts";
import { schedulerListener } from "./services/scheduler.ts";
import { sqsListener } from "./services/sqs.ts";
import { ssmListener } from "./services/ssm.ts";

export interface CloudOptions extends Resources {
  agentName: string;
  folder: DataFolder;
}

/** What one version of an agent needs. */
export interface Resources {
  settings: Settings;
  /** Read only for the region, and for the endpoints that replace embedded services. */
  env: Environment;
  /** Secrets' values, by "kind/NAME". */
  secrets: ReadonlyMap<string, string>;
  /** Those that get a queue. Any other's tools run in the host. */
  workers?: readonly string[];
}

export interface Cloud {
  /** What Lambda would put in a function's environment. */
  env: Environment & Record<Exclude<ResourceVariable, "WAKELOOP_URL">, string>;
  /** The bodies on the work queue that no other host can be working on. */
  abandonedWork: string[];
  schedules: ScheduleStore;
  /** Lets the SDK invoke functions, which exist only once there is a cloud. */
  serveFunctions(invoke: Parameters<typeof lambdaListener>[0]): void;
  /** Provides for another version, and returns its `env`. That of an earlier one goes on working. */
  update(resources: Resources): Promise<Cloud["env"]>;
}

const NAME = "wakeloop";
const ENDPOINTS = ["AWS_ENDPOINT_URL_DYNAMODB", "AWS_ENDPOINT_URL_SQS", "AWS_ENDPOINT_URL_S3"] as const;

/** A table, two queues, a bucket, schedules and a parameter store, for the real SDK clients to talk to. */
export async function startCloud(options: CloudOptions, cleanup: Cleanup): Promise<Cloud> {
  const { agentName, folder, env: outer } = options;
  const disk = new Disk(folder.level);
  cleanup.add(() => disk.end());
  const store = new QueueStore(folder.level, disk);
  const sqs = sqsListener(store);
  const parameters = new Map<string, string>();
  const schedules = new ScheduleStore(folder.level, disk, agentName);
  await schedules.open();
  const services: Services = {
    scheduler: schedulerListener(schedules),
    async sqs(request, response) {
      // Or every message that a full disk refuses would still be kept, in memory.
      if (disk.hasFailed && request.headers["x-amz-target"] === "AmazonSQS.SendMessage") await store.save();
      await sqs(request, response);
    },
    s3: s3Listener(join(folder.path, "objects")),
    ssm: ssmListener(parameters),
  };
  const token = randomUUID();
  const gateway = await serveGateway(services, token);
  cleanup.add(() => gateway.close());

  const env = {
    AWS_REGION: regionOf(outer),
    AWS_ACCESS_KEY_ID: "local",
    AWS_SECRET_ACCESS_KEY: "local",
    AWS_SESSION_TOKEN: token,
    AWS_ENDPOINT_URL: gateway.url,
    AWS_ENDPOINT_URL_DYNAMODB: outer.AWS_ENDPOINT_URL_DYNAMODB,
    AWS_ENDPOINT_URL_SQS: outer.AWS_ENDPOINT_URL_SQS,
    AWS_ENDPOINT_URL_S3: outer.AWS_ENDPOINT_URL_S3,
  };
  const at = <T>(service: "DYNAMODB" | "SQS" | "S3", work: Promise<T>): Promise<T> =>
    work.catch((error: unknown) => {
      const variable = `AWS_ENDPOINT_URL_${service}` as const;
      if (error instanceof WakeloopError || !env[variable]) throw error;
      throw new WakeloopError(
        "E_ENDPOINT",
        `${env[variable]} failed (${messageOf(error)}). Start it, or unset ${variable}.`,
      );
    });

  if (env.AWS_ENDPOINT_URL_DYNAMODB) await at("DYNAMODB", createTable(env, NAME));
  else await startTable(join(folder.path, "table"), services, env, cleanup);
  await at("S3", createBucket(env, NAME));

  let updates = 0;
  async function update({ settings, secrets, workers = [], env: now }: Resources): Promise<Cloud["env"]> {
    const moved = ENDPOINTS.find((name) => (now[name] || "") !== (env[name] || ""));
    if (moved !== undefined)
      throw new WakeloopError("E_RESTART", `${moved} has changed, and storage cannot move while in use. Restart.`);
    const { queues, masksMessages = false } = settings;
    disk.erases ||= masksMessages;
    const queue = (name: string, its: QueueSettings, deadOf = name): ReturnType<typeof createQueue> =>
      at("SQS", createQueue(env, `${NAME}-${agentName}-${name}`, its, `${NAME}-${agentName}-${deadOf}`));
    const [inbox, work] = [await queue("inbox", queues.inbox), await queue("work", queues.work)];
    const workerUrls: Record<string, string> = {};
    for (const worker of workers) workerUrls[worker] = (await queue(`on-${worker}`, queues.work, "work")).url;

    // Each version has its own, so that a request under way cannot take a new key to the old provider.
    const secretsPath = `/wakeloop/${agentName}/local${updates++ === 0 ? "" : `-${updates}`}`;
    for (const [name, value] of secrets) parameters.set(`${secretsPath}/${name}`, value);
    return {
      ...env,
      // The embedded services are in no region, but Bedrock is. Any other stays where its resources were made.
      AWS_REGION: ENDPOINTS.some((name) => env[name]) ? env.AWS_REGION : regionOf(now),
      WAKELOOP_TABLE: NAME,
      WAKELOOP_BUCKET: NAME,
      WAKELOOP_INBOX_URL: inbox.url,
      WAKELOOP_INBOX_DEAD_URL: inbox.deadUrl,
      WAKELOOP_WORK_URL: work.url,
      WAKELOOP_WORK_DEAD_URL: work.deadUrl,
      WAKELOOP_WORKER_URLS: JSON.stringify(workerUrls),
      WAKELOOP_SCHEDULE_GROUP: agentName,
      // Each stand-in has one target, and checks only the form of these.
      WAKELOOP_TOOL_ARN: "tool",
      WAKELOOP_HEARTBEAT_ARN: "local",
      WAKELOOP_SCHEDULE_ROLE_ARN: "arn:aws:iam::000000000000:role/local",
      WAKELOOP_WORK_DEAD_ARN: "arn:aws:sqs:us-east-1:000000000000:local",
      WAKELOOP_SECRETS_PATH: secretsPath,
    };
  }
  return {
    env: await update(options),
    update,
    schedules,
    serveFunctions(invoke) {
      services.lambda = lambdaListener(invoke);
    },
    abandonedWork: [...(store.queues.get(`${NAME}-${agentName}-work`)?.messages.values() ?? [])].map(
      ({ body }) => body,
    ),
  };
}

function regionOf(env: Environment): string {
  return env.AWS_REGION || "us-east-1";
}

async function startTable(path: string, services: Services, env: Environment, cleanup: Cleanup): Promise<void> {
  if (!existsSync(path)) {
    // Killed while it creates a table, dynalite leaves it unusable for good. So the table is made aside, and moved.
    await rm(`${path}.new`, { recursive: true, force: true });
    const first = embeddedDynamo(`${path}.new`);
    services.dynamodb = first.listener;
    await createTable(env, NAME).finally(() => first.close());
    await rename(`${path}.new`, path);
    await syncFolder(dirname(path));
  }
  const dynamo = embeddedDynamo(path);
  services.dynamodb = dynamo.listener;
  cleanup.add(async () => {
    services.dynamodb = undefined;
    await dynamo.close();
  });
}
