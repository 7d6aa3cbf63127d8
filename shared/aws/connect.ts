import { randomBytes } from "node:crypto";
import type { Environment } from "../model/settings.ts";
import type { Ports } from "../ports.ts";
import { systemClock } from "../time/clock.ts";
import { s3Blobs } from "./blobs.ts";
import { type ClientConfig, setting } from "./config.ts";
import { SqsQueue, sqsClient } from "./queue.ts";
import { eventBridgeScheduler } from "./scheduler.ts";
import { parameterStore } from "./secrets.ts";
import { dynamoTable } from "./table.ts";

/** What a function is started with. A handler cannot tell from it whether it runs on Lambda or on a laptop. */
export interface Runtime {
  env: Environment;
  warn(text: string): void;
  /** Who signs requests to Bedrock, where that is not who reaches the storage. */
  modelCredentials?: () => Promise<ClientConfig["credentials"]>;
}

export interface AwsPorts extends Ports {
  inbox: SqsQueue;
  work: SqsQueue;
}

export function connect({ env, warn }: Runtime): AwsPorts {
  const sqs = sqsClient(env);
  return {
    table: dynamoTable(env),
    blobs: s3Blobs(env),
    inbox: new SqsQueue(sqs, setting(env, "WAKELOOP_INBOX_URL")),
    work: new SqsQueue(sqs, setting(env, "WAKELOOP_WORK_URL")),
    scheduler: eventBridgeScheduler(env),
    secrets: parameterStore(env, systemClock),
    clock: systemClock,
    randomId: () => randomBytes(12).toString("hex"),
    warn,
  };
}
