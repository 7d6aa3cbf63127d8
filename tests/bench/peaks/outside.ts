import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { sendJson, serve } from "../../../infra/local/loopback.ts";

export const ANSWER = "That is all.";

/** The model, the transcriber and Telegram. `seen` has what reached them, and `files` what Telegram gives out, by id. */
export async function startOutside(readingMs = 0) {
  const seen = { images: 0, promptBytes: 0, readingsAtOnce: 0, recordings: 0, documents: 0, texts: [] };
  const files = new Map();
  let readings = 0;

  /** It makes the call that the last message spells out. */
  async function move(body) {
    const { messages, tools } = JSON.parse(body);
    const images = messages.flatMap(({ content }) => content).filter((part) => part?.type === "image_url");
    seen.images = Math.max(seen.images, images.length);
    seen.promptBytes = Math.max(seen.promptBytes, body.length);
    if (!tools?.length) {
      seen.readingsAtOnce = Math.max(seen.readingsAtOnce, ++readings);
      await sleep(readingMs);
      readings -= 1;
      return { content: "A note." };
    }
    const { role, content } = messages.at(-1);
    const input = role === "user" && /Produce (\{.*?\})/.exec(content)?.[1];
    if (!input) return { content: ANSWER };
    const call = { name: "produce", arguments: input };
    return { tool_calls: [{ index: 0, id: crypto.randomUUID(), type: "function", function: call }] };
  }

  function telegram(method, body) {
    if (method === "getMe") return { id: 2, is_bot: true, username: "bench_bot" };
    if (method === "getFile") return { file_path: JSON.parse(body).file_id };
    if (method === "sendDocument") seen.documents += 1;
    if (method === "sendMessage") seen.texts.push(JSON.parse(body).text);
    return { message_id: 1 };
  }

  const server = await serve(0, async (request, response) => {
    const [body, last] = [await buffer(request), request.url.split("/").at(-1)];
    if (request.url.startsWith("/file/")) return response.end(files.get(last));
    if (request.url.startsWith("/bot")) return sendJson(response, 200, { ok: true, result: telegram(last, body) });
    if (last === "transcriptions") return sendJson(response, 200, { text: `Recording ${++seen.recordings}.` });
    const delta = await move(body);
    const choices = [{ index: 0, delta, finish_reason: delta.tool_calls ? "tool_calls" : "stop" }];
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(`data: ${JSON.stringify({ choices })}\n\ndata: [DONE]\n\n`);
  });
  return { ...server, seen, files };
}
