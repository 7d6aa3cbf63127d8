import { randomUUID } from "node:crypto";
import { json } from "node:stream/consumers";
import { type Server, sendJson, serve } from "../loopback.ts";
import { type DemoRequest, respond } from "./script.ts";

/** The demo model, behind the Chat Completions protocol, so that it is called as any provider is. */
export function serveDemoModel(): Promise<Server> {
  return serve(0, async (request, response) => {
    const body = (await json(request)) as DemoRequest & { stream?: boolean };
    const move = respond(body);
    const call = "tool" in move && { name: move.tool, arguments: move.arguments };
    const message = call
      ? { role: "assistant", tool_calls: [{ index: 0, id: randomUUID(), type: "function", function: call }] }
      : { role: "assistant", content: "text" in move ? move.text : "" };
    const choice = { index: 0, finish_reason: call ? "tool_calls" : "stop" };
    if (!body.stream) return sendJson(response, 200, { object: "chat.completion", choices: [{ ...choice, message }] });
    const chunk = { object: "chat.completion.chunk", choices: [{ ...choice, delta: message }] };
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(`data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`);
  });
}
