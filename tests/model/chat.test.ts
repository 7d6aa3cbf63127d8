import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { chatModel } from "../../shared/model/chat.ts";
import { modelSettings } from "../../shared/model/settings.ts";
import { systemClock } from "../../shared/time/clock.ts";
import { recorded } from "../support/recorded.ts";
import { strictModel } from "../support/strict-model.ts";

const HELLO = { purpose: "ask", system: "", tools: [], messages: [{ role: "user", text: "Hello" }] };

async function client(respond, options = (url) => [{ id: "m", baseUrl: url }, {}]) {
  const server = await strictModel(respond);
  onTestFinished(server.close);
  const secrets = { get: async (_kind, name) => ({ OPENAI_API_KEY: "the-openai-key" })[name] };
  const model = chatModel(() => modelSettings(...options(server.url)), { secrets, clock: systemClock });
  return { server, ask: (prompt = HELLO, signal = new AbortController().signal) => model(prompt, signal) };
}

const raw = (status, body, headers) => () => (response) => response.writeHead(status, headers).end(body);
const events = (...chunks) => chunks.map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join("");
const delta = (fields, finish_reason) => ({ choices: [{ delta: fields, finish_reason }] });
const error = (fields) => JSON.stringify({ error: { message: "No.", ...fields } });

test("a streamed reply is joined, though a character is split between chunks", async () => {
  const { ask, server } = await client(() => "a😀b");
  expect(await ask()).toMatchObject({ kind: "reply", text: "a😀b", usage: { inputTokens: expect.any(Number) } });
  expect(server.requests).toEqual([
    {
      model: "m",
      messages: [{ role: "user", content: "Hello" }],
      stream: true,
      stream_options: { include_usage: true },
    },
  ]);
});

test.each([
  ["a stream that ends early", raw(200, events(delta({ content: "Half" }))), true],
  ["a stream cut inside a chunk", raw(200, `${events(delta({ content: "Half" }))}data: {"choi`), true],
  ["a reset connection", () => (response) => response.destroy(), true],
  ["an error inside a stream", raw(200, events(delta({ content: "Half" }), { error: { message: "No." } })), true],
  ["an error inside a 200", raw(200, error({ code: 402 })), false],
  ["a web page", raw(200, "<!doctype html>"), false],
  ["a 503", raw(503, "busy"), true],
  ["a rate limit", raw(429, error({ code: "rate_limit_exceeded" })), true],
  ["no credit", raw(429, error({ type: "insufficient_quota" })), false],
  ["a bad key", raw(401, error({})), false],
])("%s is a failure, after one request", async (_case, respond, temporary) => {
  const { ask, server } = await client(respond);
  expect(await ask()).toMatchObject({ kind: "failure", temporary });
  expect(server.requests).toHaveLength(1);
});

test("Retry-After is passed on, and a stalled stream ends with the signal", async () => {
  expect((await (await client(raw(429, error({}), { "retry-after": "90" }))).ask()).retryAfterMs).toBe(90_000);
  const late = new AbortController();
  const { ask } = await client(
    () => (response) => response.write(events(delta({ content: "Half" })), () => late.abort()),
  );
  expect(await ask(HELLO, late.signal)).toMatchObject({ kind: "failure", temporary: true });
});

test("calls are told apart by id where a stream gives no index", async () => {
  const call = (id, name, args) => delta({ tool_calls: [{ id, function: { name, arguments: args } }] });
  const { ask } = await client(
    raw(200, events(call("1", "a", "{"), call("", "", "}"), call("2", "b", "{}"), delta({}, "stop"))),
  );
  expect((await ask()).calls).toMatchObject([
    { tool: "a", arguments: "{}" },
    { tool: "b", arguments: "{}" },
  ]);
});

test("a model's bad ids, names and arguments do not poison later requests", async () => {
  const { ask, server } = await client(() => "Fine.");
  const calls = ["good", "good", "", "x".repeat(50)].map((providerId, index) => ({
    id: `ours${index}`,
    providerId,
    tool: "no such.tool",
    arguments: "{broken",
    result: "Error",
  }));
  await ask({ ...HELLO, messages: [...HELLO.messages, { role: "assistant", text: "", calls }] });
  const sent = server.requests[0].messages[1].tool_calls;
  expect(sent.map(({ id }) => id)).toEqual(["good", "ours1", "ours2", "ours3"]);
  expect(sent[0].function).toEqual({ name: "no_such_tool", arguments: "{}" });
  expect(server.refusals).toEqual([]);
});

test("OPENAI_API_KEY goes to the environment's provider, and never to a baseUrl set in code", async () => {
  vi.stubEnv("OPENAI_API_KEY", "the-openai-key").stubEnv("OPENAI_ORG_ID", "the-openai-org");
  const inCode = await client(() => "Fine.");
  const inEnvironment = await client(
    () => "Fine.",
    (url) => [{}, { OPENAI_MODEL: "m", OPENAI_BASE_URL: url }],
  );
  await Promise.all([inCode.ask(), inEnvironment.ask()]);
  expect(JSON.stringify(inCode.server.headers)).not.toMatch(/the-openai|authorization/);
  expect(inEnvironment.server.headers[0].authorization).toBe("Bearer the-openai-key");
});

const replies = recorded("model-replies");

test.skipIf(!replies)("every recorded Chat Completions reply gives its expected text, calls or failure", async () => {
  const lines = ["pydantic-ai", "vercel-ai"].flatMap((name) =>
    readFileSync(join(replies, `${name}.jsonl`), "utf8")
      .trim()
      .split("\n"),
  );
  const recordings = lines.map((line) => JSON.parse(line)).filter(({ api }) => api === "chat");
  const { ask } = await client((_request, count) => {
    const { status, body } = recordings[count - 1];
    return raw(status, typeof body === "string" ? body : JSON.stringify(body))();
  });
  expect(recordings.length).toBeGreaterThan(300);
  for (const { id, expected } of recordings) {
    const reply = await ask();
    const toolCalls = reply.calls?.map((call) => ({ name: call.tool, arguments: JSON.parse(call.arguments || "{}") }));
    expect.soft(reply.kind === "failure" ? { error: true } : { text: reply.text, toolCalls }, id).toEqual(expected);
  }
});
