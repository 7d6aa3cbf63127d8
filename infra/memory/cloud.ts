import { unless } from "../../shared/aws/config.ts";
import { plainLogger } from "../../shared/base/logger.ts";
import type {
  Clock,
  DeadLetters,
  Delivery,
  Ports,
  Queue,
  ScheduleDefinition,
  SecretKind,
} from "../../shared/base/ports.ts";
import { MemoryBlobs, MemoryTable } from "../../shared/storage/memory.ts";
import type { QueueName, Settings } from "../settings.ts";
import { PresignedBucket } from "./presigned.ts";
import { MemoryQueue } from "./queue.ts";
import { checkLambdaInput, checkName, MemoryScheduler } from "./scheduler.ts";

/** Stands between a process and each thing that it awaits, which is where it can be delayed, failed or killed. */
export type Around = <T>(action: string, perform: () => Promise<T>) => Promise<T>;

export interface MemoryCloudOptions {
  settings: Settings;
  clock: Clock;
  randomId(): string;
  secret(kind: SecretKind, name: string): string | undefined;
  warn(text: string): void;
}

export type Receipt = NonNullable<ReturnType<MemoryQueue["receive"]>>;

/** The table, the bucket, both queues and the schedules, in memory. */
export class MemoryCloud {
  readonly table = new MemoryTable();
  readonly blobs = new MemoryBlobs();
  readonly scheduler = new MemoryScheduler();
  readonly queues: Record<QueueName, MemoryQueue>;
  readonly presigned: PresignedBucket;
  readonly #options: MemoryCloudOptions;

  constructor(options: MemoryCloudOptions) {
    this.#options = options;
    this.presigned = new PresignedBucket(options.clock);
    const queue = (name: QueueName): MemoryQueue => {
      const { fifo, visibilitySeconds, maxReceiveCount } = options.settings.queues[name];
      return Object.assign(new MemoryQueue(fifo), {
        visibilitySeconds,
        redrive: { to: new MemoryQueue(fifo), maxReceiveCount },
      });
    };
    this.queues = { inbox: queue("inbox"), work: queue("work") };
  }

  /** One process's view of the cloud. */
  ports(around: Around = (_action, perform) => perform()): Ports {
    const { table, blobs, queues, scheduler } = this;
    const { clock, randomId, secret, warn } = this.#options;
    const queue = (name: QueueName): Queue => ({
      send: (body, options) =>
        around(`send ${name}`, async () => queues[name].send(randomId(), body, options, clock.now())),
    });
    const createSchedule = async (schedule: ScheduleDefinition): Promise<void> => {
      checkLambdaInput(schedule.input);
      scheduler.create(schedule, clock.now());
    };
    const kindOf = (key: string): string => key.split(/[#/]/)[0] ?? "";
    return {
      table: {
        get: (key) => around(`get ${kindOf(key.pk)}`, () => table.get(key)),
        put: (item, condition) => around(`put ${kindOf(item.pk)}`, () => table.put(item, condition)),
        delete: (key) => around(`delete ${kindOf(key.pk)}`, () => table.delete(key)),
        add: (key, amount) => around(`add ${kindOf(key.pk)}`, () => table.add(key, amount)),
        mark: (key, mark) => around(`mark ${kindOf(key.pk)}`, () => table.mark(key, mark)),
        peek: (key) => around(`peek ${kindOf(key.pk)}`, () => table.peek(key)),
        async *query(from) {
          yield* await around(`query ${kindOf(from.pk)}`, async () => table.from(from));
        },
      },
      blobs: {
        get: (key) => around(`download ${kindOf(key)}`, () => blobs.get(key)),
        put: (key, body) => around(`upload ${kindOf(key)}`, () => blobs.put(key, body)),
        delete: (key) => around(`erase ${kindOf(key)}`, () => blobs.delete(key)),
        async *list(prefix) {
          yield* await around(`list ${kindOf(prefix)}`, async () => blobs.under(prefix));
        },
      },
      inbox: queue("inbox"),
      work: queue("work"),
      workers: new Map(),
      scheduler: {
        create: (schedule) =>
          around("create schedule", () => createSchedule(schedule).catch(unless("ConflictException"))),
        delete: (name) => around("delete schedule", async () => void scheduler.schedules.delete(checkName(name))),
      },
      secrets: { get: (kind, name) => around(`reveal ${kind}`, async () => secret(kind, name)) },
      clock: { now: () => clock.now(), sleep: (ms, signal) => around("sleep", () => clock.sleep(ms, signal)) },
      presign: async (request) => this.presigned.sign("https://bucket.test", request),
      randomId,
      url: "https://agent.test",
      ...plainLogger(warn),
    };
  }

  deadLetters(around: Around): Record<QueueName, DeadLetters> {
    const at = ({ redrive }: MemoryQueue): DeadLetters => ({
      send: (body, options) =>
        around("send dead", async () =>
          redrive?.to.send(this.#options.randomId(), body, options, this.#options.clock.now()),
        ),
      receive: () =>
        around("receive dead", async () =>
          (redrive?.to.receiveBatch(this.#options.clock.now(), 10, 60) ?? []).map(({ body, groupId, receipt }) => ({
            body,
            groupId,
            remove: () => around("delete dead", async () => redrive?.to.delete(receipt, this.#options.clock.now())),
          })),
        ),
    });
    return { inbox: at(this.queues.inbox), work: at(this.queues.work) };
  }

  delivery(name: QueueName, { body, receiveCount, receipt }: Receipt, around: Around): Delivery {
    const { clock, settings } = this.#options;
    return {
      body,
      receiveCount,
      deadlineMs: clock.now() + settings.functions[settings.queues[name].consumer].timeoutSeconds * 1000,
      hideFor: (seconds) => around(`hide ${name}`, async () => this.queues[name].hide(receipt, seconds, clock.now())),
    };
  }

  nextVisibleAtMs(): number {
    return Math.min(this.queues.inbox.nextVisibleAtMs(), this.queues.work.nextVisibleAtMs());
  }
}
