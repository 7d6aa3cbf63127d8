/** Everything that the core needs from the outside world. `aws/` implements it, and so does `infra/memory`. */
export interface Ports extends Logger {
  table: Table;
  blobs: Blobs;
  inbox: Queue;
  work: Queue;
  /** By name. A tool whose worker has no queue here runs in the tool function, as it does on a local host. */
  workers: ReadonlyMap<string, Queue>;
  scheduler: Scheduler;
  secrets: Secrets;
  clock: Clock;
  /** An address by which anyone can put or get one object, for a while. */
  presign(request: Presigned): Promise<string>;
  /** 24 random hexadecimal digits. */
  randomId(): string;
  /** Where `webhook` is reached from outside, with no slash at the end. */
  url?: string;
  /** Turns are traced, so a message keeps its caller's `traceparent`. */
  isTraced?: boolean;
  /** The agent has `onMessage`, so a queued message leaves no readable copy in the table or the bucket. */
  masksMessages?: boolean;
}

/** What the operator can read. Nothing that it is given holds a secret, and only `quoted` may hold anyone's words. */
export interface Logger {
  /** Tells of a failure. */
  warn(text: string, more?: Warning): void;
  /** Tells of one step or one call. */
  report(report: Report & Where): void;
}

/** `step` is the number of the session's latest record. */
export interface Where {
  session?: string;
  turn?: string;
  step?: number;
  call?: string;
}

export interface Warning extends Where {
  /** The end of the text, where that comes from a provider, a platform or the agent's own code. */
  quoted?: string;
  /** For its name and its stack. */
  error?: Error;
}

export interface Report {
  message: "step" | "call";
  durationMs: number;
  details: Record<string, string | undefined>;
  metrics?: Partial<Metrics>;
}

export type Metrics = Record<"Tokens" | "ModelTime" | "FailedTurns" | "FailedCalls", number>;

/** A span that is over. */
export interface Span {
  name: string;
  traceId: string;
  spanId: string;
  parentId?: string;
  isClient?: boolean;
  startMs: number;
  endMs: number;
  /** The kind of its failure, and none of its words. */
  error?: string;
  attributes: Record<string, string | number | boolean | undefined>;
}

export interface Telemetry {
  /** Whether spans may hold what was said. */
  capturesText: boolean;
  /** What names the models. */
  env: Readonly<Record<string, string | undefined>>;
  /** It never fails, and gives up at its time limit. */
  send(spans: readonly Span[]): Promise<void>;
}

export interface Key {
  pk: string;
  sk: string;
}

export interface Item extends Key {
  format: number;
  /** Random for each write. It tells a writer's own item from a rival's, and serves as the version to swap on. */
  attempt: string;
  /** The deflated value, or the key of the blob that holds it. */
  body: Uint8Array | { blob: string };
  expiresAtSeconds?: number;
  /** Only `add` and `mark` make items with these, which have no body. */
  total?: number;
  marks?: string[];
}

/** Even `always` leaves an item as it is, and fails, if this release cannot read its format. */
export type Condition = "always" | "if-absent" | { ifAttempt: string };

/** All reads are strongly consistent. */
export interface Table {
  get(key: Key): Promise<Item | undefined>;
  /** The same, for small items. Those that are asked for at one moment share a request. */
  peek(key: Key): Promise<Item | undefined>;
  /** False if the condition fails. Repeating a put that has already been applied succeeds. */
  put(item: Item, condition: Condition): Promise<boolean>;
  delete(key: Key): Promise<void>;
  /** Counters are items of their own sort. */
  add(key: Key, amount: number, expiresAtSeconds: number): Promise<void>;
  /** So are those that keep this mark and the one before it. */
  mark(key: Key, mark: string, expiresAtSeconds: number): Promise<void>;
  /** The partition's items in order, from `from.sk` on, that one included. `pageSize` says how many are likely to be used. */
  query(from: Key, pageSize?: number): AsyncIterable<Item>;
}

/** A key is written once, and before anything points to it. */
export interface Blobs {
  put(key: string, body: Uint8Array): Promise<void>;
  get(key: string): Promise<Uint8Array>;
  list(prefix: string): AsyncIterable<string>;
  /** One that is not there is no error. */
  delete(key: string): Promise<void>;
}

export type Presigned = { key: string; seconds: number } & (
  | { method: "PUT"; size: number }
  /** With the response's headers. */
  | { method: "GET"; type: string; disposition: string }
);

export interface SendOptions {
  groupId?: string;
  deduplicationId?: string;
  delaySeconds?: number;
}

export interface Queue {
  send(body: string, options: SendOptions): Promise<void>;
}

/** Gives the tool function a message's body, with no queue in between, and waits for the body that it answers with. */
export type InvokeTool = (body: string, signal: AbortSignal) => Promise<string>;

/** One receipt of a queued message. */
export interface Delivery {
  body: string;
  /** Throttling raises it too, so it does not count attempts. */
  receiveCount: number;
  /** When the function will be stopped. */
  deadlineMs: number;
  /** Sets how long from now the message stays hidden from other workers. */
  hideFor(seconds: number): Promise<void>;
}

export interface DeadLetters {
  /** A few, in their order. Those that are not removed stay hidden for the rest of a sweep. */
  receive(): Promise<{ body: string; groupId?: string; remove(): Promise<void> }[]>;
  send(body: string, options: SendOptions): Promise<void>;
}

export interface ScheduleDefinition {
  name: string;
  /** In Scheduler's dialect: `at(…)`, `rate(…)` or `cron(…)`. */
  expression: string;
  timezone?: string;
  /** Without it, a rate fires at once. */
  startAtMs?: number;
  /** What `heartbeat` is called with. */
  input: string;
}

/** Both are safe to repeat: a name that exists is left as it is. A schedule that runs once deletes itself. */
export interface Scheduler {
  create(schedule: ScheduleDefinition): Promise<void>;
  delete(name: string): Promise<void>;
}

/** Who may read a secret. It is part of the parameter's name, which is all that a policy can go by. */
export type SecretKind = "webhook" | "channel" | "model" | "tool";

export interface Secrets {
  get(kind: SecretKind, name: string): Promise<string | undefined>;
}

export interface Clock {
  now(): number;
  /** Resolves early, and without an error, when `signal` aborts. */
  sleep(durationMs: number, signal?: AbortSignal): Promise<void>;
}
