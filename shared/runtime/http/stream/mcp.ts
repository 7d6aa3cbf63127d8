import { type CallToolResult, createMcpHandler, McpServer, type ServerContext } from "@modelcontextprotocol/server";
import * as z from "zod";
import { warnOf } from "../../../base/logger.ts";
import { Refusal } from "../refusal.ts";
import { NAME_CHARS_MAX } from "../request.ts";
import type { Chat } from "./chat.ts";
import { type Piece, Prose, withLinks } from "./pieces.ts";

// The agent as an MCP server with one tool. It keeps no state of the protocol's own.

const Question = z.object({
  text: z.string().describe("What to say to the agent."),
  session: z
    .optional(z.string().min(1).max(NAME_CHARS_MAX))
    .describe("The conversation to go on with. Leave it out for a new one."),
});

export function serve(chat: Chat): Promise<Response> {
  return createMcpHandler(() => {
    const server = new McpServer({ name: chat.agent, version: "1" });
    const description = `Send a message to the agent "${chat.agent}", and wait for its answer.`;
    server.registerTool("ask", { description, inputSchema: Question }, (question, ctx) =>
      ask(chat, question, ctx).catch((error: unknown) => {
        if (error instanceof Refusal) throw error;
        warnOf(chat.ports, "A request failed.", error);
        throw new Error("E_UNAVAILABLE: Storage could not be reached. Try again.");
      }),
    );
    return server;
  }).fetch(chat.request);
}

async function ask(
  chat: Chat,
  { text, session: given }: z.infer<typeof Question>,
  { mcpReq }: ServerContext,
): Promise<CallToolResult> {
  const session = given ?? `mcp-${chat.ports.randomId()}`;
  const at = await chat.open(session, '"session"');
  const id = await chat.send(at, { id: `message_${chat.ports.randomId()}`, text, images: [] });
  const [prose, progressToken] = [new Prose(), mcpReq._meta?.progressToken];
  let progress = 0;
  for await (const piece of withLinks(chat.follow(await chat.find(at, { ids: [id] }), mcpReq.signal))) {
    if (piece.kind === "text") prose.add(piece);
    if (piece.kind === "retract") prose.retract();
    const message = progressOf(piece);
    if (progressToken !== undefined && message !== undefined)
      await mcpReq.notify({
        method: "notifications/progress",
        params: { progressToken, progress: ++progress, message },
      });
    if (piece.kind !== "end") continue;

    const { failure, waitingFor, output } = piece;
    const words = [prose.text, failure?.message, waitingFor && prose.text === "" && `Waiting for: ${waitingFor}.`];
    const answer = words.filter(Boolean).join("\n\n");
    const texts = [answer, ...(given === undefined ? [`To go on, pass "session": "${session}".`] : [])];
    return {
      content: texts.map((each) => ({ type: "text", text: each })),
      structuredContent: { text: answer, session, waitingFor, output },
      isError: failure !== undefined,
    };
  }
  throw new Refusal(410, "E_CANCELLED", "The request was cancelled. The turn goes on.");
}

function progressOf(piece: Piece): string | undefined {
  if (piece.kind === "text") return piece.delta;
  if (piece.kind === "call") return `Calling ${piece.tool}.`;
  return piece.kind === "progress" ? piece.status : piece.kind === "alive" ? "" : undefined;
}
