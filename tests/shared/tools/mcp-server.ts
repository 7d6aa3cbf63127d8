import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { onTestFinished } from "vitest";
import { serve } from "../../../infra/local/loopback.ts";
import { withAccounts } from "../../../shared/agent/people.ts";
import { CHECKOUT } from "../../support/folders.ts";

export const scriptOf = (name) => join(CHECKOUT, `node_modules/@modelcontextprotocol/server-${name}/dist/index.js`);
export const contextOf = (signal, id = "http:") => ({ secrets: {}, signal, ...withAccounts({}, id) });
export const says = (text) => ({ content: [{ type: "text", text }] });

/**
 * The official SDK's server on loopback, listing two tools a page. It answers through the fallback handler, which does
 * not check what it sends. `intercept` may take a request over, by returning true.
 */
export async function mcpServer(tools, call = ({ name }) => says(`${name} ran`), options = {}) {
  const fake = { sessions: new Map(), requests: [], calls: [], intercept: () => false };
  const open = async () => {
    const server = new Server({ name: "fake", version: "1" }, { capabilities: { tools: {} } });
    server.fallbackRequestHandler = async ({ method, params }, extra) => {
      if (method === "tools/call") return call(fake.calls[fake.calls.push(params) - 1], extra);
      const from = Number(params?.cursor ?? 0);
      const page = tools.slice(from, from + 2).map((tool) => (typeof tool === "string" ? { name: tool } : tool));
      return { tools: page, nextCursor: from + 2 < tools.length ? String(from + 2) : undefined };
    };
    const transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => fake.sessions.set(id, transport),
      onsessionclosed: (id) => fake.sessions.delete(id),
      ...options,
    });
    await server.connect(transport);
    return transport;
  };
  const { url, close } = await serve(0, async (request, response) => {
    const body = request.method === "POST" ? await json(request) : undefined;
    fake.requests.push({ method: body?.method ?? request.method, headers: request.headers });
    if (fake.intercept(body, response)) return;
    const id = request.headers["mcp-session-id"];
    const transport = id === undefined ? await open() : fake.sessions.get(id);
    if (transport === undefined) response.writeHead(404).end();
    else await transport.handleRequest(request, response, body);
  });
  onTestFinished(close);
  const count = (wanted) => fake.requests.filter(({ method }) => method === wanted).length;
  return Object.assign(fake, { url, close, count });
}

/** The source of a stdio server that logs to stdout, and heeds neither the end of its input nor SIGTERM. */
export const STUBBORN = `
process.on("SIGTERM", () => {});
setInterval(() => {}, 1000);
console.log('Starting\\n{"level":"info"}');
require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  if (params?.name === "crash") console.error("Out of memory"), process.exit(3);
  const progress = { jsonrpc: "2.0", method: "notifications/progress", params: { ...params?._meta, progress: 1 } };
  if (["hang", "ignore"].includes(params?.name)) {
    require("node:fs").writeSync(1, JSON.stringify(progress) + "\\n");
    if (params.name === "hang") Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
    return;
  }
  const result = {
    ping: {},
    initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "s", version: "1" } },
    "tools/list": { tools: [{ name: "pid" }, { name: "crash" }, { name: "hang" }, { name: "ignore" }] },
    "tools/call": { content: [{ type: "text", text: String(process.pid) }] },
  }[method];
  if (id === undefined) return;
  if (result) return console.log(JSON.stringify({ jsonrpc: "2.0", id, result }));
  /* unknown */
  console.log(JSON.stringify({ jsonrpc: "2.0", id, error: { code: -32601, message: "Method not found" } }));
});`;
