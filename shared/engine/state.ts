import * as z from "zod/mini";
import { Pair } from "../agent/values.ts";
import { Address, Assignment, Message, Origin, textOf, Unprepared, WaitingFor } from "./input.ts";
import { Changes, Outcome, Result, ScriptStart } from "./outcome.ts";
import { Source } from "./provenance/source.ts";
import { RateWindow } from "./rate-window.ts";
import {
  Approval,
  Calibration,
  CallContext,
  Caller,
  CallRequest,
  Configured,
  ImageScope,
  Matter,
  ModelRole,
  Note,
  Parked,
  ProviderMetadata,
  Reading,
  Rejected,
  Reply,
  RunReport,
  StopCause,
  Takeover,
  Usage,
} from "./record.ts";
import { SeenIds } from "./seen.ts";
import { Files } from "./stored-file.ts";
import { TurnSpan } from "./turn-span.ts";

// The state has schemas, and not only types, because a checkpoint stores it.

function list<Item extends z.ZodMiniType>(item: Item): z.ZodMiniReadonly<z.ZodMiniArray<Item>> {
  return z.readonly(z.array(item));
}

const Call = z.discriminatedUnion("state", [
  z.extend(CallRequest, { state: z.literal("awaiting-approval"), approval: Approval }),
  z.extend(CallRequest, { state: z.literal("running") }),
  z.extend(CallRequest, { state: z.literal("parked"), parked: Parked }),
  /** A script, whose own calls stand beside it until it is settled. */
  z.extend(CallRequest, { state: z.literal("calling"), script: ScriptStart }),
  z.extend(CallRequest, { state: z.literal("reading"), reading: Reading, notes: list(Note) }),
  z.extend(CallRequest, { state: z.literal("settled"), result: Result }),
]);
export type Call = z.infer<typeof Call>;
export type CallIn<State extends Call["state"]> = Extract<Call, { state: State }>;

/** A call holds its own result, so no history can part the two. */
const Entry = z.discriminatedUnion("role", [
  z.object({ role: z.literal("user"), message: Message }),
  z.object({ role: z.literal("assistant"), text: z.string(), calls: list(Call), opaque: z.optional(ProviderMetadata) }),
  /** A result that answers no call of this turn: a background call's, with its `request`, or a long message's notes. */
  z.object({
    role: z.literal("report"),
    request: z.optional(z.string()),
    calls: list(Call),
    isTask: Message.shape.isTask,
  }),
]);
export type Entry = z.infer<typeof Entry>;

const Turn = z.object({
  id: z.string(),
  origin: Origin,
  /** The record that started it. */
  seq: z.optional(z.number()),
  span: z.optional(TurnSpan),
  spanUsage: z.optional(Usage),
  entries: list(Entry),
  scratch: list(Pair),
  proposals: list(z.object({ callId: z.string(), changes: Changes })),
  /** Its calls' files, until they are sent. */
  toSend: Files,
  preparing: z.optional(z.object({ untilMs: z.number(), on: list(z.string()) })),
  prepareTry: z.optional(z.number()),
  unprepared: z.optional(list(Unprepared)),
  steps: z.number(),
  tokens: z.number(),
  /** How many it has started. */
  subagents: z.optional(z.number()),
  /** Recorded attempts at a model call, since one last came back. */
  attempts: z.number(),
  /** Set while the model fails, and cleared by its next success. */
  retry: z.optional(z.object({ failures: z.number(), reason: z.string(), atMs: z.number() })),
  /** What this turn has given up on. The next turn tries them again. */
  failedModels: list(ModelRole),
  /** With the number of steps at which they were hidden. */
  hiddenImages: z.optional(z.object({ scope: ImageScope, steps: z.number() })),
  /** How many of its answers have not fitted `output`, and the latest, until anything follows it. */
  rejections: z.optional(z.number()),
  rejected: z.optional(Rejected),
  isPlain: z.optional(z.boolean()),
  compaction: z.optional(z.enum(["unfinished", "failed"])),
  isHeld: z.optional(z.boolean()),
  stopping: z.optional(StopCause),
});
export type Turn = z.infer<typeof Turn>;

const Job = z.object({
  call: CallRequest,
  turnId: z.string(),
  request: z.string(),
  surroundings: CallContext,
  isStopped: z.optional(z.boolean()),
  /** A task's turn had to go on without it, so the task's result is still to come. */
  isTask: Message.shape.isTask,
  parked: z.optional(Parked),
  /** Of a script: its calls so far. Those that it waits for are jobs too. */
  script: z.optional(z.extend(ScriptStart, { calls: list(Call) })),
  outcome: z.optional(Outcome),
});
export type Job = z.infer<typeof Job>;

const UnsentReply = z.extend(Reply, {
  to: Address,
  partsSent: z.number(),
  failures: z.number(),
  retryAtMs: z.number(),
  /** Those who are told if it is given up. */
  callers: z.optional(list(Caller)),
});
export type UnsentReply = z.infer<typeof UnsentReply>;

/** Of a sub-agent's session: whom it answers, what it has come to so far, and what that session has been told. */
const Delegator = z.object({
  session: z.string(),
  assignment: Assignment,
  tokens: z.number(),
  last: z.optional(z.pick(Reply, { text: true, typed: true, error: true })),
  /** Those that it has sent. */
  files: Files,
  isStopped: z.optional(z.boolean()),
  waitingFor: z.optional(WaitingFor),
  isAnswered: z.optional(z.boolean()),
});
export type Delegator = z.infer<typeof Delegator>;

/** One trigger's events that wait for a turn, and when the last was started. `streak` counts turns that came close together. */
const Storm = z.object({
  trigger: z.string(),
  /** The latest, without its words. */
  latest: z.optional(Message),
  texts: list(z.object({ text: z.string(), times: z.number() })),
  /** Those that there was no room for. */
  more: z.number(),
  atMs: z.number(),
  streak: z.number(),
});
export type Storm = z.infer<typeof Storm>;

const Used = z.object({
  role: z.union([ModelRole, z.literal("transcriptionModel")]),
  usage: z.extend(Usage, { seconds: z.optional(z.number()) }),
});
export type Used = z.infer<typeof Used>;

export function withUsage(used: readonly Used[], { role, usage }: Used): Used[] {
  const old = used.find((each) => each.role === role)?.usage;
  const add = (name: keyof Used["usage"]): number => (old?.[name] ?? 0) + (usage[name] ?? 0);
  const total = {
    inputTokens: add("inputTokens"),
    outputTokens: add("outputTokens"),
    cachedTokens: add("cachedTokens"),
    cacheWriteTokens: add("cacheWriteTokens"),
    ...(usage.seconds !== undefined && { seconds: add("seconds") }),
  };
  return [...used.filter((each) => each.role !== role), { role, usage: total }];
}

/** The part of a session that events change. */
export const SessionState = z.object({
  /** Stands for everything before `history`, which holds the entries of each finished turn. */
  summary: z.optional(z.string()),
  history: list(list(Entry)),
  turn: z.optional(Turn),
  configured: z.optional(Configured),
  waiting: list(Message),
  jobs: list(Job),
  files: Files,
  tools: list(z.object({ name: z.string(), state: list(Pair) })),
  isTainted: z.boolean(),
  isExposed: z.optional(z.literal(true)),
  /** What vouches for guarded values, of all that `summary` stands for. */
  sources: z.optional(list(Source)),
  /** Digests of the latest guarded values that a person has approved. */
  approvedValues: z.optional(list(z.string())),
  calibrations: list(Calibration),
  /** Where the latest turn was answered. */
  address: z.nullable(Address),
  unsent: list(UnsentReply),
  /** Digests of the targets that have been sent a part: the latest, and those that may yet get another. */
  sentTo: list(z.string()),
  posts: list(z.object({ session: z.string(), post: Message })),
  reports: list(RunReport),
  /** All that the session has ever spent, for each model. */
  used: list(Used),
  /** Spent, and not yet in the day's count. */
  carried: z.optional(z.object({ tokens: z.number(), senderId: z.string() })),
  /** The time of the latest `/stop` or `/new` that held for everyone, and of those since then, by sender. */
  haltedAtMs: z.optional(z.number()),
  halts: z.optional(list(z.object({ senderId: z.string(), atMs: z.number() }))),
  delegator: z.optional(Delegator),
  /** What other sessions have put before the people here. */
  matters: z.optional(list(Matter)),
  /** Whether any of them has ever been a takeover. */
  hasHadCase: z.optional(z.literal(true)),
  takeover: z.optional(Takeover),
  storms: z.optional(list(Storm)),
  /** One for each sender of the last minute. */
  paces: z.optional(list(RateWindow)),
});
export type SessionState = z.infer<typeof SessionState>;

export interface Session extends SessionState {
  /** The number of the last record, and its time. */
  seq: number;
  atMs: number;
  seen: SeenIds;
  senders: ReadonlySet<string>;
}

export const NEW_SESSION: Session = {
  seq: 0,
  atMs: 0,
  seen: new SeenIds(),
  senders: new Set(),
  history: [],
  waiting: [],
  jobs: [],
  tools: [],
  isTainted: false,
  calibrations: [],
  address: null,
  unsent: [],
  sentTo: [],
  posts: [],
  reports: [],
  used: [],
};

/** The calls of the model's latest answer, or the latest report. All earlier ones are settled. */
export function latestCalls({ turn }: SessionState): readonly Call[] {
  return turn?.entries.findLast((entry) => entry.role !== "user")?.calls ?? [];
}

/** Without those of scripts, which no prompt shows. */
export function modelsCalls({ calls }: { calls: readonly Call[] }): Call[] {
  return calls.filter(({ calledBy }) => calledBy === undefined);
}

export function callsIn<State extends Call["state"]>(conversation: SessionState, state: State): CallIn<State>[] {
  return latestCalls(conversation).filter((call): call is CallIn<State> => call.state === state);
}

/** How many values of the current round's source have been read to their end. Never all, while any text is unread. */
export function valuesRead({ notes, reading: { source } }: CallIn<"reading">): number {
  const ended = notes.reduce((total, note) => total + note.values, 0);
  // When batches are read side by side, a long value's end may be read and its middle not.
  const isWhole = notes.reduce((total, { from, to }) => total + to - from, 0) === source.chars;
  return isWhole ? ended : Math.min(ended, source.values - 1);
}

export function stateOf({ tools }: SessionState, tool: string): readonly Pair[] {
  return tools.find(({ name }) => name === tool)?.state ?? [];
}

export function turnOf({ turn }: SessionState): Turn {
  if (turn === undefined) throw new Error("The session's log is inconsistent: a turn is needed and there is none.");
  return turn;
}

/** All that a prompt could still show, oldest first. */
export function entriesOf({ history, turn }: SessionState): Entry[] {
  return [...history.flat(), ...(turn?.entries ?? [])];
}

/** With those that are waiting. */
export function knownMessages(state: SessionState): Message[] {
  return [...messagesOf({ entries: entriesOf(state) }), ...state.waiting];
}

export function messagesOf({ entries }: Pick<Turn, "entries">): Message[] {
  return entries.flatMap((entry) => (entry.role === "user" ? entry.message : []));
}

/** Whether a stream follows the turn. */
export function isWatched({ turn }: SessionState): boolean {
  return turn !== undefined && messagesOf(turn).some((message) => message.isWatched);
}

export function hasTask(turn: Turn): boolean {
  return turn.entries.some((entry) =>
    entry.role === "user" ? entry.message.isTask : entry.role === "report" && entry.isTask,
  );
}

/** What has happened in the turn since its last message. */
export function sinceLastMessage({ entries }: Turn): Exclude<Entry, { role: "user" }>[] {
  const start = entries.findLastIndex(({ role }) => role === "user") + 1;
  return entries.slice(start).filter((entry) => entry.role !== "user");
}

/** What the turn is meant to do, in the person's words. */
export function requestOf({ entries }: Turn): string {
  const texts = entries.flatMap((entry) =>
    entry.role === "user" ? textOf(entry.message) : (entry.role === "report" && entry.request) || [],
  );
  return texts.join("\n\n");
}

/** Stands for the tool in the call by which a long message is read. No tool can have this name. */
export const LONG_MESSAGE = "long message";

export function isLongMessage({ tool, queue }: CallRequest): boolean {
  return tool === LONG_MESSAGE && queue === "";
}

/** Stands for the tool in the call by which an attached file is read. No tool can have this name either. */
export const ATTACHED_FILE = "attached file";
