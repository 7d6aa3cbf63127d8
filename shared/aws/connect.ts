import { randomUUID } from "node:crypto";
import { isTraced } from "../agent/telemetry.ts";
import { lazy } from "../base/async.ts";
import { plainLogger } from "../base/logger.ts";
import type { Ports, Secrets } from "../base/ports.ts";
import { systemClock } from "../base/time/clock.ts";
import { type AwsEnvironment, type Credentials, setting } from "./config.ts";
import { jsonLogger } from "./logger.ts";
import { SqsQueue, sqsClient } from "./queue.ts";
import { dynamoTable } from "./table.ts";

/** What a function is started with. A handler cannot tell from it whether it runs on Lambda or on a laptop. */
export interface Runtime {
  env: AwsEnvironment;
  /** A terminal, which gets only failures, as plain text, unless `WAKELOOP_LOG` is set. Without one, JSON goes to standard output. */
  warn?(text: string): void;
  /** Who signs requests to Bedrock, where that is not who reaches the storage. */
  modelCredentials?: () => Promise<Credentials>;
  /** For a host whose bucket nobody else can reach. */
  presign?: Ports["presign"];
  /** For a worker: its name, and its secrets, which stay on its own machine. */
  worker?: { name: string; secrets: Secrets };
}

export interface AwsPorts extends Ports {
  inbox: SqsQueue;
  work: SqsQueue;
  workers: ReadonlyMap<string, SqsQueue>;
}

export function connect({ env, warn, worker, presign }: Runtime): AwsPorts {
  const sqs = sqsClient(env);
  // Most invocations need none of these clients. The import is of our module, since a bundler would keep all of the SDK's.
  const blobs = lazy(async () => (await import("./blobs.ts")).s3Blobs(env));
  const presigner = lazy(async () => presign ?? (await import("./presign.ts")).s3Presigner(env));
  const scheduler = lazy(async () => (await import("./scheduler.ts")).eventBridgeScheduler(env));
  const secrets = lazy(async () => (await import("./secrets.ts")).parameterStore(env, systemClock));
  return {
    table: dynamoTable(env),
    blobs: {
      put: async (key, body) => (await blobs()).put(key, body),
      get: async (key) => (await blobs()).get(key),
      delete: async (key) => (await blobs()).delete(key),
      async *list(prefix) {
        yield* (await blobs()).list(prefix);
      },
    },
    presign: async (request) => (await presigner())(request),
    inbox: new SqsQueue(sqs, setting(env, "WAKELOOP_INBOX_URL")),
    work: new SqsQueue(sqs, setting(env, "WAKELOOP_WORK_URL")),
    scheduler: {
      create: async (schedule) => (await scheduler()).create(schedule),
      delete: async (name) => (await scheduler()).delete(name),
    },
    workers: new Map(Object.entries(workerUrls(env)).map(([name, url]) => [name, new SqsQueue(sqs, url)])),
    secrets: worker?.secrets ?? { get: async (kind, name) => (await secrets()).get(kind, name) },
    url: env.WAKELOOP_URL?.replace(/\/$/, ""),
    isTraced: isTraced(env),
    clock: systemClock,
    // A UUID draws on a pool, where `randomBytes` would ask OpenSSL each time. Its third and fourth groups are not all random.
    randomId: () => randomUUID().replace(/-\w{4}-\w{4}-(?=\w{12})|-/g, ""),
    ...(warn === undefined || env.WAKELOOP_LOG ? jsonLogger(env, warn) : plainLogger(warn)),
  };
}

export function workerUrls(env: AwsEnvironment): Record<string, string> {
  return JSON.parse(env.WAKELOOP_WORKER_URLS || "{}");
}
