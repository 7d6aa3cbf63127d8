import { createHash } from "node:crypto";
import { json } from "node:stream/consumers";
import { sendJson, serve } from "../../../infra/local/loopback.ts";

export const MODEL_KEY = "the-model-key";

const textOf = ({ content }) => (Array.isArray(content) ? content.map((part) => part.text).join("") : (content ?? ""));

/**
 * A Chat Completions server that answers at once. It plays the turns in `open`, each `{ question, call, result,
 * answer, recalls }`, and notes on each when it was first asked and whether it has been answered. It refuses a
 * prompt that lacks the result, or any text of `recalls`, so a contestant cannot be quick by forgetting.
 */
export async function startModel() {
  const model = {
    open: new Set(),
    problems: [],
    /** Sees each request for a completion, and may hold it up. */
    onRequest() {},
    /** Answers a request that offers no tools, which is for a summary or for notes. */
    aside() {
      throw new Error("A request offers no tools.");
    },
  };
  let calls = 0;

  function play({ messages }, atMs) {
    const since = messages.slice(messages.findLastIndex((each) => each.role === "assistant" && textOf(each)) + 1);
    const said = since.filter(({ role }) => role === "user").map(textOf);
    const turn = [...model.open].find(({ question }) => said.some((text) => text.includes(question)));
    if (turn === undefined) throw new Error("A prompt holds no open question.");
    const lost = turn.recalls.find((text) => !messages.findLast((message) => textOf(message).includes(text)));
    if (lost !== undefined) throw new Error(`A prompt lacks "${lost}".`);
    turn.askedAtMs ??= atMs;
    const result = since.find(({ role }) => role === "tool");
    if (result === undefined) {
      const { name, input } = turn.call;
      const call = { name, arguments: JSON.stringify(input) };
      return { content: null, tool_calls: [{ index: 0, id: `call_${++calls}`, type: "function", function: call }] };
    }
    if (!textOf(result).includes(turn.result)) throw new Error(`A call gave "${textOf(result).slice(0, 300)}".`);
    turn.isAnswered = true;
    return { content: turn.answer };
  }

  const server = await serve(0, async (incoming, response) => {
    try {
      const request = await json(incoming);
      const atMs = performance.now();
      if (incoming.headers.authorization !== `Bearer ${MODEL_KEY}`) throw new Error("A request lacks the key.");
      if (incoming.url.endsWith("/embeddings")) return sendJson(response, 200, embeddingsFor(request));
      await model.onRequest(request);
      const message = request.tools?.length
        ? play(request, atMs)
        : { content: await model.aside(request.messages.map(textOf).join("\n")) };
      respond(response, request, { role: "assistant", ...message }, Number(incoming.headers["content-length"]));
    } catch (error) {
      model.problems.push(error.message);
      sendJson(response, 400, { error: { message: error.message } });
    }
  });
  return Object.assign(model, server);
}

function respond(response, { model, stream }, message, promptBytes) {
  const [prompt_tokens, completion_tokens] = [promptBytes, JSON.stringify(message).length].map((bytes) => bytes >> 2);
  const usage = { prompt_tokens, completion_tokens, total_tokens: prompt_tokens + completion_tokens };
  const finish_reason = message.tool_calls ? "tool_calls" : "stop";
  const head = { id: `chatcmpl-${crypto.randomUUID()}`, created: Math.floor(Date.now() / 1000), model };
  if (!stream) {
    const choices = [{ index: 0, message, finish_reason }];
    return sendJson(response, 200, { ...head, object: "chat.completion", choices, usage });
  }
  const deltas = message.content?.match(/\s*\S+/g).map((content) => ({ content })) ?? [message];
  const chunks = [...deltas.map((delta) => ({ delta })), { delta: {}, finish_reason }]
    .map((choice) => ({ choices: [{ index: 0, ...choice }] }))
    .concat({ choices: [], usage })
    .map((chunk) => `data: ${JSON.stringify({ ...head, object: "chat.completion.chunk", ...chunk })}\n\n`);
  response.writeHead(200, { "content-type": "text/event-stream" }).end(`${chunks.join("")}data: [DONE]\n\n`);
}

function embeddingsFor({ input, dimensions }) {
  const vectorOf = (text) => [...createHash("shake256", { outputLength: dimensions }).update(text).digest()];
  return { data: input.map((text, index) => ({ index, embedding: vectorOf(text).map((byte) => byte / 256) })) };
}
