import type { Person } from "./people.ts";

/** JSON values by key. `get` returns a copy, so a change counts only once it is `set`. */
export interface Values<Shape = Record<string, unknown>> {
  get<Key extends keyof Shape & string>(key: Key): Shape[Key] | undefined;
  set<Key extends keyof Shape & string>(key: Key, value: Shape[Key]): void;
  delete(key: keyof Shape & string): void;
}

export interface StoreEntry<Value = unknown> {
  key: string;
  value: Value;
  /** Changes with every write. */
  version: string;
}

/** JSON values that outlast sessions, shared by all the agent's tools. Writes take effect at once. */
export interface Store {
  get<Value = unknown>(key: string): Promise<StoreEntry<Value> | undefined>;
  /** With `ifVersion`, it writes only over that version or, for null, over nothing, and says whether it did. */
  put(key: string, value: unknown, options?: { ifVersion?: string | null }): Promise<boolean>;
  delete(key: string): Promise<void>;
  /** In key order. `next` is there while more may follow, and `after` takes it. */
  list<Value = unknown>(options?: {
    prefix?: string;
    after?: string;
    limit?: number;
  }): Promise<{ entries: StoreEntry<Value>[]; next?: string }>;
}

/** JSON values that may be gone at any time. */
export interface Cache {
  get<Value = unknown>(key: string): Promise<Value | undefined>;
  set(key: string, value: unknown): Promise<void>;
  delete(key: string): Promise<void>;
}

/** It takes exactly one of `at`, `in`, `every` and `cron`. */
export interface ScheduleOptions {
  /** What the model is told when it is due. */
  text: string;
  /** "2027-03-14 09:00", "tomorrow 09:00", "friday 09:00" or "09:00". */
  at?: string;
  /** A span, such as "20m". */
  in?: string;
  every?: string;
  cron?: string;
  /** Defaults to the person's, and then to UTC. */
  timezone?: string;
}

export interface Schedule {
  id: string;
  text: string;
  /** In words, such as "once" or "every 2 hours". */
  repeats: string;
  /** In words, with the zone. */
  next: string;
  nextAtMs: number;
}

/** Each wakes the session in which it was made, on behalf of the same person. Changes take effect at once. */
export interface Schedules {
  /** Another attempt at the same call, with the same options, gives the same schedule. */
  create(options: ScheduleOptions): Promise<Schedule>;
  /** Soonest first. In a group, only those that were made there. */
  list(): Promise<Schedule[]>;
  /** False if the person has no such schedule. */
  cancel(id: string): Promise<boolean>;
}

export interface Embeddings {
  /** Vectors of different models cannot be compared, so keep this with them. */
  model: string;
  /** One for each text, in order. */
  vectors: number[][];
}

/** What people have attached in this session and what its tools have given, as of when the call was made. */
export interface SessionFiles {
  /** Oldest first. Of several with one name, the newest has it, and the others are numbered, as in "costs (1).csv". */
  list(): Promise<{ name: string; type: string; size: number }[]>;
  /** It throws if there is none of that name. */
  read(name: string): Promise<Uint8Array>;
}

export interface ToolContext<State = Record<string, unknown>, SecretKey extends string = never> {
  /** Whose turn it is. Unlike an argument, the model cannot choose it. */
  readonly person: Person;
  /** Its channel and conversation, as in `http:ops`. */
  readonly session: string;
  /** Aborts on `/stop` and at the timeout. */
  readonly signal: AbortSignal;
  /** The same on every attempt at this call, and on no other. Pass it to APIs that take one. */
  readonly idempotencyKey: string;
  /** A POST to it ends this call's `waitFor`, once, and needs no token. It too is the same on every attempt. */
  readonly callbackUrl: string;
  /** Where turns are traced, this call's W3C `traceparent`. Send it as a header, and that service's spans join the trace. */
  readonly traceparent: string | undefined;
  /** The values of the secrets that the tool declared. */
  readonly secrets: Readonly<Record<SecretKey, string>>;
  /** When a call is resumed, the last cursor that was stored. Go on with what comes after it. */
  readonly cursor: string | undefined;
  readonly files: SessionFiles;
  /** The tool's own, in this session. Changes are kept only if the call succeeds. */
  readonly state: Values<State>;
  /** The tool's own, in this session and for this version. */
  readonly cache: Cache;
  /** That of the person whose turn it is. `store.agent` is the one that everybody shares. */
  readonly store: Store & { readonly agent: Store };
  /** Those of the person whose turn it is. */
  readonly schedules: Schedules;
  /** Undefined where the agent has no embedding model. It throws if the provider fails, and does not try again. */
  embed(
    texts: readonly string[],
    options?: {
      signal?: AbortSignal;
      /** @internal The vectors serve everybody, so their tokens count toward the agent's day and not the person's. */
      isShared?: boolean;
    },
  ): Promise<Embeddings | undefined>;
}

/** What `mergeContext: true` adds. Its changes too are kept only if the call succeeds. */
export interface MergedContext {
  /** The turn so far, and scratch values that every tool shares until the turn ends. */
  readonly intermediate: Values & {
    readonly messages: readonly { readonly role: "user" | "assistant" | "tool"; readonly text: string }[];
    readonly person: Person;
    /** Others can read the answer. */
    readonly isGroup: boolean;
  };
  readonly neural: {
    /** Reaches the tools that have a handler for `name` in `on`. */
    emit(name: string, payload?: unknown): void;
    /** Wakes a session, named as in `http:ops`, with a message on behalf of this turn's person. */
    send(session: string, text: string): void;
  };
  readonly toolCallId: string;
}

export interface CacheLimits {
  maxSize: number;
  ttlSeconds: number;
}

export const CACHE_TTL_SECONDS_MAX = 7 * 24 * 60 * 60;
