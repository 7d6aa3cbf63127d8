import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { createMcpHandler, fromJsonSchema, McpServer } from "@modelcontextprotocol/server";
import { expect, onTestFinished, test } from "vitest";
import { serve } from "../../../infra/local/loopback.ts";
import { runTool } from "../../../shared/index.ts";
import { mcp } from "../../../shared/tools/index.ts";
import { collect, gate } from "../../support/agents.ts";
import { CHECKOUT } from "../../support/folders.ts";
import { contextOf, mcpServer, STUBBORN, says } from "./mcp-server.ts";

const run = async (tool, input) => (await collect(runTool(tool, input))).at(-1).origin;
const node = (...args) => mcp({ name: "s", command: process.execPath, args, cwd: CHECKOUT });

/** The official SDK's server of revision 2026-07-28, which refuses the `initialize` handshake. */
async function newerServer(call, properties = {}) {
  const closed = gate();
  const open = () => {
    const server = new McpServer({ name: "fake", version: "1" });
    server.registerTool("go", { inputSchema: fromJsonSchema({ type: "object", properties }) }, call);
    return server;
  };
  const handler = createMcpHandler(open, { legacy: "reject" });
  const { url, close } = await serve(0, async (request, response) => {
    const { method, headers } = request;
    if (headers["mcp-method"] === "tools/call") response.on("close", closed.open);
    const answer = await handler.fetch(new Request(url, { method, headers, body: await buffer(request) }));
    Readable.from(answer.body ?? []).pipe(response.writeHead(answer.status, Object.fromEntries(answer.headers)));
  });
  onTestFinished(close);
  return { tool: (await mcp({ name: "s", url }))[0], closed: closed.opened };
}

test.each([{}, { "x-mcp-header": "Region" }])("a server of 2026-07-28 alone is called, with %j", async (header) => {
  const { tool } = await newerServer(({ region }) => says(`In ${region}`), { region: { type: "string", ...header } });
  expect(await run(tool, { region: "华东" })).toBe("In 华东");
});

test("a call to such a server is cancelled by closing its stream", async () => {
  const [started, stop] = [gate(), new AbortController()];
  const { tool, closed } = await newerServer(() => new Promise(() => started.open()));
  const running = collect(tool.run({}, contextOf(stop.signal)));
  await started.opened;
  stop.abort(new Error("Stopped"));
  await expect(running).rejects.toThrow("Stopped");
  await closed;
});

test("an older server that fails at the probe gets the handshake", async () => {
  const server = await mcpServer(["go"]);
  server.intercept = (body, response) => body?.method === "server/discover" && response.writeHead(500).end();
  expect(await run((await mcp({ name: "s", url: server.url }))[0])).toBe("go ran");
});

const EXIT_LATE = "Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2100); process.exit(1);";

const newerProgram = (startMs) => `
import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
await new Promise((resolve) => setTimeout(resolve, ${startMs}));
serveStdio(() => {
  const server = new McpServer({ name: "s", version: "1" });
  server.registerTool("pid", {}, () => ({ content: [{ type: "text", text: String(process.pid) }] }));
  server.registerTool("hang", {}, async ({ mcpReq }) => {
    await mcpReq.notify({ method: "notifications/progress", params: { progressToken: mcpReq._meta.progressToken, progress: 1 } });
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
  });
  return server;
}, { legacy: "reject" });`;

test.each([
  ["speaks 2026-07-28 alone", ["--input-type=module", "-e", newerProgram(0)]],
  ["does so, and is slow to start", ["--input-type=module", "-e", newerProgram(2100)]],
  ["exits at the probe", ["-e", STUBBORN.replace("/* unknown */", "process.exit(1);")]],
  ["exits at the probe, late", ["-e", STUBBORN.replace("/* unknown */", EXIT_LATE)]],
  ["ignores the probe", ["-e", STUBBORN.replace("/* unknown */", "return;")]],
])("a stdio server that %s is listed and called", async (_case, args) => {
  expect(await run((await node(...args))[0])).toMatch(/^\d+$/);
});

test("a stdio server of 2026-07-28 that hangs is started again", async () => {
  const [pid, hang] = await node("--input-type=module", "-e", newerProgram(0));
  const [first, stop] = [await run(pid), new AbortController()];
  const parts = hang.run({}, contextOf(stop.signal));
  await parts.next();
  stop.abort(new Error("Stopped"));
  await expect(collect(parts)).rejects.toThrow("Stopped");
  expect(await run(pid)).not.toBe(first);
});
