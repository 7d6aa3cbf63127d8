import type { Message, Origin } from "./input.ts";
import type { Result } from "./outcome.ts";
import type { CallRequest, Note, Opaque, Reading, Reply } from "./record.ts";

export type Call = CallRequest &
  (
    | { state: "running" }
    | { state: "reading"; reading: Reading; notes: readonly Note[] }
    | { state: "settled"; result: Result }
  );

export type CallIn<State extends Call["state"]> = Extract<Call, { state: State }>;

/** A call holds its own result, so no history can part the two. */
export type Entry =
  { role: "user"; message: Message } | { role: "assistant"; text: string; calls: readonly Call[]; opaque?: Opaque };

export interface Turn {
  id: string;
  origin: Origin;
  entries: readonly Entry[];
  steps: number;
  tokens: number;
  /** Redelivered steps that began a model call, since one last came back. */
  attempts: number;
  /** Set while the model fails, and cleared by its next success. */
  retry?: { failures: number; reason: string; atMs: number };
  stopping?: { clear: boolean };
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
  unsent: readonly UnsentReply[];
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
  unsent: [],
};

/** The calls of the model's latest answer. All earlier ones are settled. */
export function latestCalls({ turn }: Conversation): readonly Call[] {
  return turn?.entries.findLast((entry) => entry.role === "assistant")?.calls ?? [];
}

export function callsIn<State extends Call["state"]>(conversation: Conversation, state: State): CallIn<State>[] {
  return latestCalls(conversation).filter((call): call is CallIn<State> => call.state === state);
}

/** How many values of the current round's source have been read to their end. */
export function valuesRead(call: CallIn<"reading">): number {
  return call.notes.reduce((total, note) => total + note.values, 0);
}
