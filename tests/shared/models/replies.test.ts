import { describe, expect, test } from "vitest";
import { meantBy } from "../../../shared/engine/meant.ts";
import { asHistory, connected, delta, events, NOW_MS, problemIn, TOOL, USER } from "./harness.ts";

const ask = async (options) => (await connected()).ask(options);
const error = (message, fields) => ({ error: { message, ...fields } });
const HALF = delta({ content: "Half" });
const message = (text, phase) => ({ type: "message", phase, content: [{ type: "output_text", text }] });
const DONE = { type: "response.output_item.done", item: message("Half") };

test.each([
  ["busy", 429, error("Slow down.", { code: "rate_limit_exceeded" })],
  ["busy", 429, { message: "Too many tokens, please wait before trying again." }],
  ["busy", 502, "<h1>Bad Gateway</h1>"],
  ["busy", 498, error("Capacity exceeded.")],
  ["busy", 200, error("Later.", { code: "429", type: "invalid_request_error" })],
  ["credit", 429, error("No.", { type: "insufficient_quota" })],
  ["credit", 429, error("No.", { code: "credit_balance_exhausted" })],
  ["credit", 429, error("No.", { code: "project_spend_limit_exceeded" })],
  ["credit", 429, error("No.", { code: "organization_usage_limit_exceeded" })],
  ["credit", 200, error("No.", { code: 402 })],
  ["overflow", 400, error("No.", { code: "context_length_exceeded" })],
  ["overflow", 400, error("No.", { code: 400, type: "exceed_context_size_error" })],
  ["overflow", 400, { object: "error", message: "This model's maximum context length is 4096 tokens." }],
  ["overflow", 429, error("Request too large for m on tokens per min.", { code: "rate_limit_exceeded" })],
  ["key", 401, ""],
  ["key", 400, [error("API key not valid.", { code: 400 })]],
  ["unknown-model", 400, { message: "Invalid model: m" }],
  ["unknown-model", 200, { error: "Unexpected endpoint or method." }],
  ["unknown-model", 200, "<!doctype html>"],
  ["state", 400, error("No.", { code: "invalid_encrypted_content" })],
  ["state", 400, [error("Function call is missing a thought_signature.")]],
  ["state", 422, { message: { detail: [{ type: "extra_forbidden", loc: ["messages", 2, "reasoning_content"] }] } }],
  ["policy", 400, error("No.", { code: "content_filter" })],
  ["refused", 422, { detail: [{ msg: "Not permitted", input: "What is a context window?" }] }],
])("the class is %s for %i %j, after one request", async (kind, status, body) => {
  const { ask, seen } = await connected();
  expect([(await ask({ status, body })).class, seen.length]).toEqual([kind, 1]);
});

test.each([
  [429, { "retry-after": "90" }, "", 90_000],
  [503, { "retry-after": new Date(NOW_MS + 5000).toUTCString() }, "", 5000],
  [429, { "retry-after-ms": "250", "retry-after": "1" }, "", 250],
  [429, { "retry-after": "soon" }, "", undefined],
  [429, { "x-ratelimit-reset-tokens": "6m0s" }, "", 360_000],
  [429, { "x-ratelimit-reset-tokens": "6m0s", "x-ratelimit-remaining-tokens": "9" }, "", undefined],
  [500, { "x-ratelimit-reset-tokens": "6m0s" }, "", undefined],
  [429, {}, "Please retry in 23.5s.", 23_500],
  [402, { "retry-after": "2" }, "", 2000],
])("%i with %j and %j means a wait of %s ms", async (status, headers, text, retryAfterMs) => {
  expect(await ask({ status, headers, body: error(text) })).toMatchObject({ class: "busy", retryAfterMs });
});

test.each([
  ["chat", "nothing", ""],
  ["chat", "a stream that ends early", events(HALF)],
  ["chat", "a stream cut inside a chunk", `${events(HALF)}data: {"choi`],
  ["chat", "a cut body", '{"choices":[{"message":{"content":"Half'],
  ["chat", "a reset", (response) => response.write(events(HALF), () => response.destroy())],
  ["chat", "an error in a stream", events(HALF, error("No."), "[DONE]")],
  ["chat", "an error event", `${events(HALF)}event: error\ndata: No.\n\n${events("[DONE]")}`],
  ["chat", "an unknown finish", events(delta({ content: "Half" }, "insufficient_system_resource"), "[DONE]")],
  ["responses", "a stream that ends early", events(DONE)],
  ["responses", "an item left open", events(...Array(2).fill({ type: "response.output_item.added" }), DONE, "[DONE]")],
  ["responses", "a failed response", events(DONE, { type: "response.failed", response: error("No.") })],
  ["responses", "an error event", events(DONE, { type: "error", message: "No." }, "[DONE]")],
  ["responses", "a queued response", { status: "queued", output: [] }],
  ["responses", "a deadline", { status: "incomplete", incomplete_details: { reason: "reasoning_deadline_exceeded" } }],
])("in %s, %s is no answer, and may have been charged for", async (api, _case, body) => {
  expect(await ask({ model: { api }, body })).toMatchObject({ class: "busy", wasStarted: true });
});

describe.each(["cyber_policy", "bio_policy"])("%s is a policy's refusal, whatever its words", (code) => {
  const fields = { code, message: "Not within this context window. Please try again in 1s." };
  const thenReset = (text) => (response) => response.write(text, () => response.socket.end());
  const failed = events({ type: "response.failed", response: { error: fields } });
  test.each([
    ["chat", "a 400", { status: 400, body: { error: fields } }],
    ["chat", "a 403", { status: 403, body: { error: fields } }],
    ["chat", "a 429", { status: 429, body: { error: { ...fields, code: null, type: code } } }],
    ["chat", "a stream", { body: events(HALF, { error: fields }) }],
    ["chat", "a stream that then breaks", { body: thenReset(events(HALF, { error: fields })) }],
    ["responses", "a whole body", { body: { status: "failed", error: fields, output: [] } }],
    ["responses", "an error event", { body: `event: error\n${events({ type: "error", ...fields })}` }],
    ["responses", "a failed response", { body: events(DONE) + failed }],
    ["responses", "a stream that then breaks", { body: thenReset(failed) }],
  ])("in %s, as %s", async (api, _case, answer) => {
    expect(await ask({ model: { api }, ...answer })).toMatchObject({ class: "policy" });
  });
});

test.each([
  [400, { status: 400, body: error("No.") }],
  [413, { status: 413, body: "<h1>Too large</h1>" }],
  [502, { status: 502, body: (response) => response.writeHead(502).write("Bad", () => response.socket.end()) }],
  [307, { status: 307, headers: { location: "/elsewhere" } }],
  [699, { status: 699 }],
  [429, { body: events(HALF, error("No.", { code: 429 })) }],
  [413, { body: events(HALF, error("No.", { status: 413 })) }],
  [400, { model: { api: "responses" }, body: events({ type: "error", status: 400, ...error("No.") }) }],
  [undefined, { body: events(HALF) }],
])("a failure has the status %s for %j", async (status, answer) => {
  const failure = await ask(answer);
  expect([failure.kind, failure.status]).toEqual(["failure", status]);
});

test.each([
  ["OpenAI", { prompt_tokens: 1000, total_tokens: 1005, prompt_tokens_details: { cached_tokens: 400 } }, 400],
  ["Responses", { input_tokens: 1000, input_tokens_details: { cached_tokens: 400 } }, 400],
  ["DeepSeek", { prompt_tokens: 1000, prompt_cache_hit_tokens: 400, prompt_cache_miss_tokens: 600 }, 400],
  ["Mistral", { prompt_tokens: 1000, num_cached_tokens: 400 }, 400],
  ["Anthropic", { input_tokens: 500, cache_read_input_tokens: 400, cache_creation_input_tokens: 100 }, 400, 100],
  ["a gateway that adds it in", { prompt_tokens: 1000, total_tokens: 1005, cache_read_input_tokens: 400 }, 400],
  ["one that has it in the total", { prompt_tokens: 600, total_tokens: 1005, cache_read_input_tokens: 400 }, 400],
  ["one that leaves it out", { prompt_tokens: 100, prompt_tokens_details: { cached_tokens: 900 } }, 900],
  ["one that has cached it all", { prompt_tokens: 0, cache_read_input_tokens: 1000 }, 1000],
  [
    "one that counts a token as written and read",
    { prompt_tokens: 1000, prompt_tokens_details: { cached_tokens: 900, cache_write_tokens: 900 } },
    900,
    900,
  ],
])("the input includes the cache once, as %s reports it", async (...[_who, usage, cachedTokens, cacheWriteTokens]) => {
  const reply = await ask({ body: events(HALF, { choices: [], usage: { completion_tokens: 5, ...usage } }, "[DONE]") });
  expect(reply.usage).toEqual({ inputTokens: 1000, outputTokens: 5, cachedTokens, cacheWriteTokens });
});

test.each([
  [true, { provider: "openai" }],
  [true, {}],
  [true, { baseUrl: "https://r.openai.azure.com/openai/v1" }],
  [true, { provider: "bedrock" }],
  [true, { provider: "deepseek" }],
  [true, { provider: "gemini" }],
  [true, { provider: "vllm", baseUrl: "https://models.example/v1" }],
  [false, { provider: "ollama", baseUrl: "https://models.example/v1" }],
  [false, { provider: "llama.cpp", baseUrl: "https://models.example/v1" }],
  [false, { provider: "openrouter" }],
  [false, { baseUrl: "https://models.example/v1" }],
  [false, { provider: "openai", baseUrl: "https://models.example/v1" }],
  [false, { provider: "openai", extraBody: { truncation: "auto" } }],
  [false, { provider: "vllm", baseUrl: "https://models.example/v1", extraBody: { truncate_prompt_tokens: 99 } }],
])("isPromptWhole is %s for %j", async (isPromptWhole, model) => {
  const reply = await ask({ model: { api: "chat", baseUrl: undefined, ...model }, body: events(HALF, "[DONE]") });
  expect(reply).toMatchObject({ kind: "reply", isPromptWhole });
});

test.each([
  ["chat", events(delta({ content: "a\ud83d" }), delta({ content: "\ude00\ud83d" }), "[DONE]"), { text: "a😀\ufffd" }],
  ["chat", { choices: [{ message: { content: null, refusal: "No." } }] }, { text: "No.", usage: undefined }],
  ["chat", events(HALF, delta({}, "length")), { text: "Half", cut: true }],
  ["chat", events(HALF, delta({}, "content_filter: RECITATION")), { cut: true }],
  ["chat", events(delta({}, "function_call_filter: MALFORMED_FUNCTION_CALL")), { class: "garbled" }],
  [
    "chat",
    events(HALF, { choices: [], usage: { prompt_tokens: 5, completion_tokens: 1, total_tokens: 9 } }, "[DONE]"),
    { usage: { inputTokens: 5, outputTokens: 4 } },
  ],
  ["responses", { output: [message("Hm.", "commentary"), message("Yes.", "final_answer")] }, { answer: "Yes." }],
  ["responses", { output: [{ type: "message", content: [{ type: "refusal", refusal: "No." }] }] }, { answer: "No." }],
  ["responses", { status: "incomplete", incomplete_details: { reason: "max_output_tokens" } }, { cut: true }],
])("in %s, %j gives %j", async (api, body, expected) => {
  expect(await ask({ model: { api }, body })).toMatchObject(expected);
});

const piece = (index, id, name, args) => delta({ tool_calls: [{ index, id, function: { name, arguments: args } }] });

test.each([
  ["mixed", [piece(0, "1", "a", "{"), piece(1, "2", "b", "{"), piece(0, "", "", "}"), piece(1, "", "", "}")]],
  ["with no index", [piece(null, "1", "a", "{"), piece(null, "", "", "}"), piece(null, "2", "b", "{}")]],
  ["with one index and no id", [piece(0, "", "a", "{}"), piece(0, "", "b", ""), piece(0, "", "", "{}")]],
  ["named in each piece", [piece(0, "1", "a", "{"), piece(0, "1", "a", "}"), piece(1, "1", "b", {})]],
])("calls are joined from pieces %s, though the reply says stop", async (_case, pieces) => {
  const { calls } = await ask({ body: events(...pieces, delta({}, "stop")) });
  expect(calls.map((call) => call.tool + call.arguments)).toEqual(["a{}", "b{}"]);
});

test.each([
  [
    "",
    "Not found.",
    "HTTP 404: Not found, from POST URL/chat/completions; the base URL has no path, so it may need /v1",
  ],
  ["", "No such model", "HTTP 404: No such model, from POST URL/chat/completions"],
  ["/v2?code=hush", "No /v2?code=hush for a-long-key", "HTTP 404: No /v2 for [key], from POST URL/v2/chat/completions"],
])("a 404 at %j names the address, and no key or query", async (path, text, reason) => {
  const { ask, url } = await connected();
  const failure = await ask({ model: { baseUrl: url + path, apiKey: "a-long-key" }, status: 404, body: error(text) });
  expect(failure).toMatchObject({ class: "unknown-model", reason: reason.replace("URL", url) });
});

test("a redirect is reported and not followed", async () => {
  const other = await connected();
  const failure = await ask({ status: 307, headers: { location: `${other.url}/v1?code=hush` } });
  expect([failure.reason, other.seen]).toEqual([expect.stringContaining(`moved to ${other.url}/v1, from`), []]);
});

test.each(["two\nlines", "“quoted”"])("the key %j is a bad key, and is not repeated", async (apiKey) => {
  expect(await ask({ model: { apiKey } })).toMatchObject({
    class: "key",
    reason: expect.not.stringMatching(/two|quot/),
  });
});

const WRITTEN = '<think>Hm.</think><tool_call>{"name":"Look","arguments":{}}</tool_call>';

test.each([
  ["chat", events(delta({ content: WRITTEN }, "stop"))],
  ["responses", { output: [{ type: "message", id: "m", content: [{ type: "output_text", text: WRITTEN }] }] }],
])("over %s, a call that was written as text goes back as a call", async (api, body) => {
  const { ask, requestFor } = await connected();
  const reply = await ask({ model: { api }, body });
  const meant = meantBy({ purpose: "ask", system: "", messages: [USER], tools: [TOOL] }, reply);
  const request = await requestFor({ model: { api }, messages: [USER, asHistory({ ...reply, ...meant })] });
  expect(problemIn(request)).toBeUndefined();
  expect(JSON.stringify(request)).toContain('"name":"look","arguments":"{}"');
  expect(JSON.stringify(request)).not.toContain("<tool_call>");
});

test("a count that no reply can have is no count, and a nesting that nothing can store is a failure", async () => {
  const { ask } = await connected();
  const reply = (message, usage) => `{"choices":[{"message":${message},"finish_reason":"stop"}],"usage":${usage}}`;
  const counted = await ask({ body: reply('{"content":"Hi."}', '{"prompt_tokens":9.5,"completion_tokens":1e308}') });
  expect(counted.usage).toEqual({ inputTokens: 10, outputTokens: 0 });
  const deep = `{"extra_content":${'{"a":'.repeat(20_000)}1${"}".repeat(20_000)}}`;
  expect(await ask({ body: reply(deep, "null") })).toMatchObject({
    kind: "failure",
    reason: "the reply was not valid JSON",
  });
});
