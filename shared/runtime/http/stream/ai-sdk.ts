import * as z from "zod/mini";
import { isTyped } from "../../../engine/input.ts";
import { messagesOf } from "../../../engine/state.ts";
import { waitingFor } from "../../../engine/waits.ts";
import { readRestart, writeRestart } from "../../../storage/live.ts";
import type { Snapshot } from "../../../storage/log.ts";
import { badRequest } from "../refusal.ts";
import { type Chat, type Earlier, isKnown, latestVersion, typedIn } from "./chat.ts";
import { ARRIVAL_MS, type Following } from "./follow.ts";
import { type Content, Id, parseBody, readable, saidOf, trailing, wordsIn } from "./parse.ts";
import { type End, failure, type Piece } from "./pieces.ts";
import { ALIVE, type Frame, sse } from "./sse.ts";

// The AI SDK's UI message stream, for `useChat`.

const Part = z.object({
  type: z.string(),
  text: z.optional(z.string()),
  url: z.optional(z.string()),
  mediaType: z.optional(z.string()),
  filename: z.optional(z.string()),
  toolCallId: z.optional(z.string()),
  state: z.optional(z.string()),
  approval: z.optional(z.object({ id: z.string(), approved: z.optional(z.boolean()) })),
});
const UIMessage = z.object({ id: Id, role: z.string(), parts: z.array(Part) });
type UIMessage = z.infer<typeof UIMessage>;

const Body = z.object({
  id: Id,
  messages: z.array(UIMessage),
  trigger: z.optional(z.string()),
  messageId: z.nullish(z.string()),
  user: z.nullish(Id),
});

const EXAMPLE = '{"id":"chat","messages":[{"id":"m1","role":"user","parts":[{"type":"text","text":"Hello"}]}]}';
const RESTARTED = failure("E_ANSWER_RESTARTED", "The model had to begin again. Resume the stream for its answer.");
const VERDICTS_MAX = 128;

export async function send(chat: Chat): Promise<Response> {
  const { id, messages, trigger, messageId, user } = parseBody(Body, await chat.json(), EXAMPLE);
  chat.user = user ?? undefined;
  const at = await chat.open(id, '"id"');
  const answered = messages.find((each) => each.id === messageId && each.role === "assistant") ?? messages.at(-1);
  if (answered?.role === "assistant") return sendVerdicts(chat, at, answered);

  const own = trailing(messages);
  if (own.length === 0) throw badRequest(`"messages" must end with one whose role is "user", as in ${EXAMPLE}.`);
  const said = readable(own, contentsOf).map((message) => saidOf(message.id, contentsOf(message)));
  const history = messages.flatMap((message): Earlier[] => {
    const { role } = message;
    return role === "user" || role === "assistant" ? [{ role, text: wordsIn(contentsOf(message)) }] : [];
  });
  const isAgain = trigger === "regenerate-message" || messageId === said.at(-1)?.id;
  const lastId = await chat.sendAll(at, said, history, isAgain);
  return respond(chat, await chat.find(at, { ids: [lastId] }), `answer_${lastId}`);
}

/** The stream goes on with the client's own message, which has the calls. */
async function sendVerdicts(chat: Chat, at: Snapshot, { id, parts }: UIMessage): Promise<Response> {
  const verdicts = parts.flatMap(({ state, approval, toolCallId = "" }) =>
    state === "approval-responded" && approval?.approved !== undefined ? { ...approval, toolCallId } : [],
  );
  if (verdicts.length === 0 || verdicts.length > VERDICTS_MAX)
    throw badRequest(
      "The last message is the assistant's, and answers no request for approval. Send one of the user's.",
    );
  const ids: string[] = [];
  for (const verdict of verdicts) ids.push(await chat.answer(at, verdict.id, verdict.approved === true));
  const callIds = parts.flatMap(({ toolCallId }) => toolCallId ?? []);
  const following = await chat.find(at, { ids, callIds });
  return respond(chat, following, id, new Set(verdicts.map(({ toolCallId }) => toolCallId)));
}

/** Tells the running turn from its start. With `awaiting`, it tells that message's answer, even if that is over. */
export async function resume(chat: Chat, chatId: string, awaiting?: string): Promise<Response> {
  let at = await chat.open(chatId, "The chat's id");
  const { clock } = chat.ports;
  for (const untilMs = clock.now() + ARRIVAL_MS; awaiting && !isKnown(at, awaiting) && at.state.turn === undefined; ) {
    if (clock.now() >= untilMs) return new Response(null, { status: 204 });
    await clock.sleep(250);
    at = await chat.open(chatId, "The chat's id");
  }
  const id = awaiting
    ? (latestVersion(at, awaiting)?.id ?? awaiting)
    : (runningIn(at) ?? (await restartedIn(chat, at)));
  if (id === undefined) return new Response(null, { status: 204 });
  return respond(chat, await chat.find(at, { ids: [id], isUnsure: true }), `answer_${id}`);
}

/** The last message of the person's that is being answered, or else the turn itself. */
function runningIn({ state }: Snapshot): string | undefined {
  const { turn, waiting } = state;
  if (turn === undefined || (waitingFor(state) ?? "approval") !== "approval") return undefined;
  const message = [...messagesOf(turn), ...waiting].findLast(isTyped);
  return message?.id ?? (turn.origin.run === undefined ? turn.id : undefined);
}

/** Only while nothing has been written since, or an old answer would follow a newer one. */
async function restartedIn({ ports }: Chat, at: Snapshot): Promise<string | undefined> {
  const id = await readRestart(ports, at.ref);
  return id === typedIn(at).at(-1)?.id ? id : undefined;
}

function contentsOf({ parts }: UIMessage): Content[] {
  return parts.flatMap(({ type, text = "", url, mediaType = "", filename }): Content[] => {
    if (type !== "file") return type === "text" ? [{ text }] : [];
    return [/^image\/(png|jpeg|gif|webp)$/.test(mediaType) ? { image: url } : { file: { name: filename, data: url } }];
  });
}

/** `answered` has the calls whose approvals the client has just answered. */
function respond(chat: Chat, following: Following, messageId: string, answered = new Set<string>()): Response {
  async function* frames(gone: AbortSignal): AsyncGenerator<Frame> {
    yield { type: "start", messageId };
    const encoder = new Encoder(answered);
    for await (const piece of chat.follow(following, gone)) {
      if (piece.kind !== "retract") {
        yield* encoder.chunksOf(piece);
        continue;
      }
      // The protocol cannot take words back, but a resumed stream replaces the whole message.
      if (piece.failure === undefined)
        await writeRestart(chat.ports, following.at.ref, messageId.replace(/^answer_/, "")).catch(() => {});
      yield { type: "error", errorText: (piece.failure ?? RESTARTED).message };
      break;
    }
    yield "[DONE]";
  }
  return sse(frames, { "x-vercel-ai-ui-message-stream": "v1" });
}

class Encoder {
  readonly #answered: Set<string>;
  /** The calls that have no result yet. */
  readonly #open = new Set<string>();
  #textId: string | undefined;
  #isInStep = false;

  constructor(answered: Set<string>) {
    this.#answered = answered;
  }

  *chunksOf(piece: Exclude<Piece, { kind: "retract" }>): Generator<Frame> {
    // The client is not to run these calls itself.
    const call = { toolCallId: "id" in piece ? piece.id : "", providerExecuted: true };
    switch (piece.kind) {
      case "step":
        if (this.#isInStep) yield { type: "finish-step" };
        this.#isInStep = true;
        return yield { type: "start-step" };
      case "text":
        if (piece.isRequest) return;
        if (this.#textId !== piece.id) yield { type: "text-start", id: piece.id };
        this.#textId = piece.id;
        return yield { type: "text-delta", id: piece.id, delta: piece.delta };
      case "text-end":
        if (this.#textId === piece.id) yield { type: "text-end", id: piece.id };
        return;
      case "file":
        return yield { type: "file", url: piece.url, mediaType: piece.type };
      case "call":
        this.#open.add(piece.id);
        return yield { type: "tool-input-available", ...call, toolName: piece.tool, input: piece.input };
      case "progress":
        this.#answered.delete(piece.id);
        return yield { type: "tool-output-available", ...call, output: piece.status, preliminary: true };
      case "result":
        this.#open.delete(piece.id);
        this.#answered.delete(piece.id);
        if (piece.status === "refused") return yield { type: "tool-output-denied", toolCallId: piece.id };
        if (piece.status === "ok") return yield { type: "tool-output-available", ...call, output: piece.text };
        return yield { type: "tool-output-error", ...call, errorText: piece.text };
      case "alive":
        return yield ALIVE;
      case "end":
        return yield* this.#end(piece);
    }
  }

  *#end({ approvals, failure, output, waitingFor }: End): Generator<Frame> {
    for (const { id, callId: toolCallId, tool: toolName, input, reasons } of approvals) {
      this.#answered.delete(toolCallId);
      this.#open.delete(toolCallId);
      if (reasons.length > 0) yield { type: "data-reasons", id, data: { toolCallId, reasons } };
      // A hook or the schema may have changed what the model wrote.
      yield { type: "tool-input-available", toolCallId, toolName, input, providerExecuted: true };
      yield { type: "tool-approval-request", approvalId: id, toolCallId };
    }
    if (failure !== undefined) return yield { type: "error", errorText: failure.message };
    // The client sends no approval while a call beside it lacks an output. The result replaces this one.
    for (const toolCallId of approvals.length > 0 ? this.#open : [])
      yield { type: "tool-output-available", toolCallId, output: "Still waiting.", providerExecuted: true };
    // Or a client that sends its answers by itself would send these for ever.
    for (const toolCallId of this.#answered)
      yield { type: "tool-output-error", toolCallId, errorText: "The request for approval was no longer open." };
    if (output !== undefined) yield { type: "data-output", data: output };
    if (this.#isInStep) yield { type: "finish-step" };
    const finishReason = approvals.length > 0 ? "tool-calls" : "stop";
    yield { type: "finish", finishReason, messageMetadata: waitingFor && { waitingFor } };
  }
}
