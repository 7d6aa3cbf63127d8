import * as z from "zod/mini";
import { TRIGGERED } from "../agent/trigger.ts";
import { Changes, Outcome, Status } from "./outcome.ts";
import { Files } from "./stored-file.ts";

/** Where a channel sends replies. `target` and `detail` mean something only to that channel. */
export const Address = z.object({
  channel: z.string(),
  target: z.string(),
  detail: z.optional(z.string()),
  /** Others can read along. */
  isGroup: z.optional(z.literal(true)),
});
export type Address = z.infer<typeof Address>;

/** `id` begins with the channel's name, as in `http:ana`. */
export const Sender = z.object({
  id: z.string(),
  name: z.optional(z.string()),
  /** The JSON of an end user's token. */
  claims: z.optional(z.string()),
});
export type Sender = z.infer<typeof Sender>;

/** Who set a turn off, and where its answer goes. */
export const Origin = z.object({
  sender: Sender,
  /** Null where people read their replies from the log, as on `http`. */
  replyTo: z.nullable(Address),
  /** A sub-agent's answer is for a turn that others can read along with. */
  inGroup: z.optional(z.literal(true)),
  /** How many times the agent has woken itself, by a tool's message or a background result, since a person wrote. */
  hops: z.number(),
  /** Where the agent has woken itself: the id of the turn that it all began with. */
  chain: z.optional(z.string()),
  /** Set where a schedule, and not a person, set it off. */
  run: z.optional(
    z.object({
      schedule: z.string(),
      id: z.string(),
      /** A run fails in silence, unless it has these. With `isOnce`, they also stand in for a silent answer. */
      lastWords: z.optional(z.string()),
      isOnce: z.optional(z.boolean()),
    }),
  ),
});
export type Origin = z.infer<typeof Origin>;

const Part = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("text"), text: z.string() }),
  z.object({ kind: z.literal("image"), mediaType: z.string(), blob: z.string() }),
  /** A PDF or a text file, which the turn has yet to read. */
  z.object({ kind: z.literal("file"), name: z.string(), mediaType: z.string(), blob: z.string() }),
]);

export type Part = z.infer<typeof Part>;

export const WaitingFor = z.enum(["approval", "event", "human"]);
export type WaitingFor = z.infer<typeof WaitingFor>;

/** Another session. With `toPerson`, `session` is a person's id, whose chat is yet to be found. */
export const Peer = z.object({
  session: z.string(),
  toPerson: z.optional(z.literal(true)),
  replyTo: z.optional(z.nullable(Address)),
});
export type Peer = z.infer<typeof Peer>;

/** The call that a sub-agent's session answers. `root` is the person's own session, with the call there that leads here. */
export const Assignment = z.object({
  callId: z.string(),
  root: z.extend(Peer, { callId: z.string() }),
  tokensMax: z.number(),
});
export type Assignment = z.infer<typeof Assignment>;

function errand<Kind extends string, Shape extends z.core.$ZodLooseShape>(kind: Kind, shape: Shape) {
  return z.object({ kind: z.literal(kind), ...shape });
}

/** What one session wants of another, or the operator of one. The message that carries it has the words. */
const Errand = z.discriminatedUnion("kind", [
  /** From a parent to its sub-agent, and back. */
  errand("task", { assignment: Assignment }),
  errand("cancel", { assignment: Assignment }),
  errand("status", { callId: z.string(), waitingFor: z.optional(WaitingFor) }),
  errand("answer", { callId: z.string(), status: Status, tokens: z.number() }),
  /** A request for approval, and back. With `via`, it is for the session's own person, and that call of theirs leads to it. */
  errand("ask", { code: z.string(), approvers: z.optional(z.array(z.string())), via: z.optional(z.string()) }),
  errand("verdict", { code: z.string(), isApproved: z.boolean() }),
  /** A takeover is shown to the staff, as are the person's words. Their `reply` and `release` have no code if they are the operator's. */
  errand("case", { code: z.string() }),
  errand("relay", { code: z.string() }),
  errand("takeover", {}),
  errand("reply", { code: z.optional(z.string()) }),
  errand("release", { code: z.optional(z.string()) }),
  /** A request or a case is over. With `ifOpen`, the words are said only where it was still open. */
  errand("close", { code: z.string(), ifOpen: z.optional(z.literal(true)) }),
  /** Its conversation could not be found. */
  errand("unreachable", { code: z.string() }),
]);
export type Errand = z.infer<typeof Errand>;
export type ErrandOf<Kind extends Errand["kind"]> = Extract<Errand, { kind: Kind }>;

/** What it took to turn a message's recordings into text. */
export const Transcription = z.object({ inputTokens: z.number(), outputTokens: z.number(), seconds: z.number() });
export type Transcription = z.infer<typeof Transcription>;

export const Message = z.extend(Origin, {
  id: z.string(),
  kind: z.literal("message"),
  parts: z.array(Part),
  /** Its attachments, whether or not `parts` show them. A sub-agent's task and its answer have their session's. */
  files: Files,
  transcription: z.optional(Transcription),
  /** When it reached us, which may be long before a step admits it. */
  atMs: z.number(),
  /** The session whose tool sent it, if a person did not, and whether that session held untrusted text. */
  from: z.optional(z.string()),
  untrusted: z.optional(z.literal(true)),
  /** That session held other outside content, which only guards reckon with. */
  isDoubtful: Outcome.shape.isDoubtful,
  /** With `from`: the time of the message that set off the whole chain. */
  chainAtMs: z.optional(z.number()),
  /** With `from`: it says only that a message to that session did not arrive. */
  isBounce: z.optional(z.literal(true)),
  /** It is one of several that come apart, so the model is not asked before `untilMs`. */
  album: z.optional(z.object({ id: z.string(), untilMs: z.number() })),
  /** Of a paste that came as several messages: where each lies in the sender's words. */
  pasted: z.optional(z.array(z.object({ id: z.string(), from: z.number(), to: z.number() }))),
  /** It was said among others without naming the agent, so no answer is owed. */
  isOverheard: z.optional(z.literal(true)),
  /** It is a task that an event has set, such as a review, and its turn has one answer. */
  isTask: z.optional(z.literal(true)),
  /** It came as a new version of that message, which the session had not heard. */
  editOf: z.optional(z.string()),
  /** The span that its turn is part of. */
  traceparent: z.optional(z.string()),
  /** It came with a stream, which wants the answer as it is written. */
  isWatched: z.optional(z.literal(true)),
  /** It takes the place of that message and of all after it or, without an id, of the whole history. */
  replaces: z.optional(z.object({ messageId: z.optional(z.string()) })),
  errand: z.optional(Errand),
  toPerson: Peer.shape.toPerson,
  /** What `onMessage` did to it, if anything. */
  hooked: z.optional(z.enum(["changed", "refused", "failed"])),
});
export type Message = z.infer<typeof Message>;

/** Its `id` is the call's. */
const OutcomeInput = z.object({ id: z.string(), kind: z.literal("outcome"), outcome: Outcome });

/** A tool whose `prepare` failed, and why, in words for the operator. */
export const Unprepared = z.object({ tool: z.string(), reason: z.string() });
export type Unprepared = z.infer<typeof Unprepared>;

/** What the tools' `prepare` changed. Its `id` is the turn's. */
export const Prepared = z.object({
  id: z.string(),
  kind: z.literal("prepared"),
  /** The queue that it was asked on. */
  on: z.string(),
  tools: z.array(z.object({ tool: z.string(), changes: Changes })),
  unprepared: z.optional(z.array(Unprepared)),
  prepareTry: z.optional(z.number()),
  isDoubtful: Outcome.shape.isDoubtful,
});
export type Prepared = z.infer<typeof Prepared>;

/** Something that happened outside a session, and that the session admits exactly once. */
export const Input = z.discriminatedUnion("kind", [Message, OutcomeInput, Prepared]);
export type Input = z.infer<typeof Input>;

export function textOf(message: Message): string {
  return message.parts.map(wordsFor).filter(Boolean).join("\n\n");
}

export function wordsFor(part: Part): string {
  return part.kind === "text" ? part.text : part.kind === "file" ? `[Attached: ${part.name}]` : "";
}

export function imagesOf({ parts }: Message): { mediaType: string; blob: string }[] {
  return parts.filter((part) => part.kind === "image");
}

/** Only such a message can be a command, or close an approval. */
export function isTyped({ from, run, errand }: Message): boolean {
  return from === undefined && run === undefined && errand === undefined;
}

export function isTriggered({ run }: Pick<Origin, "run">): boolean {
  return run?.schedule.startsWith(TRIGGERED) ?? false;
}
