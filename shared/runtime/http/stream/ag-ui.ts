import * as z from "zod/mini";
import { isRecord } from "../../../base/options.ts";
import { latestCalls } from "../../../engine/state.ts";
import type { Snapshot } from "../../../storage/log.ts";
import { badRequest } from "../refusal.ts";
import { type Chat, type Earlier, isKnown, type Said } from "./chat.ts";
import { type Content, Id, parseBody, readable, saidOf, trailing, wordsIn } from "./parse.ts";
import { type End, type Piece, withLinks } from "./pieces.ts";
import { ALIVE, type Frame, sse } from "./sse.ts";
import type { Subject } from "./telling.ts";

// AG-UI's events.

const Part = z.object({
  type: z.string(),
  text: z.optional(z.string()),
  source: z.optional(z.object({ value: z.string() })),
  /** Of the kind `binary`, which clients from before 1.0 send. */
  data: z.optional(z.string()),
  mimeType: z.optional(z.string()),
  filename: z.optional(z.string()),
  metadata: z.optional(z.unknown()),
});
const UserContent = z.union([z.string(), z.array(Part)]);
const Message = z.looseObject({
  id: Id,
  role: z.string(),
  content: z.optional(z.unknown()),
  toolCalls: z.nullish(z.array(z.looseObject({ id: z.string() }))),
});
type Message = z.infer<typeof Message>;

const Answer = z.object({
  interruptId: z.string(),
  status: z.enum(["resolved", "cancelled"]),
  payload: z.optional(z.unknown()),
});
const Body = z.object({
  threadId: Id,
  runId: Id,
  messages: z.array(Message),
  forwardedProps: z.optional(z.unknown()),
  resume: z.nullish(z.array(Answer).check(z.maxLength(128))),
});
type Body = z.infer<typeof Body>;

const EXAMPLE = '{"threadId":"t1","runId":"r1","messages":[{"id":"m1","role":"user","content":"Hello"}]}';
const VERDICT = { type: "object", properties: { approved: { type: "boolean" } }, required: ["approved"] };

export async function run(chat: Chat): Promise<Response> {
  const body = parseBody(Body, await chat.json(), EXAMPLE);
  const at = await chat.open(body.threadId, '"threadId"');
  const isResumed = (body.resume?.length ?? 0) > 0;
  const subject = await (isResumed ? sendVerdicts(chat, at, body) : sendMessages(chat, at, body));
  const following = await chat.find(at, subject);
  // A client that has lost its connection runs again, with part of the answer, which is then told afresh.
  const kept = isResumed ? body.messages.filter(({ id }) => !id.startsWith(`${subject.ids[0]}/`)) : upToUsers(body);

  return sse(async function* (gone) {
    const { threadId, runId } = body;
    yield { type: "RUN_STARTED", threadId, runId };
    const encoder = new Encoder(subject.ids[0] ?? "", kept);
    if (kept.length < body.messages.length) yield encoder.snapshot();
    for await (const piece of withLinks(chat.follow(following, gone)))
      yield* piece.kind === "end" ? endOf(piece, body) : encoder.eventsOf(piece);
  });
}

function upToUsers({ messages }: Body): Message[] {
  return messages.slice(0, messages.findLastIndex(({ role }) => role === "user") + 1);
}

async function sendMessages(chat: Chat, at: Snapshot, body: Body): Promise<Subject> {
  const { own, history } = read(upToUsers(body));
  if (own.length === 0) throw badRequest(`"messages" has none whose role is "user". Send such as ${EXAMPLE}.`);
  const isAgain = isRecord(body.forwardedProps) && body.forwardedProps.regenerate === true;
  return { ids: [await chat.sendAll(at, own, history, isAgain)] };
}

async function sendVerdicts(chat: Chat, at: Snapshot, { resume, messages }: Body): Promise<Subject> {
  const verdicts = (resume ?? []).map((answer) => ({ id: answer.interruptId, isApproved: isApproval(answer) }));
  const { own, history } = read(messages);
  const ids: string[] = [];
  for (const { id, isApproved } of verdicts) ids.push(await chat.answer(at, id, isApproved));
  // The client will not run without answering its interrupts, so a message that is written meanwhile comes with those.
  if (own.some(({ id }) => !isKnown(at, id))) ids.push(await chat.sendAll(at, own, history));
  const known = messages.flatMap(({ toolCalls }) => toolCalls ?? []);
  return { ids, callIds: [...known, ...latestCalls(at.state)].map(({ id }) => id) };
}

function read(messages: Message[]): { own: Said[]; history: Earlier[] } {
  const history = messages.flatMap((message): Earlier[] => {
    const { role, content } = message;
    if (role === "user") return [{ role, text: wordsIn(contentsOf(message)) }];
    return role === "assistant" && typeof content === "string" ? [{ role, text: content }] : [];
  });
  return {
    own: readable(trailing(messages), contentsOf).map((message) => saidOf(message.id, contentsOf(message))),
    history,
  };
}

/** A payload that says neither yes nor no is refused, and never taken for a yes. */
function isApproval({ status, payload }: z.infer<typeof Answer>): boolean {
  const said = isRecord(payload) ? payload.approved : (payload ?? true);
  if (status === "resolved" && typeof said !== "boolean")
    throw badRequest('The "payload" of an answer must be {"approved": true} or {"approved": false}.');
  return status === "resolved" && said === true;
}

function contentsOf({ content }: Message): Content[] {
  const parts = parseBody(z.object({ content: UserContent }), { content }, EXAMPLE).content;
  if (typeof parts === "string") return [{ text: parts }];
  return parts.map(({ type, text = "", source, data, mimeType, filename, metadata }) => {
    if (type === "image" || mimeType?.startsWith("image/")) return { image: source?.value ?? data };
    const name = filename ?? (isRecord(metadata) ? (metadata.filename ?? metadata.name) : undefined);
    if (["document", "audio", "video", "binary"].includes(type)) return { file: { name, data: source?.value ?? data } };
    return type === "text" ? { text } : { other: type };
  });
}

function* endOf({ failure, approvals, output, waitingFor }: End, { threadId, runId }: Body): Generator<Frame> {
  if (failure !== undefined) return yield { type: "RUN_ERROR", ...failure };
  const interrupts = approvals.map(({ id, callId, tool, input, reasons }) => ({
    id,
    reason: "tool_call",
    toolCallId: callId,
    message: [`May I run ${tool}?`, ...reasons].join(" "),
    responseSchema: VERDICT,
    metadata: { tool, input },
  }));
  if (waitingFor !== undefined && interrupts.length === 0)
    yield { type: "CUSTOM", name: "waitingFor", value: waitingFor };
  const outcome = interrupts.length > 0 ? { type: "interrupt", interrupts } : undefined;
  yield { type: "RUN_FINISHED", threadId, runId, outcome, result: output };
}

/** It keeps the messages as the client builds them, since only a snapshot of them all can take words back. */
class Encoder {
  readonly #prefix: string;
  #messages: Message[];
  #open: Message | undefined;

  constructor(subjectId: string, messages: Message[]) {
    [this.#prefix, this.#messages] = [`${subjectId}/`, [...messages]];
  }

  snapshot(): Frame {
    return { type: "MESSAGES_SNAPSHOT", messages: this.#messages };
  }

  *eventsOf(piece: Exclude<Piece, End>): Generator<Frame> {
    const messageId = this.#prefix + ("id" in piece ? piece.id : "");
    switch (piece.kind) {
      case "text":
        if (piece.isRequest) return;
        if (this.#open === undefined) {
          this.#open = this.#add({ id: messageId, role: "assistant", content: "" });
          yield { type: "TEXT_MESSAGE_START", messageId, role: "assistant" };
        }
        this.#open.content += piece.delta;
        return yield { type: "TEXT_MESSAGE_CONTENT", messageId, delta: piece.delta };
      case "text-end":
      case "retract":
        if (this.#open === undefined) return;
        this.#open = undefined;
        yield { type: "TEXT_MESSAGE_END", messageId };
        if (piece.kind === "text-end") return;
        this.#messages = this.#messages.filter(({ id }) => id !== messageId);
        return yield this.snapshot();
      case "call": {
        const [toolCallId, call] = [piece.id, { name: piece.tool, arguments: JSON.stringify(piece.input) }];
        this.#add({
          id: messageId,
          role: "assistant",
          toolCalls: [{ id: toolCallId, type: "function", function: call }],
        });
        yield { type: "TOOL_CALL_START", toolCallId, toolCallName: call.name, parentMessageId: messageId };
        yield { type: "TOOL_CALL_ARGS", toolCallId, delta: call.arguments };
        return yield { type: "TOOL_CALL_END", toolCallId };
      }
      case "progress":
        return yield { type: "CUSTOM", name: "progress", value: { toolCallId: piece.id, status: piece.status } };
      case "result": {
        const result = { role: "tool", toolCallId: piece.id, content: piece.text };
        const { id } = this.#add({ id: `${messageId}/result`, ...result });
        return yield { type: "TOOL_CALL_RESULT", messageId: id, ...result };
      }
      case "alive":
        return yield ALIVE;
    }
  }

  #add(message: Message): Message {
    this.#messages.push(message);
    return message;
  }
}
