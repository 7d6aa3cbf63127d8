import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import { startHost } from "../../../infra/local/host.ts";
import { serve } from "../../../infra/local/loopback.ts";
import { defineAgent } from "../../../shared/index.ts";
import { agentTool } from "../../../shared/tools/index.ts";
import { tool } from "../../support/agents.ts";
import { strictModel } from "../../support/strict-model.ts";

const [TRACE, PARENT] = ["4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"];

/** An agent that calls a sub-agent, whose tool must be approved, on a local host with a collector beside it. */
async function traced(env = {}, answer = (response) => response.end()) {
  const [exports, warnings, seen] = [[], [], []];
  const collector = await serve(0, async (request, response) => {
    exports.push({ url: request.url, headers: request.headers, body: await buffer(request) });
    answer(response);
  });
  const model = await strictModel(({ messages, tools }) => {
    if (messages.at(-1).role === "tool") return "PRIVATE answer";
    return { call: tools[0].function.name, input: { task: "PRIVATE task" } };
  });
  const look = tool("look", (_, { traceparent }) => seen.push(traceparent) && "PRIVATE result", {
    input: { type: "object" },
  });
  const agent = defineAgent({ name: "shop", tools: [agentTool(defineAgent({ name: "helper", tools: [look] }))] });
  const dataDir = mkdtempSync(join(tmpdir(), "wakeloop-traces-"));
  const host = await startHost({
    agent,
    dataDir,
    warn: (text) => warnings.push(text),
    env: { OPENAI_BASE_URL: model.url, OPENAI_MODEL: "a-model", OTEL_EXPORTER_OTLP_ENDPOINT: collector.url, ...env },
  });
  onTestFinished(async () => {
    await host.close();
    await Promise.all([model.close(), collector.close()]);
    rmSync(dataDir, { recursive: true });
  });
  const send = async (more = {}) => {
    const [url, headers] = [
      `${host.door.url}/v1/sessions/a/messages`,
      { authorization: `Bearer ${host.door.token}`, ...more },
    ];
    const { id } = await (await fetch(url, { method: "POST", headers, body: '{"text":"PRIVATE question"}' })).json();
    const read = async () => (await fetch(`${url}?awaiting=${id}`, { headers })).json();
    await vi.waitFor(async () => expect((await read()).status).toBe("idle"), { timeout: 120_000, interval: 100 });
    return (await read()).messages.at(-1).text;
  };
  const spans = () =>
    exports
      .flatMap(({ body }) => JSON.parse(body).resourceSpans.flatMap(({ scopeSpans }) => scopeSpans[0].spans))
      .map((span) => ({
        ...span,
        attributes: Object.fromEntries(span.attributes.map(({ key, value }) => [key, Object.values(value)[0]])),
      }));
  const ended = (count) =>
    vi.waitFor(
      () => expect(exports.filter(({ body }) => body.includes("invoke_agent shop")).length).toBe(count),
      60_000,
    );
  return { send, spans, ended, exports, warnings, seen };
}

const AS_JSON = { OTEL_EXPORTER_OTLP_PROTOCOL: "http/json", OTEL_EXPORTER_OTLP_TIMEOUT: "10000" };

test("a turn is one trace under its caller's span, across functions and sub-agents, with usage and no words", async () => {
  const { send, spans, ended, exports, seen } = await traced({
    ...AS_JSON,
    OTEL_EXPORTER_OTLP_HEADERS: "x-team=a,Authorization=Basic%20abc=",
  });
  await send({ traceparent: `00-${TRACE}-${PARENT}-01` });
  await ended(1);
  const all = spans().sort((a, b) => Number(BigInt(a.startTimeUnixNano) - BigInt(b.startTimeUnixNano)));
  const tree = (id, depth) =>
    all
      .filter(({ parentSpanId }) => parentSpanId === id)
      .flatMap(({ name, spanId }) => [" ".repeat(depth) + name, ...tree(spanId, depth + 1)]);
  expect(tree(PARENT, 0)).toEqual([
    "invoke_agent shop",
    " chat a-model",
    " execute_tool helper",
    "  run helper",
    "  invoke_agent helper",
    "   chat a-model",
    "   execute_tool look",
    "    run look",
    "   chat a-model",
    " chat a-model",
  ]);
  expect([all.length, [...new Set(all.map(({ traceId }) => traceId))]]).toEqual([10, [TRACE]]);

  const named = (name) => all.find((span) => span.name === name);
  const root = named("invoke_agent shop");
  const chats = all.filter(({ name, parentSpanId }) => name.startsWith("chat") && parentSpanId === root.spanId);
  const input = ({ attributes }) => attributes["gen_ai.usage.input_tokens"];
  expect([input(chats[0]) > 0, input(root)]).toEqual([true, input(chats[0]) + input(chats[1])]);
  expect(chats[0].attributes).toMatchObject({
    "gen_ai.operation.name": "chat",
    "gen_ai.request.model": "a-model",
    "gen_ai.conversation.id": "http:a",
  });
  expect(seen).toEqual([`00-${TRACE}-${named("execute_tool look").spanId}-01`]);
  for (const { url, headers, body } of exports)
    expect([url, headers["x-team"], headers.authorization, body.includes("PRIVATE")]).toEqual([
      "/v1/traces",
      "a",
      "Basic abc=",
      false,
    ]);
});

test("words are there when asked for, each turn has its own trace, and a caller can leave one out", async () => {
  const { send, spans, ended } = await traced({
    ...AS_JSON,
    OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT: "true",
  });
  await send({ traceparent: `00-${TRACE}-${PARENT}-00` });
  await send({ traceparent: "not one" });
  await send();
  await ended(2);
  const roots = spans().filter(({ name }) => name === "invoke_agent shop");
  expect([roots.map(({ parentSpanId }) => parentSpanId), new Set(spans().map(({ traceId }) => traceId)).size]).toEqual([
    [undefined, undefined],
    2,
  ]);
  expect(JSON.parse(roots[0].attributes["gen_ai.input.messages"])).toEqual([
    { role: "user", parts: [{ type: "text", content: "PRIVATE question" }] },
  ]);
  expect(spans().find(({ name }) => name === "execute_tool look").attributes["gen_ai.tool.call.result"]).toBe(
    "PRIVATE result",
  );
});

test.each([
  ["refuses", (response) => response.writeHead(503).end()],
  ["hangs", () => {}],
  ["drops the connection", (response) => response.destroy()],
])("a collector that %s fails no turn, and is soon left alone", async (_, answer) => {
  const { send, exports, warnings } = await traced({}, answer);
  expect(await send()).toBe("PRIVATE answer");
  await vi.waitFor(() => expect(warnings.length).toBe(2), 60_000);
  expect([exports.length < 5, exports[0].headers["content-type"]]).toEqual([true, "application/x-protobuf"]);
  expect(warnings[0]).toContain("Spans could not be exported");
});
