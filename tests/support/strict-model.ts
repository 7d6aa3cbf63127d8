import { json } from "node:stream/consumers";
import { sendJson, serve } from "../../infra/local/loopback.ts";

export const tokensOf = (text) => Math.ceil(Buffer.byteLength(text) / 4);
export const sizeOf = (request) => tokensOf(JSON.stringify([request.messages, request.tools]));
export const textOf = (request) => request.messages.map((message) => message.content ?? "").join("\n");

/** Why a provider would answer 400, if it would. */
export function refusalOf(request, window) {
  const { messages } = request;
  if (sizeOf(request) > window) return "context_length_exceeded";
  if (/(?<!\\)(\\\\)*\\ud[89a-f]/i.test(JSON.stringify(request))) return "malformed Unicode";
  if (messages.slice(1).some(({ role }) => role === "system")) return "a late system message";
  const ids = messages.flatMap((message) => message.tool_calls ?? []).map(({ id }) => id);
  if (new Set(ids).size < ids.length || ids.some((id) => id === "" || id.length > 40)) return "a bad call id";
  let open = [];
  for (const message of messages) {
    if (message.role === "tool") {
      if (open.shift() !== message.tool_call_id) return "a result with no call";
      if (message.content.trim() === "") return "an empty result";
    } else if (open.length > 0) return "a call with no result";
    else if (message.tool_calls?.length === 0) return "an empty list of calls";
    else open = (message.tool_calls ?? []).map(({ id }) => id);
  }
  return open.length > 0 ? "a call with no result" : undefined;
}

/**
 * A Chat Completions server that refuses what providers refuse. `respond` returns a text, `{ call, input }`,
 * or a function that writes the response itself.
 */
export async function strictModel(respond, window = 32_000) {
  const [requests, refusals, headers] = [[], [], []];
  const server = await serve(0, async (incoming, response) => {
    const request = await json(incoming);
    requests.push(request);
    headers.push(incoming.headers);
    const refusal = refusalOf(request, window);
    if (refusal !== undefined) {
      refusals.push(refusal);
      return sendJson(response, 400, { error: { message: refusal } });
    }
    const move = await respond(request, requests.length);
    if (typeof move === "function") return move(response);
    response.writeHead(200, { "content-type": "text/event-stream" });
    const usage = { prompt_tokens: sizeOf(request), completion_tokens: tokensOf(JSON.stringify(move)) };
    for (const chunk of [...chunksOf(move, requests.length), { choices: [], usage }]) {
      response.write(`data: ${JSON.stringify(chunk)}\n\n`);
    }
    response.end("data: [DONE]\n\n");
  });
  return { ...server, requests, refusals, headers };
}

function chunksOf(move, count) {
  const halves = (text) => [text.slice(0, text.length >> 1), text.slice(text.length >> 1)];
  const call = (fields) => ({ tool_calls: [{ index: 0, ...fields }] });
  const deltas =
    typeof move === "string"
      ? halves(move).map((content) => ({ content }))
      : [
          call({ id: `call_${count}`, type: "function", function: { name: move.call, arguments: "" } }),
          ...halves(JSON.stringify(move.input ?? {})).map((piece) => call({ function: { arguments: piece } })),
        ];
  const finish = { delta: {}, finish_reason: typeof move === "string" ? "stop" : "tool_calls" };
  return [...deltas.map((delta) => ({ delta })), finish].map((choice) => ({ choices: [{ index: 0, ...choice }] }));
}
