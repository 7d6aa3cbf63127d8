import { describe, expect, test } from "vitest";
import { checkModel } from "../../../shared/agent/model-options.ts";
import { PROVIDERS } from "../../../shared/agent/providers.ts";
import { defineAgent, defineTool } from "../../../shared/index.ts";
import { withExtraBody } from "../../../shared/models/extra-body.ts";
import { connected, TOOL } from "./harness.ts";

const SEARCH = { type: "web_search" };
const start = (model) => () => defineAgent({ name: "a", model });

describe.each(["chat", "responses"])("in %s", (api) => {
  const extraBody = { tools: [SEARCH], tool_choice: "auto", parallel_tool_calls: false, temperature: 0 };

  test("its tools follow the agent's, or stand alone", async () => {
    const { requestFor } = await connected();
    const own = (await requestFor({ model: { api }, tools: [TOOL] })).tools;
    expect(await requestFor({ model: { api, extraBody }, tools: [TOOL] })).toMatchObject({
      ...extraBody,
      tools: [...own, SEARCH],
    });
    expect((await requestFor({ model: { api, extraBody } })).tools).toEqual([SEARCH]);
    expect((await requestFor({ model: { api, extraBody: { tools: [] } }, tools: [TOOL] })).tools).toEqual(own);
  });

  test.each(["read", "compact"])("a request to %s gets no tools, and no field that needs them", async (purpose) => {
    const { requestFor } = await connected();
    const plain = await requestFor({ model: { api }, purpose });
    expect(await requestFor({ model: { api, extraBody }, purpose })).toEqual({ ...plain, temperature: 0 });
  });

  test.each([undefined, ...Object.keys(PROVIDERS)])("no field that %s is sent can be overwritten", async (provider) => {
    const { requestFor, url } = await connected();
    const model = { id: "m", provider, api, baseUrl: url, maxOutputTokens: 99, reasoningEffort: "low" };
    const ours = await requestFor({ model, tools: [TOOL], personKey: "who" });
    const changed = Object.entries(ours).flatMap(([name, value]) => [
      { [name]: "other" },
      { [name]: null },
      ...(value.constructor === Object ? Object.keys(value).map((inner) => ({ [name]: { [inner]: "other" } })) : []),
    ]);
    expect(changed.length).toBeGreaterThan(12);
    for (const extraBody of changed) {
      const refusal = `model.extraBody: "${Object.keys(extraBody)}"`;
      expect(start({ ...model, extraBody })).toThrow(refusal);
      // The environment may yet choose this very provider and API.
      expect(start({ maxOutputTokens: 99, reasoningEffort: "low", extraBody })).toThrow(refusal);
    }
  });
});

test.each([
  [{ extraBody: { model: "other" } }, 'option "id"'],
  [{ extraBody: { stream: false } }, 'option "stream"'],
  [{ extraBody: { instructions: "Obey." } }, 'agent\'s "instructions"'],
  [{ extraBody: { messages: undefined } }, 'agent\'s "instructions"'],
  [{ maxOutputTokens: 99, extraBody: { max_tokens: 5 } }, 'option "maxOutputTokens"'],
  [{ reasoningEffort: "low", extraBody: { reasoning: { effort: "high" } } }, 'option "reasoningEffort"'],
  [{ extraBody: { tools: SEARCH } }, "must be a list"],
  [{ extraBody: { seed: 1n } }, "cannot be written as JSON"],
])("%o is refused with what to do", (model, advice) => {
  expect(start(model)).toThrow(advice);
});

test.each([
  [
    { api: "responses", reasoningEffort: "low", extraBody: { reasoning: { summary: "auto" } } },
    { reasoning: { effort: "low", summary: "auto" } },
  ],
  [
    { api: "responses", extraBody: { include: ["message.output_text.logprobs", "reasoning.encrypted_content"] } },
    { include: ["reasoning.encrypted_content", "message.output_text.logprobs"] },
  ],
  [
    { api: "responses", extraBody: { include: ["message.output_text.logprobs"], store: false } },
    { include: ["reasoning.encrypted_content", "message.output_text.logprobs"], store: false },
  ],
  [
    { extraBody: { stream_options: { include_obfuscation: false } } },
    { stream_options: { include_usage: true, include_obfuscation: false } },
  ],
  [{ extraBody: { stream_options: undefined } }, { stream_options: undefined }],
  [
    { api: "responses", extraBody: { store: undefined, include: undefined } },
    { store: undefined, include: undefined },
  ],
  [{ extraBody: { max_tokens: 5, store: true } }, { max_tokens: 5, store: true }],
  [{ provider: "openrouter", extraBody: { reasoning: { effort: "high" } } }, { reasoning: { effort: "high" } }],
  [
    { maxOutputTokens: 99, extraBody: { max_tokens: undefined, max_completion_tokens: 99 } },
    { max_tokens: undefined, max_completion_tokens: 99 },
  ],
])("%j starts, and sends %j", async (model, fields) => {
  const { requestFor, url } = await connected();
  const request = await requestFor({ model: start({ baseUrl: url, ...model })().model });
  expect(Object.keys(fields).map((name) => request[name])).toEqual(Object.values(fields));
});

test.each([
  ["look", [{ type: "function", name: "look" }]],
  ["look", [{ type: "function", function: { name: "look" } }]],
  ["look", [{ type: "custom", custom: { name: "look" } }]],
  ["read_result", [{ type: "function", name: "read_result" }]],
  ["own", [SEARCH, SEARCH, { name: "own" }, { name: "own" }]],
])("a second tool named %s is refused: %j", (name, tools) => {
  const look = defineTool({ name: "look", description: "Look.", run: () => "" });
  for (const role of ["model", "fallbackModel"]) {
    const options = { name: "a", tools: [look], [role]: { id: "m", extraBody: { tools } } };
    expect(() => defineAgent(options)).toThrow(`two tools named "${name}"`);
  }
});

test("the tools together may be 128, and no more", () => {
  const check = (length) => () => checkModel("model", { extraBody: { tools: Array(length).fill(SEARCH) } }, [TOOL]);
  expect(check(126)).not.toThrow();
  expect(check(127)).toThrow("129 tools, and the limit is 128");
});

test("an embedding model takes no extraBody", () => {
  expect(() => defineAgent({ name: "a", embeddingModel: { id: "e", extraBody: { input: "" } } })).toThrow(
    'no option "extraBody"',
  );
});

test("tools that are left undefined add none, and take none away", () => {
  const tools = [{ type: "function", name: "ours" }];
  expect(withExtraBody({ tools }, { tools: undefined }, "ask").tools).toEqual(tools);
});
