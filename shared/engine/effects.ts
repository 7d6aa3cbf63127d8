import type { Destination, SendResult } from "../agent/courier.ts";
import type { HookInputs, HookVerdicts } from "../agent/hooks.ts";
import type { Address, Message, Origin, Prepared } from "./input.ts";
import type { ModelFailure, ModelReply, ModelRole, Prompt } from "./model.ts";
import type { Outcome, PagedOutput, Section } from "./outcome.ts";
import type { Provenance } from "./provenance/source.ts";
import type { CallContext, CallRequest, Event, Parked, RunReport } from "./record.ts";
import type { SessionState, UnsentReply } from "./state.ts";

/**
 * All that the engine can ask of the outside. One with a `state` needs the session as drafted, which may be ahead of the log.
 * One with a `deadlineMs` must be over by then.
 */
export type Effect =
  /**
   * All that is read before a model request. If the agent is paused, this also lists the session for `resume` to wake.
   * With `burstFromMs`, it looks for messages that have arrived since then.
   */
  | { kind: "checkBrakes"; counters: { limit: number; account?: string }[]; burstFromMs?: number }
  /** Adds one to a chain's turns, and gives their number. */
  | { kind: "countTurn"; chain: string }
  /** One request for each prompt, side by side. The person sees the work, and a `/stop` ends it. */
  | { kind: "callModel"; state: SessionState; role: ModelRole; prompts: Prompt[]; deadlineMs: number }
  /** It does not fail, since that would throw away a paid answer and buy another. */
  | { kind: "chargeUsage"; tokens: number; senderId: string; deadlineMs: number }
  /** Runs the tools' schemas, `beforeTool` and approval predicates. Calls in `mustAsk` need approval whatever those say. */
  | { kind: "checkCalls"; state: SessionState; calls: CallRequest[]; mustAsk: string[] }
  | { kind: "checkOutput"; value: unknown }
  /** Each of these runs its hook, and gives undefined if that fails. */
  | { kind: "onMessage"; origin: Origin; given: HookInputs["onMessage"] }
  | { kind: "beforeReply"; origin: Origin; given: HookInputs["beforeReply"] }
  /** Gives the call's outcome if it has one now, and otherwise asks its worker to stop. */
  | { kind: "cancelCall"; callId: string }
  /** Whether a worker holds the call. `silentMs` is the age of the session's last record. */
  | { kind: "checkClaim"; callId: string; silentMs: number }
  | { kind: "readProgress"; callIds: string[] }
  | { kind: "loadOutput"; output: PagedOutput; from?: number; to?: number }
  /** Stores a text as the chunks of a call that no worker runs. */
  | { kind: "storeOutput"; callId: string; text: string }
  /** The call's output is to last as long as its session. */
  | { kind: "keepOutput"; callId: string }
  /** Whether a run's reminder has been cancelled. */
  | { kind: "checkReminder"; run: NonNullable<Origin["run"]> }
  | { kind: "readRecordTime"; seq: number }
  /** Where a platform previews links, makes code of those that the model may have composed. */
  | { kind: "defuseLinks"; state: SessionState; channel: string; markdown: string }
  /** Sends the reply's next part. */
  | { kind: "sendReply"; reply: UnsentReply; to: Destination }
  | { kind: "clearPreview"; to: Address }
  | { kind: "sendMessage"; session: string; post: Message }
  | { kind: "recordRun"; report: RunReport }
  | { kind: "enqueueCall"; call: CallRequest; context: CallContext }
  | { kind: "enqueuePrepare"; request: PrepareRequest; delaySeconds?: number }
  /** Waits for the tool function's answer, and gives undefined if that fails. */
  | { kind: "invokePrepare"; request: PrepareRequest }
  | { kind: "enqueueWake" }
  /** An approval's expiry need not be exact, and keeps nothing queued meanwhile. */
  | { kind: "setTimer"; atMs: number; isExpiry: boolean }
  /** It is exact, and `testAgent` does not wait for it. */
  | { kind: "setTimeout"; atMs: number }
  /** Has the event sent here when it comes, or now if it has. */
  | { kind: "listen"; callId: string; wait: Extract<Parked, { on: "event" }> }
  /** Gives this outcome, unless an event has ended the wait first. */
  | { kind: "endWait"; callId: string; outcome: Outcome }
  | { kind: "warn"; text: string; quoted?: string };

/** What each effect gives back. The others give nothing. */
interface Results {
  /** Today's tokens on each of the counters. One with no account is the whole agent's. */
  checkBrakes: { isHeld: boolean; isMoreComing: boolean; spent: number[] };
  invokePrepare: Prepared | undefined;
  countTurn: number;
  callModel: ModelAnswer[];
  checkCalls: CallVerdict[];
  checkOutput: { value: unknown } | { problem: string };
  onMessage: HookVerdicts["onMessage"] | undefined;
  beforeReply: HookVerdicts["beforeReply"] | undefined;
  cancelCall: Outcome | undefined;
  endWait: Outcome;
  checkClaim: boolean;
  readProgress: ReadonlyMap<string, string>;
  loadOutput: Section[];
  storeOutput: PagedOutput | undefined;
  checkReminder: boolean;
  readRecordTime: number | undefined;
  defuseLinks: string;
  sendReply: PartResult;
}

export type EffectOf<Kind extends Effect["kind"]> = Extract<Effect, { kind: Kind }>;
export type ResultOf<Kind extends Effect["kind"]> = Kind extends keyof Results ? Results[Kind] : unknown;

export interface ModelAnswer {
  result: ModelReply | ModelFailure;
  atMs: number;
  ms: number;
  /** A `/stop` is on its way, so nothing is to come of it. */
  isStopped: boolean;
}

/** With a `problem`, the call cannot run. With `toApprove`, it may once a person has agreed to that input. */
export interface CallVerdict {
  call: CallRequest;
  problem?: string;
  toApprove?: string;
  provenance?: Provenance;
  /** What `beforeTool` did, if anything. If it changed the input, `call` has that as `rewritten`. */
  hooked?: Extract<Event, { kind: "hooked" }>["verdict"];
}

export type PartResult = { kind: "sent"; isLast: boolean } | Exclude<SendResult, { kind: "sent" }>;

/** For tools that all run on one queue. */
interface PrepareRequest {
  turnId: string;
  untilMs: number;
  prepareTry?: number;
  tools: { name: string; surroundings: CallContext }[];
}
