import * as z from "zod/mini";
import { Pair } from "../agent/values.ts";
import { Address, Assignment, Message, Origin, Peer, Sender, Unprepared, WaitingFor } from "./input.ts";
import { Changes, Outcome, PagedOutput, Result, ResultPart, ScriptStart, Status } from "./outcome.ts";
import { Provenance, Source } from "./provenance/source.ts";
import { Files, ListedFile, StoredFile } from "./stored-file.ts";
import { TurnSpan } from "./turn-span.ts";

/** Fields that a provider wants back unchanged, such as reasoning. No other provider is shown them. */
export const ProviderMetadata = z.object({ provider: z.string(), fields: z.record(z.string(), z.unknown()) });
export type ProviderMetadata = z.infer<typeof ProviderMetadata>;

/** The cached tokens are part of the input, and reasoning is part of the output. */
export const Usage = z.object({
  inputTokens: z.number(),
  outputTokens: z.number(),
  cachedTokens: z.optional(z.number()),
  cacheWriteTokens: z.optional(z.number()),
});
export type Usage = z.infer<typeof Usage>;

export const ModelRole = z.enum(["model", "fallbackModel", "readingModel"]);

const Purpose = z.enum(["ask", "read", "compact"]);

/** What it takes to show a request later. The prompt itself is not stored, since the log gives it again. */
export const RequestTrace = z.object({
  atMs: z.number(),
  ms: z.number(),
  digest: z.string(),
  /** The record that started the turn, which a page from the middle of a long one could not find otherwise. */
  turn: z.optional(z.number()),
  /** The offsets that a reading request covered. */
  batch: z.optional(z.tuple([z.number(), z.number()])),
  failure: z.optional(z.string()),
});
export type RequestTrace = z.infer<typeof RequestTrace>;

/** What a session has learnt about a model: its tokens for each that we estimate, and a window that it did take. */
export const Calibration = z.object({ key: z.string(), density: z.number(), windowTokens: z.optional(z.number()) });
export type Calibration = z.infer<typeof Calibration>;

/** What a worker needs in order to run a call. */
export const Invocation = z.object({
  /** Ours, and random. The provider's id may be empty or repeated. */
  id: z.string(),
  tool: z.string(),
  version: z.optional(z.string()),
  /** As the model wrote them, valid or not. */
  arguments: z.string(),
  /** What `beforeTool` has put in their place. The model goes on seeing its own. */
  rewritten: z.optional(z.string()),
  /** The input that a person was shown and agreed to. The call runs with no other. */
  approved: z.optional(z.string()),
});
export type Invocation = z.infer<typeof Invocation>;

export const CallRequest = z.extend(Invocation, {
  queue: z.string(),
  untrusted: z.optional(z.literal(true)),
  personal: z.optional(z.literal(true)),
  providerId: z.string(),
  opaque: z.optional(ProviderMetadata),
  provenance: z.optional(Provenance),
  /** In a traced turn, where it has a span of its own. */
  madeAtMs: z.optional(z.number()),
  /** The script that made it, in which of its runs. Without `run`, this is that script's own next run. */
  calledBy: z.optional(z.object({ id: z.string(), run: z.optional(z.number()) })),
});
export type CallRequest = z.infer<typeof CallRequest>;

/** What a tool is shown of its session. `turn` is only for tools with `mergeContext`. */
export const CallContext = z.object({
  origin: Origin,
  turnId: z.optional(z.string()),
  traceparent: z.optional(z.string()),
  /** The window that its result has to fit in. */
  windowTokens: z.number(),
  isTainted: z.optional(z.boolean()),
  /** In an agent with guards: whether outside content can have shaped the session, and the call's arguments. */
  custody: z.optional(z.object({ isExposed: z.boolean(), isClean: z.boolean() })),
  state: z.array(Pair),
  files: z.optional(z.array(ListedFile)),
  /** For a script: the tools that it may call and, from its second run on, what came of each earlier run's calls. */
  callable: z.optional(z.array(z.string())),
  script: z.optional(
    z.extend(ScriptStart, { id: z.string(), runs: z.array(z.array(z.extend(Invocation, { result: Result }))) }),
  ),
  /** For `find_tools`: of the tools with `when`, those that the turn has. */
  allowedTools: z.optional(z.array(z.string())),
  turn: z.optional(
    z.object({
      messages: z.array(z.object({ role: z.enum(["user", "assistant", "tool"]), text: z.string() })),
      scratch: z.array(Pair),
    }),
  ),
});
export type CallContext = z.infer<typeof CallContext>;

export const Approval = z.object({
  /** Its place in the request that the person saw. */
  number: z.number(),
  /** That request's own, which its buttons carry, so that an old button answers no new request. */
  code: z.string(),
  input: z.string(),
  askedAtMs: z.number(),
  expiresAtMs: z.number(),
  approvers: z.optional(z.array(z.string())),
});
export type Approval = z.infer<typeof Approval>;

/** What a call waits for, while no worker has it. */
export const Parked = z.discriminatedUnion("on", [
  z.object({
    on: z.literal("event"),
    key: z.optional(z.string()),
    sinceMs: z.number(),
    untilMs: z.number(),
    lead: z.array(ResultPart),
  }),
  /** `waitingFor` is what the sub-agent has said that it waits for itself. */
  z.object({ on: z.literal("agent"), session: z.string(), assignment: Assignment, waitingFor: z.optional(WaitingFor) }),
  /** Asked at another session's desk or, with `isOwn`, at that of the person whose turn it is. */
  z.object({
    on: z.literal("approval"),
    code: z.string(),
    input: z.string(),
    untilMs: z.number(),
    desk: Peer,
    isOwn: z.optional(z.literal(true)),
  }),
]);
export type Parked = z.infer<typeof Parked>;

/** A request for approval, or a takeover, that this conversation has been shown. `sender` asked, in `session`. */
export const Matter = z.object({
  code: z.string(),
  topic: z.enum(["approval", "human"]),
  session: z.string(),
  sender: Sender,
  atMs: z.number(),
  approvers: z.optional(z.array(z.string())),
  via: z.optional(z.string()),
  /** Another case has been open beside this one, so words without a code may be meant for that. */
  needsCode: z.optional(z.literal(true)),
});
export type Matter = z.infer<typeof Matter>;

/** A human answers in the model's place, or has been asked to. It lapses at `untilMs`. */
export const Takeover = z.object({
  code: z.string(),
  desk: z.optional(Peer),
  /** Who is being helped, and where. */
  sender: Sender,
  replyTo: z.nullable(Address),
  hasCome: z.boolean(),
  untilMs: z.number(),
});
export type Takeover = z.infer<typeof Takeover>;

/** One pass of the model over a paged output. Round 1 reads the tool's chunks; a later round reads the last one's notes. */
export const Reading = z.object({
  round: z.number(),
  source: PagedOutput,
  /** How many chunks the tool yielded. */
  chunks: z.number(),
  /** The rest of the call's result: its status, and what stands before and after the notes. */
  status: Status,
  before: z.array(ResultPart),
  after: z.array(ResultPart),
  pictures: Result.shape.pictures,
});
export type Reading = z.infer<typeof Reading>;

/** What the model wrote about the source from offset `from` up to `to`. */
export const Note = z.object({
  from: z.number(),
  to: z.number(),
  text: z.string(),
  /** How many values end in that range, and the summaries of those that have one. */
  values: z.number(),
  summaries: z.array(z.string()),
});
export type Note = z.infer<typeof Note>;

/** What became of a schedule's run, or of its reply. */
export const RunReport = z.object({
  schedule: z.string(),
  id: z.string(),
  outcome: z.optional(z.enum(["answered", "silent", "stopped", "failed", "replaced"])),
  delivery: z.optional(z.enum(["sent", "failed"])),
  problem: z.optional(z.string()),
});
export type RunReport = z.infer<typeof RunReport>;

/** A session whose tool sent a message, and the person for whom it did. */
export const Caller = z.object({ session: z.string(), sender: Sender });
export type Caller = z.infer<typeof Caller>;

export const Reply = z.object({
  id: z.string(),
  to: z.nullable(Address),
  text: z.string(),
  /** The JSON of an answer that fits the agent's `output`. */
  typed: z.optional(z.string()),
  /** They follow the text, which may then be empty. */
  files: Files,
  /** It is the answer to a task, which a channel may deliver in a form of its own. */
  isResult: z.optional(z.literal(true)),
  /** The error's code, if the reply reports a failure or a limit. */
  error: z.optional(z.string()),
  /** The run whose delivery this is. */
  run: z.optional(z.pick(RunReport, { schedule: true, id: true })),
  buttons: z.optional(z.array(z.object({ label: z.string(), value: z.string() }))),
});
export type Reply = z.infer<typeof Reply>;

/** What the agent's functions gave for a turn: its instructions, and of the tools with `when`, those that it has. */
export const Configured = z.object({
  instructions: z.optional(z.string()),
  allowedTools: z.optional(z.array(z.string())),
});
export type Configured = z.infer<typeof Configured>;

/** An answer that does not fit the agent's `output`, and why. */
export const Rejected = z.object({ text: z.string(), problem: z.string() });

export const StopCause = z.enum(["stop", "new", "message", "expiry", "takeover"]);

/** Those of earlier turns, or all. */
export const ImageScope = z.enum(["past", "all"]);

function event<Kind extends string, Shape extends z.core.$ZodLooseShape>(kind: Kind, shape: Shape) {
  return z.object({ kind: z.literal(kind), ...shape });
}

/**
 * Events are decisions already made, with their wording. The fold only files them, so a later release that
 * decides differently still reads the same history from the same log.
 */
export const Event = z.discriminatedUnion("kind", [
  /** A message joins those that wait for the model. */
  event("received", { message: Message }),
  /**
   * A command such as `/stop`, a message with nothing that can be read, or one past a limit, whose code is `refusal`.
   * People see it in the chat; the model does not.
   */
  event("commanded", { message: Message, refusal: z.optional(z.string()) }),
  /** The earlier message `messageId` now has these parts, since `message` is a new version of it, or the rest of it. */
  event("edited", {
    message: Message,
    messageId: z.string(),
    ...z.pick(Message, { parts: true, pasted: true }).shape,
    isRest: z.boolean(),
  }),
  /** A message that was still waiting is dropped: a beat for the next, or a person's by their own `/stop`. */
  event("withdrawn", { messageId: z.string() }),
  event("turn-started", { id: z.string(), origin: Origin, seq: z.optional(z.number()), span: z.optional(TurnSpan) }),
  /** It holds until the next such event, so a turn that is like the one before it stores nothing. */
  event("configured", Configured.shape),
  /** A hook has had its say. All but `rewritten` is for the operator: the verdict itself is in the events around it. */
  event("hooked", {
    hook: z.enum(["beforeTool", "afterTool", "beforeReply"]),
    verdict: z.enum(["changed", "refused", "failed"]),
    callId: z.optional(z.string()),
    rewritten: z.optional(z.string()),
  }),
  /** Waiting messages become part of the turn. */
  event("joined", { messageIds: z.array(z.string()) }),
  /** The turn waits for the tools' `prepare`, but no longer than this. Tries are numbered from the second. */
  event("preparing", { untilMs: z.number(), on: z.array(z.string()), prepareTry: z.optional(z.number()) }),
  /** One of those queues has answered or, without `on`, the wait is over. */
  event("prepared", { on: z.optional(z.string()) }),
  /** All the tools whose `prepare` has so far failed in this turn. */
  event("unprepared", { tools: z.array(Unprepared) }),
  /** A step that reads, or one that was redelivered, is about to call the model. */
  event("attempted", {}),
  event("held", { isHeld: z.boolean() }),
  event("spent", {
    purpose: Purpose,
    role: ModelRole,
    usage: Usage,
    isEstimate: z.optional(z.literal(true)),
    /** Missing where a request may have been lost in a crash. */
    request: z.optional(RequestTrace),
  }),
  /** Format 1: what the turn has spent and has yet to add to the day's count. It replaces the last such amount. */
  event("carried", { tokens: z.number(), senderId: z.string() }),
  /** A request failed before it cost anything. */
  event("unanswered", { purpose: Purpose, role: ModelRole, request: RequestTrace }),
  event("calibrated", { calibration: Calibration }),
  /** The rest of the turn does without this model. */
  event("fell-back", { from: ModelRole, reason: z.string() }),
  /** A provider refused something in the history, so no later prompt holds it: of all turns, or of the last one. */
  event("stripped", { what: z.enum(["opaque", "images"]) }),
  event("withheld", {}),
  /** A request with images was refused, so this turn asks this model without them. The history keeps them. */
  event("images-hidden", { scope: ImageScope }),
  /** A summary replaces the oldest turns, and then the running turn's oldest rounds. `sources` stand for theirs. */
  event("compacted", {
    summary: z.string(),
    turns: z.number(),
    rounds: z.number(),
    isEnough: z.boolean(),
    sources: z.optional(z.array(Source)),
  }),
  event("compaction-failed", {}),
  /** A message too long for the prompt is cut down to an excerpt, and its text is read as this call's output. */
  event("set-aside", { messageId: z.string(), excerpt: z.string(), call: CallRequest }),
  /** The files of the turn's messages are read as the output of these calls. */
  event("opened", { calls: z.array(CallRequest) }),
  event("model-failed", { reason: z.string(), retryAtMs: z.number() }),
  event("answered", { text: z.string(), calls: z.array(CallRequest), opaque: z.optional(ProviderMetadata) }),
  /** The model is asked again. Only that request shows it, and the history never does. */
  event("rejected", Rejected.shape),
  event("approval-asked", { callId: z.string(), approval: Approval }),
  event("approved", { callId: z.string(), by: Sender }),
  /** A call that has not run is put to the current version of its tool, under a new id. */
  event("reissued", { callId: z.string(), call: CallRequest }),
  /** The prompt now holds untrusted text, and is taken to until the history is cleared. */
  event("tainted", {}),
  /** The same for guards alone, of such content as an image or another person's words. */
  event("exposed", {}),
  /** It adds to what is known of the call. */
  event("traced", { callId: z.string(), provenance: Provenance }),
  /** A call's changes wait for the rest of its round. They are then applied as `changed`, and `merged` drops them. */
  event("proposed", { callId: z.string(), changes: Changes }),
  event("changed", { tool: z.string(), state: z.array(Pair), scratch: z.array(Pair) }),
  event("merged", {}),
  /** A call's files join the session's, and wait to go with the turn's answer. */
  event("gave", { files: z.array(StoredFile) }),
  /** A script has made these calls or, with no `script`, is run again with their results. */
  event("called", { callId: z.string(), calls: z.array(CallRequest), script: z.optional(ScriptStart) }),
  /** A job is a background call, from when it is answered "started" until its result joins a turn. */
  event("job-started", { callId: z.string(), request: z.string(), surroundings: CallContext }),
  event("job-ended", { callId: z.string(), outcome: Outcome }),
  event("job-reported", { callId: z.string() }),
  /** Without `callIds`, all of them. */
  event("jobs-stopped", { callIds: z.optional(z.array(z.string())) }),
  /** A call or a job now waits for this. */
  event("parked", { callId: z.string(), parked: Parked }),
  /** This is a sub-agent's session, which owes `session` an answer. Then what it has told that session. */
  event("assigned", { session: z.string(), assignment: Assignment }),
  event("told-parent", { waitingFor: z.optional(WaitingFor), isAnswered: z.boolean() }),
  /** A sub-agent's tokens count toward this turn. They are in its own log, and so in the day's count, already. */
  event("delegated", { tokens: z.number() }),
  event("filed", { matter: Matter }),
  event("unfiled", { code: z.string() }),
  event("taken-over", { takeover: Takeover }),
  /** These waiting messages go into the history unanswered, and `remark` after them. */
  event("released", { messageIds: z.array(z.string()), remark: z.string() }),
  /** A trigger's event joins those that wait for a turn together. When `batched`, they become the next message. */
  event("triggered", { message: Message }),
  event("batched", { trigger: z.string(), atMs: z.number(), streak: z.number() }),
  /** A message for another session, and the receipt for all such messages so far. */
  event("posted", { session: z.string(), post: Message }),
  event("posts-sent", {}),
  /** Something for a schedule's own record, and the receipt for all such reports so far. */
  event("ran", { report: RunReport }),
  event("runs-recorded", {}),
  event("reading-started", { callId: z.string(), reading: Reading }),
  event("noted", { callId: z.string(), note: Note }),
  event("settled", { callId: z.string(), result: Result }),
  /**
   * A `/stop` or `/new`. Tools' messages that follow from anything earlier start no turn here, if they are on behalf
   * of these senders or, without any, of someone who has written here.
   */
  event("halted", { atMs: z.number(), senderIds: z.optional(z.array(z.string())) }),
  /** The turn ends as soon as its running calls have: by `/stop`, by `/new`, or because an approval was passed over. */
  event("stopping", { cause: StopCause }),
  /** `remark` tells the model, in later prompts, why a turn has no answer. With `isForgotten`, they hold none of it. */
  /** `fault` is for the operator, where neither the person nor the function's log was told the cause. */
  event("turn-ended", {
    remark: z.optional(z.string()),
    isForgotten: z.optional(z.boolean()),
    fault: z.optional(z.string()),
  }),
  event("cleared", {}),
  /** The history ends before that message or, without one, is empty. `remark` tells the model what was done meanwhile. */
  event("rewound", { messageId: z.optional(z.string()), remark: z.optional(z.string()) }),
  event("said", { reply: Reply }),
  /** The receipt for one part of the oldest unsent reply. */
  event("sent", { replyId: z.string(), last: z.boolean() }),
  /** Without `retryAtMs`, the reply is given up. */
  event("send-failed", { replyId: z.string(), reason: z.string(), retryAtMs: z.optional(z.number()) }),
  /** The platform had accepted a part, and has now reported that it never arrived. `id` is the report's. */
  event("undelivered", { id: z.string(), part: z.optional(z.string()), reason: z.string() }),
  /** An owner is told of a failure that needs a person. `id` names the failure. */
  event("alerted", { id: z.string() }),
]);
export type Event = z.infer<typeof Event>;

/** What one conditional put commits. */
export const LogRecord = z.object({
  atMs: z.number(),
  /** On record 1, the session whose tool began this one. */
  parent: z.optional(z.string()),
  events: z.array(Event),
});
export type LogRecord = z.infer<typeof LogRecord>;
