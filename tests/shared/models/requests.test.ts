import { createHash, createHmac } from "node:crypto";
import fc from "fast-check";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { checkModel } from "../../../shared/agent/model-options.ts";
import { modelSettings } from "../../../shared/agent/model-settings.ts";
import { PROVIDERS } from "../../../shared/agent/providers.ts";
import { bedrockSigner } from "../../../shared/aws/bedrock.ts";
import { ADAPTERS } from "../../../shared/models/client.ts";
import { AWS, asHistory, connected, delta, events, IMAGE, problemIn, specification, TOOL, USER } from "./harness.ts";

const departures = specification();
const REASONING = { type: "reasoning", id: "rs_1", summary: [], encrypted_content: "STATE" };
const CALL = { type: "function_call", id: "fc_1", call_id: "call_1", name: "look", arguments: "{}" };
const said = (text, phase) => ({
  type: "message",
  id: "msg_1",
  role: "assistant",
  status: "completed",
  phase,
  content: [{ type: "output_text", text, annotations: [], logprobs: [] }],
});
const calling = (fields) => ({
  tool_calls: [{ id: "call_1", function: { name: "look", arguments: "{}" }, ...fields }],
});
const signed = (thought_signature) => ({ extra_content: { google: { thought_signature } } });
const WITH_STATE = {
  chat: events(delta({ reasoning_content: "STATE", ...calling(signed("STATE")) }, "stop")),
  responses: { status: "completed", output: [REASONING, said("Looking.", "commentary"), CALL] },
};

describe.skipIf(!departures)("OpenAI's specification", () => {
  test.each([undefined, ...Object.keys(PROVIDERS)])("holds for every kind of request to %s", async (provider) => {
    const { ask, requestFor } = await connected();
    for (const api of ["chat", "responses"]) {
      const reply = await ask({ model: { provider, api }, body: WITH_STATE[api] });
      const full = { messages: [{ ...USER, images: [IMAGE] }, asHistory(reply), USER], tools: [TOOL] };
      for (const more of [
        {},
        { stream: false },
        { maxOutputTokens: 99, reasoningEffort: "low", alternateRoles: true },
      ]) {
        for (const prompt of [{}, full, { ...full, isPlain: true }]) {
          const request = await requestFor({ model: { provider, api, ...more }, personKey: "who", ...prompt });
          expect([problemIn(request), departures(request)]).toEqual([undefined, []]);
          expect(JSON.stringify(request).includes("data:image/png;base64,AAAA")).toBe("messages" in prompt);
        }
      }
    }
  });

  test.each([
    { messages: [{ role: "tool", content: "No id." }] },
    { messages: [{ role: "user", content: [{ type: "image_url", image_url: "not an object" }] }] },
    { input: [{ type: "function_call", name: "look", arguments: "{}" }] },
    { input: [{ type: "reasoning", id: "rs_1" }] },
    { input: "Hello", tools: [{ type: "function", ...TOOL }] },
  ])("does not hold for %j", (request) => {
    expect(departures({ model: "m", ...request })).not.toEqual([]);
  });
});

test("for any history, each call has its one result, and the request is well-formed Unicode", async () => {
  const { requestFor, settings } = await connected();
  const text = fc.string({ unit: fc.constantFrom("a", " ", "中", "😀", "\ud83d", "\ude00", "\\", "ud83d", '"') });
  // The last is what our own id "a" becomes on the wire, as if a model had copied it.
  const id = fc.oneof(
    text,
    fc.constantFrom("", "call_1", "\ud83d", "\ude00", "x".repeat(50), "x".repeat(70), "ypeBEsobv"),
  );
  const args = fc.oneof(text, fc.constantFrom("[]", "null", "{"), fc.dictionary(text, text).map(JSON.stringify));
  const item = fc.constantFrom(REASONING, { ...REASONING, encrypted_content: null }, CALL, said("Hm."), said(""));
  const historyFor = ({ api, identity }) => {
    const fields = fc.record(
      api === "chat" ? { reasoning_content: text } : { items: fc.array(item, { maxLength: 4 }) },
    );
    const opaque = fc.option(fc.record({ provider: fc.constantFrom(identity, "other"), fields }), { nil: undefined });
    const result = text.map((value) => `=${value}`);
    const call = fc.record({ id: fc.constantFrom("a", "b"), providerId: id, tool: text, arguments: args, result });
    const own = fc.record({ role: fc.constant("assistant"), text, calls: fc.array(call, { maxLength: 3 }), opaque });
    return fc.array(fc.oneof(own, fc.record({ role: fc.constant("user"), text })), { maxLength: 8 });
  };
  const cases = fc
    .record({
      api: fc.constantFrom("chat", "responses"),
      provider: fc.constantFrom(undefined, "openai", "gemini", "deepseek"),
      alternateRoles: fc.boolean(),
    })
    .chain((model) => fc.tuple(fc.constant(model), historyFor(settings(model))));

  const property = fc.asyncProperty(cases, async ([model, history]) => {
    const request = await requestFor({ model, messages: [USER, ...history] });
    expect([problemIn(request), departures?.(request) ?? []]).toEqual([undefined, []]);
    const sent = request.input ?? request.messages;
    expect(sent.flatMap((one) => one.output ?? (one.role === "tool" ? one.content : []))).toEqual(
      history.flatMap(({ calls = [] }) => calls.map(({ result }) => result.toWellFormed())),
    );
    if (model.alternateRoles && model.api === "chat")
      expect(sent.map(({ role }) => role[0]).join("")).not.toMatch(/uu|aa|tu/);
  });
  await fc.assert(property, { seed: 4, numRuns: 600 });
});

describe("reasoning state", () => {
  async function nextRequest(model, body, next = {}) {
    const { ask, requestFor } = await connected();
    const messages = [USER, asHistory(await ask({ model, body }))];
    return requestFor({ ...next, model: { ...model, ...next.model }, messages });
  }
  const detail = (fields) => ({ reasoning_details: [{ type: "reasoning.text", index: 0, ...fields }] });

  test("Responses items go back whole and in order, as they were when done, and nothing is stored", async () => {
    const { output } = WITH_STATE.responses;
    const body = events(
      { type: "response.output_item.added", item: { ...REASONING, encrypted_content: "ST" } },
      ...output.map((item) => ({ type: "response.output_item.done", item })),
      { type: "response.completed", response: { output: [] } },
    );
    const { input, store, include } = await nextRequest({ api: "responses" }, body);
    expect(input.slice(1)).toEqual([
      ...output,
      { type: "function_call_output", call_id: "call_1", output: "Result 0" },
    ]);
    expect([store, include]).toEqual([false, ["reasoning.encrypted_content"]]);
  });

  test.each([
    ["reasoning that is only an id", [{ type: "reasoning", id: "rs_1", summary: [] }, said("Yes.")]],
    ["reasoning that led to the provider's own tool", [REASONING, { type: "web_search_call" }, said("Yes.")]],
    ["content that is a string", [{ ...said(""), content: "Yes." }]],
  ])("a reply with %s goes back as plain text", async (_case, output) => {
    const { input } = await nextRequest({ api: "responses" }, { output });
    expect(input.slice(1)).toEqual([{ type: "message", role: "assistant", content: "Yes." }]);
  });

  test.each([
    [undefined, [{ reasoning_content: "a" }, { reasoning_content: "b" }, calling()], { reasoning_content: "ab" }],
    ["deepseek", [calling()], { reasoning_content: "" }],
    ["vllm", [{ reasoning: "a" }, calling()], { reasoning: "a" }],
    [
      "openrouter",
      [detail({ text: "a" }), detail({ text: "b" }), detail({ signature: "s" }), calling()],
      detail({ text: "ab", signature: "s" }),
    ],
    ["gemini", [calling(), { tool_calls: [signed("s")] }], calling(signed("s"))],
    ["gemini", [calling()], calling(signed("skip_thought_signature_validator"))],
  ])("%s gets back what it wants of %j", async (provider, deltas, expected) => {
    const { messages } = await nextRequest({ provider }, events(...deltas.map((fields) => delta(fields)), "[DONE]"));
    expect(messages[2]).toMatchObject(expected);
  });

  test.each(["chat", "responses"])("in %s it goes to no other model, nor to one that refused it", async (api) => {
    const hasState = async (next) =>
      JSON.stringify(await nextRequest({ api }, WITH_STATE[api], next)).includes("STATE");
    const nexts = [{}, { model: { id: "other" } }, { isPlain: true }];
    expect(await Promise.all(nexts.map(hasState))).toEqual([true, false, false]);
  });
});

describe("settings", () => {
  const sent = { model: "m", messages: expect.any(Array), stream: true, stream_options: { include_usage: true } };

  test.each([
    [{ provider: "gemini" }, {}],
    [{ provider: "ollama", maxOutputTokens: 99 }, { max_tokens: 99 }],
    [
      { provider: "openai", maxOutputTokens: 99 },
      { max_completion_tokens: 99, prompt_cache_key: "key" },
    ],
    [
      { reasoningEffort: "none", extraBody: { temperature: 0 } },
      { reasoning_effort: "none", temperature: 0 },
    ],
  ])("%j adds only %j", async (model, fields) => {
    const { requestFor } = await connected();
    expect(await requestFor({ model: { api: "chat", ...model } })).toEqual({ ...sent, ...fields });
  });

  test.each([
    [{}, "https://api.openai.com/v1/responses", "OPENAI_API_KEY"],
    [{ baseUrl: "https://api.openai.com/v1/" }, "https://api.openai.com/v1/responses", "none"],
    [{ provider: "bedrock" }, "https://bedrock-runtime.eu-west-1.amazonaws.com/openai/v1/chat/completions", "aws"],
    [{ baseUrl: "https://api.deepseek.com" }, "https://api.deepseek.com/chat/completions", "DEEPSEEK_API_KEY"],
    [{ provider: "ollama" }, "http://127.0.0.1:11434/v1/chat/completions", "none"],
    [
      { baseUrl: "https://r.openai.azure.com/openai/deployments/d?api-version=2024-10-21" },
      "https://r.openai.azure.com/openai/deployments/d/chat/completions?api-version=2024-10-21",
      "AZURE_OPENAI_API_KEY",
    ],
    [
      { baseUrl: "https://r.openai.azure.com/openai/v1", api: "chat" },
      "https://r.openai.azure.com/openai/v1/chat/completions",
      "AZURE_OPENAI_API_KEY",
    ],
    [
      { baseUrl: "https://r.openai.azure.com/openai/v1?api-version=preview" },
      "https://r.openai.azure.com/openai/v1/responses?api-version=preview",
      "AZURE_OPENAI_API_KEY",
    ],
  ])("%j means %s, with %s", (model, url, key) => {
    const settings = modelSettings({ id: "m", ...model }, AWS);
    const { authentication } = settings;
    const request = ADAPTERS[settings.api].request({ messages: [], tools: [] }, settings);
    expect([request.url.href, authentication.key?.secretName ?? authentication.kind]).toEqual([url, key]);
  });

  test.each(["openai", "azure", "bedrock", undefined])(
    "%s gets safety_identifier only if it is OpenAI",
    async (provider) => {
      const { requestFor } = await connected();
      for (const api of ["chat", "responses"]) {
        const request = await requestFor({ model: { provider, api }, personKey: "who" });
        expect(request.safety_identifier).toBe(provider === "openai" ? "who" : undefined);
      }
    },
  );

  test.each([
    { provider: "azure", baseUrl: "https://r.openai.azure.com/openai/v1" },
    { provider: "bedrock", baseUrl: undefined, id: "us.openai.gpt-5.6-terra" },
  ])("a turn that %j began under Chat Completions goes on under Responses", async (model) => {
    const { ask, requestFor } = await connected();
    const stored = asHistory(await ask({ model: { ...model, api: "chat" }, body: WITH_STATE.chat }));
    const request = await requestFor({ model, messages: [USER, stored], tools: [TOOL] });
    expect([problemIn(request), departures?.(request) ?? []]).toEqual([undefined, []]);
    expect(request.input.slice(1)).toEqual([
      { type: "function_call", call_id: expect.any(String), name: "look", arguments: "{}" },
      { type: "function_call_output", call_id: expect.any(String), output: "Result 0" },
    ]);
  });

  test("an address with a password is refused", () => {
    expect(() => checkModel("model", { baseUrl: "http://me:pass@localhost/v1" })).toThrow("no user name or password");
  });

  test("OpenAI's key and headers go to no address set in code", async () => {
    onTestFinished(() => vi.unstubAllEnvs());
    for (const name of ["API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"]) vi.stubEnv(`OPENAI_${name}`, "the-OPENAI");
    vi.stubEnv("OPENAI_CUSTOM_HEADERS", "x-key: the-OPENAI\nauthorization: the-OPENAI");
    const { ask, seen, url } = await connected();
    for (const provider of [undefined, ...Object.keys(PROVIDERS)]) await ask({ model: { provider } });
    expect(seen).toHaveLength(11);
    expect(JSON.stringify(seen)).not.toContain("the-OPENAI");
    await ask({ model: { baseUrl: undefined }, env: { OPENAI_BASE_URL: url } });
    expect(seen.at(-1).headers.authorization).toBe("Bearer the-OPENAI_API_KEY");
  });
});

describe("Bedrock", () => {
  test("a request carries the role's signature of its very path, query and body", async () => {
    const { ask, seen, url } = await connected();
    const model = { provider: "bedrock", baseUrl: `${url}/openai/v1?a=b` };
    await ask({ model, messages: [{ role: "user", text: "你好" }] });
    const [{ headers, raw, url: path }] = seen;
    const [, scope, names, signature] =
      /^AWS4-HMAC-SHA256 Credential=dummy-id\/(.+), SignedHeaders=(.+), Signature=(.+)$/.exec(headers.authorization);
    expect(scope).toMatch(/^\d{8}\/eu-west-1\/bedrock\/aws4_request$/);
    expect(names).toMatch(/host;.*x-amz-security-token/);

    const sha = (text) => createHash("sha256").update(text).digest("hex");
    const lines = names.split(";").map((name) => `${name}:${headers[name]}`);
    const canonical = ["POST", ...path.split("?"), ...lines, "", names, sha(raw)].join("\n");
    const toSign = ["AWS4-HMAC-SHA256", headers["x-amz-date"], scope, sha(canonical)].join("\n");
    const hmac = (key, text) => createHmac("sha256", key).update(text).digest();
    expect(signature).toBe([...scope.split("/"), toSign].reduce(hmac, "AWS4dummy-secret").toString("hex"));
  });

  test("the host names the region and the service", async () => {
    const headers = await bedrockSigner({ env: AWS })(new URL("https://bedrock-mantle.us-west-2.api.aws/v1"), "{}");
    expect(headers.authorization).toContain("/us-west-2/bedrock-mantle/");
  });
});

test("a prompt holds the latest images that fit in 15 MB, and says that there were more", async () => {
  const { clientOf, requestFor } = await connected();
  const sizes = { old: 1, a: 5 * 2 ** 20, b: 5 * 2 ** 20, c: 5 * 2 ** 20 - 1, d: 1 };
  const blobs = { get: async (key) => Buffer.alloc(sizes[key.slice("bytes/".length)]) };
  const showing = (...names) => ({ ...USER, images: names.map((name) => ({ ...IMAGE, blob: `bytes/${name}` })) });
  const request = await requestFor({
    client: clientOf({ api: "chat" }, {}, { blobs }),
    messages: [showing("old", "a", "b"), asHistory({ text: "Seen.", calls: [] }), showing("c", "d")],
  });
  const parts = request.messages.flatMap(({ content }) => content);
  const sent = parts.flatMap(({ image_url }) =>
    image_url ? Buffer.byteLength(image_url.url.split(",")[1], "base64") : [],
  );
  expect(sent).toEqual([sizes.a, sizes.b, sizes.c, sizes.d]);
  expect(parts.map(({ text }) => text).join()).toContain("1 more image before these, which you are not shown");
});
