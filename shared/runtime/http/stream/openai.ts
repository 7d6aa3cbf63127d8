import * as z from "zod/mini";
import { warnOf } from "../../../base/logger.ts";
import { openAiError } from "../error-body.ts";
import { badRequest, Refusal } from "../refusal.ts";
import { checkName } from "../request.ts";
import type { Chat, Earlier } from "./chat.ts";
import { type Asked, ask } from "./history.ts";
import { type Content, Id, parseBody, readable, saidOf, trailing, wordsIn } from "./parse.ts";
import { type End, type Failure, failure, Prose, withLinks } from "./pieces.ts";
import { ALIVE, type Frame, sse } from "./sse.ts";

// OpenAI's Chat Completions. The agent's own code sets the instructions, the tools and the sampling.

const Part = z.object({
  type: z.string(),
  text: z.optional(z.string()),
  image_url: z.optional(z.object({ url: z.string() })),
  file: z.optional(z.object({ filename: z.optional(z.string()), file_data: z.optional(z.string()) })),
  input_audio: z.optional(z.object({ data: z.string(), format: z.string() })),
});
const Message = z.object({ role: z.string(), content: z.nullish(z.union([z.string(), z.array(Part)])) });
type Message = z.infer<typeof Message>;

const Body = z.object({
  model: z.string(),
  messages: z.array(Message),
  stream: z.nullish(z.boolean()),
  stream_options: z.nullish(z.object({ include_usage: z.nullish(z.boolean()) })),
  n: z.nullish(z.literal(1)),
  user: z.nullish(z.union([Id, z.literal("")])),
  safety_identifier: z.nullish(Id),
});

const RESTARTED = failure("E_ANSWER_RESTARTED", "The model had to begin again, so drop these words. Ask again.");
const LIMITS = /LIMIT|TOO_FAST|BACKLOG/;

export async function complete(chat: Chat): Promise<Response> {
  const example = `{"model":"${chat.agent}","messages":[{"role":"user","content":"Hello"}]}`;
  const body = parseBody(Body, await chat.json(), example);
  const { model, messages, stream, stream_options: options } = body;
  if (model !== chat.agent)
    throw new Refusal(
      404,
      "E_NOT_FOUND",
      `There is no such model. Ask for "${chat.agent}", which is the agent's name.`,
    );
  const own = trailing(messages);
  if (own.length === 0) throw badRequest(`"messages" must end with one whose role is "user", as in ${example}.`);
  const { headers } = chat.request;
  const user = body.user || body.safety_identifier || headers.get("x-openwebui-user-id");
  chat.user = user ? checkName("The user", user) : undefined;

  const before = messages.slice(0, messages.indexOf(own[0] as Message));
  const asked = await ask(chat, historyOf(before), saidOf("", readable(own, contentsOf).flatMap(contentsOf)), {
    chatId: headers.get("x-openwebui-chat-id") ?? "",
    retryKey: headers.get("idempotency-key") ?? undefined,
    isRetry: Number(headers.get("x-stainless-retry-count")) > 0,
  });
  const head = { id: `chatcmpl-${chat.ports.randomId()}`, created: Math.floor(chat.ports.clock.now() / 1000), model };
  const session = { "x-wakeloop-session": asked.id };
  if (stream) return sse((gone) => chunks(chat, asked, head, options?.include_usage ?? false, gone), session);

  const prose = new Prose();
  for await (const piece of withLinks(chat.follow(asked.following))) {
    if (piece.kind === "text") prose.add(piece);
    if (piece.kind === "retract") prose.retract();
    if (piece.kind !== "end") continue;
    if (piece.failure !== undefined) return refusal(piece.failure, session);
    await remember(chat, asked, prose);
    const message = { role: "assistant", content: prose.text, refusal: null };
    const choices = [{ index: 0, message, finish_reason: "stop", logprobs: null }];
    return Response.json({ ...head, object: "chat.completion", choices, usage: usageOf(piece) }, { headers: session });
  }
  // The client has gone.
  return new Response(null, { status: 204 });
}

async function* chunks(
  chat: Chat,
  asked: Asked,
  head: object,
  hasUsage: boolean,
  gone: AbortSignal,
): AsyncGenerator<Frame> {
  const base = { ...head, object: "chat.completion.chunk" };
  const chunk = (delta: object, reason: "stop" | null = null): object => ({
    ...base,
    choices: [{ index: 0, delta, finish_reason: reason }],
  });
  const prose = new Prose();
  yield chunk({ role: "assistant", content: "" });
  for await (const piece of withLinks(chat.follow(asked.following, gone))) {
    if (piece.kind === "text") yield chunk({ content: prose.add(piece) });
    if (piece.kind === "alive") yield ALIVE;
    // The protocol cannot take words back.
    if (piece.kind === "retract" && piece.failure === undefined) return yield openAiError(500, RESTARTED);
    if (piece.kind !== "end") continue;
    if (piece.failure !== undefined) return yield openAiError(statusOf(piece.failure), piece.failure);
    await remember(chat, asked, prose);
    yield chunk({}, "stop");
    if (hasUsage) yield { ...base, choices: [], usage: usageOf(piece) };
    yield "[DONE]";
  }
}

/** Without its bookmark, the next request begins a session with the history quoted, which is no reason to lose this answer. */
function remember({ ports }: Chat, asked: Asked, { text }: Prose): Promise<void> {
  return asked.remember(text).catch((error: unknown) => warnOf(ports, "A chat's bookmark was not written.", error));
}

/** The message is stored, so a retry by the client would only be told the same. */
function refusal(failed: Failure, headers: Record<string, string>): Response {
  const status = statusOf(failed);
  return Response.json(openAiError(status, failed), { status, headers: { ...headers, "x-should-retry": "false" } });
}

function statusOf({ code }: Failure): number {
  return LIMITS.test(code) ? 429 : 502;
}

function usageOf({ usage: { inputTokens, outputTokens } }: End): object {
  return { prompt_tokens: inputTokens, completion_tokens: outputTokens, total_tokens: inputTokens + outputTokens };
}

function contentsOf({ content }: Message): Content[] {
  if (!Array.isArray(content)) return [{ text: content ?? "" }];
  return content.map(({ type, text = "", image_url: image, file, input_audio: audio }) => {
    if (type === "file") return { file: { name: file?.filename, data: file?.file_data } };
    if (type === "input_audio") return { file: { name: `recording.${audio?.format}`, data: audio?.data } };
    return type === "text" ? { text } : type === "image_url" ? { image: image?.url } : { other: type };
  });
}

/** The person's messages in a row were sent as one. Those of any other role are not read. */
function historyOf(messages: Message[]): Earlier[] {
  const history: Earlier[] = [];
  for (const message of messages) {
    const [{ role }, last, text] = [message, history.at(-1), wordsIn(contentsOf(message))];
    if (role === "user" && last?.role === role) last.text += `\n\n${text}`;
    else if (role === "user" || role === "assistant") history.push({ role, text });
  }
  return history;
}
