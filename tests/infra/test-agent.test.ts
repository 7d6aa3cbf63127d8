import { once } from "node:events";
import { json } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import { OpenAI } from "openai/client";
import { beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { sendJson, serve } from "../../infra/local/loopback.ts";
import { scriptedModel, testAgent } from "../../infra/testing/index.ts";
import { defineAgent, defineTool, secret } from "../../shared/index.ts";
import { AWS } from "../shared/models/harness.ts";
import { folderWith } from "../support/folders.ts";
import { strictModel } from "../support/strict-model.ts";

const PNG =
  "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const tool = (more) => defineTool({ name: "door_code", description: "Look it up.", run: () => "4711", ...more });
const agentWith = (more) => defineAgent({ name: "a", tools: [tool()], ...more });
const useTool = ({ messages }) =>
  messages.at(-1).role === "tool" ? `It is ${messages.at(-1).content}.` : { call: "door_code" };
const setEnv = (env) => Object.entries(env).map(([name, value]) => vi.stubEnv(name, value));
const writeEnv = (text) => process.chdir(folderWith({ ".env": text }));

async function served(respond = useTool) {
  const server = await strictModel(respond);
  onTestFinished(server.close);
  return { ...server, model: { id: "m", baseUrl: server.url } };
}

// Whoever runs these tests may have a real provider set.
beforeEach(() => {
  const before = process.cwd();
  writeEnv("");
  for (const name of ["MODEL", "EMBEDDING_MODEL", "BASE_URL", "API_KEY"]) vi.stubEnv(`OPENAI_${name}`, undefined);
  return () => {
    process.chdir(before);
    vi.unstubAllEnvs();
  };
});

test.each([
  ["no options", (model) => testAgent(agentWith({ model }))],
  ["empty options", (model) => testAgent(agentWith({ model }), {})],
  ["settings in place of the agent's", (model) => testAgent(agentWith({ model: { id: "other" } }), { model })],
  ["the agent's settings again", (model) => testAgent(agentWith({ model }), { model: agentWith({ model }).model })],
  [
    "the environment",
    ({ baseUrl }) => setEnv({ OPENAI_MODEL: "m", OPENAI_BASE_URL: baseUrl }) && testAgent(agentWith()),
  ],
  [".env", ({ baseUrl }) => writeEnv(`OPENAI_MODEL=m\nOPENAI_BASE_URL=${baseUrl}`) ?? testAgent(agentWith())],
  ["Bedrock", (model) => setEnv(AWS) && testAgent(agentWith({ model: { ...model, provider: "bedrock" } }))],
])("a real model holds a conversation, given %s", async (_way, start) => {
  const { model, requests, refusals } = await served();
  const bot = start(model);
  expect([await bot.send("The code?"), await bot.send("Again?")]).toEqual([["It is 4711."], ["It is 4711."]]);
  expect([requests.map((request) => request.model), refusals]).toEqual([["m", "m", "m", "m"], []]);
});

test("a model's key comes from secrets, the environment or .env, and a tool's from secrets alone", async () => {
  const { model, headers } = await served();
  const tools = [tool({ secrets: { key: secret("MODELS_KEY") }, run: (_input, ctx) => ctx.secrets.key })];
  const agent = agentWith({ tools, model: { ...model, apiKey: secret("MODELS_KEY") } });
  const outcome = async (options) => [...(await testAgent(agent, options).send("Hi")), headers.at(-1).authorization];

  expect(() => testAgent(agent)).toThrow("E_SECRET_MISSING: MODELS_KEY is not set");
  writeEnv("MODELS_KEY=file");
  expect(await outcome()).toEqual([expect.stringContaining("E_SECRET_MISSING"), "Bearer file"]);
  expect(process.env.MODELS_KEY).toBeUndefined();
  setEnv({ MODELS_KEY: "shell" });
  expect(await outcome()).toEqual([expect.stringContaining("E_SECRET_MISSING"), "Bearer shell"]);
  expect(await outcome({ secrets: { MODELS_KEY: "given" } })).toEqual(["It is given.", "Bearer given"]);
});

test("a script asks no real model, whatever the environment names", async () => {
  const { url, requests } = await served();
  setEnv({ OPENAI_MODEL: "m", OPENAI_BASE_URL: url });
  expect(await testAgent(agentWith(), { model: scriptedModel(["Scripted."]) }).send("Hi")).toEqual(["Scripted."]);
  expect(requests).toEqual([]);
});

test("images, the fallback model and the embedding model are real too, unless embed stands in", async () => {
  const other = await serve(0, async (request, response) => {
    await json(request);
    if (request.url === "/embeddings") return sendJson(response, 200, { data: [{ embedding: [7] }] });
    sendJson(response, 402, { error: { message: "No credit." } });
  });
  onTestFinished(other.close);
  const agent = agentWith({
    model: { id: "first", baseUrl: other.url },
    fallbackModel: (await served()).model,
    embeddingModel: { id: "e", baseUrl: other.url },
    tools: [tool({ run: async (_input, ctx) => String((await ctx.embed(["door"])).vectors) })],
  });
  expect(await testAgent(agent, { embed: () => [[8]] }).send("Hi")).toEqual(["It is 8."]);
  expect(await testAgent(agent).send("Hi")).toEqual(["It is 7."]);

  const { model, requests } = await served(() => "A dot.");
  await testAgent(agentWith({ model })).send("What is it?", { images: [PNG] });
  expect(JSON.stringify(requests[0])).toContain(PNG);
});

test.each([
  ["send", (bot) => bot.run()],
  ["advance", (bot) => bot.clock.advance(3_600_000)],
])("in %s, the clock does not get ahead of a slow reply", async (_call, run) => {
  const leads = [];
  const { model, requests } = await served(async (request) => {
    const [fakeMs, realMs] = [bot.clock.now(), performance.now()];
    await setTimeout(1200);
    leads.push(bot.clock.now() - fakeMs - (performance.now() - realMs));
    return useTool(request);
  });
  const bot = testAgent(agentWith({ model }));
  await bot.post("The code?");
  await run(bot);
  expect([(await bot.read()).messages.at(-1).text, requests.length]).toEqual(["It is 4711.", 2]);
  // One tick may have begun before the request came. A clock that skips would lead by the step's whole timeout.
  expect(Math.max(...leads)).toBeLessThan(10_000);
});

test("a rate limit is sat out in real time, so the next try can succeed", async () => {
  let opensAtMs = 0;
  const { model, requests } = await served(() => {
    opensAtMs ||= performance.now() + 1500;
    if (performance.now() >= opensAtMs) return "At last.";
    return (response) => response.writeHead(429, { "retry-after": "2" }).end("Slow down.");
  });
  expect([await testAgent(agentWith({ model })).send("Hi"), requests.length]).toEqual([["At last."], 2]);
});

test("a server that is down ends the turn as unavailable", async () => {
  const { model, requests } = await served(() => (response) => response.destroy());
  const replies = await testAgent(agentWith({ model })).send("Hi");
  expect([replies, requests.length]).toEqual([[expect.stringContaining("E_MODEL_UNAVAILABLE")], 7]);
});

test("a policy's refusal inside a stream is not tried again", async () => {
  const error = { code: "cyber_policy", message: "No." };
  const { model, requests } = await served(() => (response) => response.end(`data: ${JSON.stringify({ error })}\n\n`));
  const replies = await testAgent(agentWith({ model, fallbackModel: model })).send("Hi");
  expect([replies, requests.length]).toEqual([[expect.stringContaining("E_MODEL_POLICY")], 1]);
});

test("a crash hangs up on the model, and the turn goes on", async () => {
  const closings = [];
  const { model } = await served((_request, count) =>
    count > 1 ? "Back." : (response) => closings.push(once(response, "close")),
  );
  const bot = testAgent(agentWith({ model }));
  await bot.post("Hi");
  await bot.run(() => closings.length > 0);
  bot.crash();
  await closings[0];
  await bot.run();
  expect((await bot.read()).messages.at(-1).text).toBe("Back.");
});

test.each([
  ["an id", "a-model"],
  ["a list of moves", ["Hi."]],
  ["the function itself", scriptedModel],
  ["a promise", Promise.resolve(scriptedModel([]))],
  ["an SDK's client", new OpenAI({ apiKey: "hush" })],
  ["null", null],
])("%s is no model, and the error says what is", (_what, model) => {
  const start = () => testAgent(agentWith(), { model });
  expect(start).toThrow(/^E_DEFINITION: testAgent: "model" is not valid\. It must be what scriptedModel.* or a real/);
});

test.each([
  [{ model: { model: "m" } }, {}, 'E_DEFINITION: testAgent, model: there is no option "model"'],
  [{ model: { id: "m", extraBody: { tools: [{ name: "door_code" }] } } }, {}, 'two tools named "door_code"'],
  [undefined, {}, "E_MODEL_MISSING: testAgent has no model to ask"],
  [undefined, { OPENAI_BASE_URL: "http://127.0.0.1:1" }, "E_MODEL_MISSING: No model is named"],
  [undefined, { OPENAI_MODEL: "m", OPENAI_BASE_URL: "nowhere" }, "E_MODEL_URL"],
])("%j with the environment %j is refused at once", (options, env, error) => {
  setEnv(env);
  expect(() => testAgent(agentWith(), options)).toThrow(error);
});
