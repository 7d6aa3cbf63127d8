import type { Changes, Pair } from "./changes.ts";
import { type Address, type Message, type Origin, textOf } from "./input.ts";
import type { Outcome, Result } from "./outcome.ts";
import type { Approval, CallRequest, Note, Opaque, Reading, Reply, Surroundings } from "./record.ts";

export type Call = CallRequest &
  (
    | { state: "awaiting-approval"; approval: Approval }
    | { state: "running" }
    | { state: "reading"; reading: Reading; notes: readonly Note[] }
    | { state: "settled"; result: Result }
  );

export type CallIn<State extends Call["state"]> = Extract<Call, { state: State }>;

/** A call holds its own result, so no history can part the two. */
export type Entry =
  | { role: "user"; message: Message }
  | { role: "assistant"; text: string; calls: readonly Call[]; opaque?: Opaque }
  /** The result of a background call, and what the person had asked for when it began. */
  | { role: "report"; request: string; calls: readonly Call[] };

export interface Turn {
  id: string;
  origin: Origin;
  entries: readonly Entry[];
  scratch: readonly Pair[];
  proposals: readonly { callId: string; changes: Changes }[];
  preparingUntilMs?: number;
  steps: number;
  tokens: number;
  /** Redelivered steps that began a model call, since one last came back. */
  attempts: number;
  /** Set while the model fails, and cleared by its next success. */
  retry?: { failures: number; reason: string; atMs: number };
  stopping?: { clear: boolean };
}

export interface Job {
  call: CallRequest;
  turnId: string;
  request: string;
  surroundings: Surroundings;
  isStopped?: boolean;
  outcome?: Outcome;
}

export interface UnsentReply extends Reply {
  to: NonNullable<Reply["to"]>;
  partsSent: number;
  failures: number;
  retryAtMs: number;
}

/** The part of a session that events change. */
export interface Conversation {
  /** The entries of each finished turn. */
  history: readonly (readonly Entry[])[];
  turn?: Turn;
  waiting: readonly Message[];
  jobs: readonly Job[];
  tools: readonly { name: string; state: readonly Pair[] }[];
  isTainted: boolean;
  /** Where the latest turn was answered. */
  address: Address | null;
  unsent: readonly UnsentReply[];
  posts: readonly { session: string; post: Message }[];
}

export interface Session extends Conversation {
  /** The number of the last record, and its time. */
  seq: number;
  atMs: number;
  /** When each message was admitted, by id. */
  seen: ReadonlyMap<string, number>;
  senders: ReadonlySet<string>;
}

export const NEW_SESSION: Session = {
  seq: 0,
  atMs: 0,
  seen: new Map(),
  senders: new Set(),
  history: [],
  waiting: [],
  jobs: [],
  tools: [],
  isTainted: false,
  address: null,
  unsent: [],
  posts: [],
};

/** The calls of the model's latest answer. All earlier ones are settled. */
export function latestCalls({ turn }: Conversation): readonly Call[] {
  return turn?.entries.findLast((entry) => entry.role !== "user")?.calls ?? [];
}

export function callsIn<State extends Call["state"]>(conversation: Conversation, state: State): CallIn<State>[] {
  return latestCalls(conversation).filter((call): call is CallIn<State> => call.state === state);
}

/** How many values of the current round's source have been read to their end. */
export function valuesRead(call: CallIn<"reading">): number {
  return call.notes.reduce((total, note) => total + note.values, 0);
}

/** Whether the turn is waiting for a worker or for a person. */
export function hasOpenCalls(conversation: Conversation): boolean {
  return latestCalls(conversation).some(({ state }) => state === "running" || state === "awaiting-approval");
}

export function runningJobs({ jobs }: Conversation): Job[] {
  return jobs.filter((job) => job.outcome === undefined);
}

export function stateOf({ tools }: Conversation, tool: string): readonly Pair[] {
  return tools.find(({ name }) => name === tool)?.state ?? [];
}

export function turnOf({ turn }: Conversation): Turn {
  if (turn === undefined) throw new Error("The session's log is inconsistent: a turn is needed and there is none.");
  return turn;
}

/** What the turn is meant to do, in the person's words. */
export function requestOf({ entries }: Turn): string {
  const texts = entries.flatMap((entry) =>
    entry.role === "user" ? textOf(entry.message) : entry.role === "report" ? entry.request : [],
  );
  return texts.join("\n\n");
}
