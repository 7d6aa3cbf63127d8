import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { secretsOf } from "../../../infra/secrets.ts";
import { scriptedModel, testAgent } from "../../../infra/testing/index.ts";
import { embeddingModelOf } from "../../../shared/agent/embed-options.ts";
import { defineAgent, secret } from "../../../shared/index.ts";
import { embeddingClient } from "../../../shared/models/embed.ts";
import { spentToday } from "../../../shared/storage/spend.ts";
import { resultOf, resultsIn, tool } from "../../support/agents.ts";

const KEYS = { "tool/OPENAI_API_KEY": "sk-openai-key", "tool/OWN": "sk-own-key" };
const probe = tool("probe", async ({ texts }, ctx) => (await ctx.embed(texts)) ?? "none", {
  input: { type: "object" },
});

async function provider(body, status = 200) {
  const requests = [];
  const server = createServer(async (request, response) => {
    requests.push({ path: request.url, key: request.headers.authorization, body: await json(request) });
    response.writeHead(status, { location: "/elsewhere" }).end(typeof body === "string" ? body : JSON.stringify(body));
  });
  await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
  onTestFinished(() => server.close());
  return { requests, url: `http://127.0.0.1:${server.address().port}/v1` };
}

/** What the model is told of one `ctx.embed`, and what that added to the day's count and to the person's. */
async function embedded(embeddingModel, env = {}, texts = ["a", "b"]) {
  const agent = defineAgent({ name: "test", tools: [probe], embeddingModel, limits: { tokensPerPersonPerDay: 1e6 } });
  const model = scriptedModel([{ call: "probe", input: { texts } }, "Done."]);
  const bot = testAgent(agent, { model });
  const client = embeddingClient(embeddingModelOf(agent, env), env, {
    get: async (kind, name) => KEYS[`${kind}/${name}`],
  });
  bot.host.agent = { ...agent, embedder: client };
  await bot.send("Go.", { user: "ana" });
  const spent = [undefined, "http:ana"].map((person) => spentToday(bot.host.cloud.ports(), "test", person));
  const [result] = resultsIn(model.requests.at(-1));
  return { result, logged: bot.host.warnings.join(), spent: await Promise.all(spent) };
}

const base64 = Buffer.from(new Float32Array([0.5, -2]).buffer).toString("base64");
const answer = (tokens) => ({
  data: [
    { index: 1, embedding: base64 },
    { index: 0, embedding: [1, 0] },
  ],
  usage: { prompt_tokens: tokens },
});

test("floats and base64 come back in the order of the texts, and their tokens count", async () => {
  const [small, large] = [await provider(answer(1)), await provider(answer(5001))];
  const before = await embedded({ id: "e", baseUrl: small.url });
  const { result, spent } = await embedded({ id: "e", baseUrl: `${large.url}/?v=1`, dimensions: 2 });
  expect(JSON.parse(result)).toEqual({
    model: "e",
    vectors: [
      [1, 0],
      [0.5, -2],
    ],
  });
  expect(large.requests).toEqual([
    { path: "/v1/embeddings?v=1", body: { model: "e", input: ["a", "b"], dimensions: 2 } },
  ]);
  expect(spent).toEqual(before.spent.map((tokens) => tokens + 5000));
});

test("OPENAI_API_KEY goes only to the address that the environment names", async () => {
  const { url, requests } = await provider(answer(1));
  await embedded(undefined, { OPENAI_BASE_URL: url, OPENAI_EMBEDDING_MODEL: "e" });
  await embedded({ id: "e", provider: "openai", baseUrl: url });
  await embedded({ id: "e", baseUrl: url, apiKey: secret("OWN") });
  expect(requests.map(({ key }) => key)).toEqual(["Bearer sk-openai-key", undefined, "Bearer sk-own-key"]);
  const declared = secretsOf(defineAgent({ name: "test" }), { OPENAI_EMBEDDING_MODEL: "e" });
  expect(declared).toContainEqual({ kind: "tool", name: "OPENAI_API_KEY", isOptional: false });
});

const indexed = (...indexes) => ({ data: indexes.map((index, at) => ({ index, embedding: [at] })) });

test.each([
  [indexed(1, undefined), "[[1],[0]]"],
  [indexed(2, 1), "[[1],[0]]"],
  [indexed(0, 0), "[[0],[1]]"],
])("the odd indexes of %j are understood", async (body, vectors) => {
  const { result } = await embedded({ id: "e", baseUrl: (await provider(body)).url });
  expect(JSON.parse(result).vectors).toEqual(JSON.parse(vectors));
});

test("vectors of another size than was asked for are refused", async () => {
  const { logged } = await embedded({ id: "e", baseUrl: (await provider(answer(1))).url, dimensions: 256 });
  expect(logged).toMatch('have 2 dimensions, and "dimensions" is 256');
});

test.each([
  [401, { error: { message: "Bad key sk-own-key" } }, /HTTP 401: Bad key \[key\]/],
  [307, "", /HTTP 307/],
  [200, "<h1>Welcome</h1>", /gave no embeddings \(Welcome\)/],
  [200, { data: [{ embedding: [1] }] }, /did not give each text one vector/],
  [200, { data: [{ embedding: [1] }, { embedding: [null] }] }, /did not give each text one vector/],
  [404, "<h1>Not Found</h1>", /HTTP 404: Not Found/],
  [200, indexed(1, 1), /which vector is for which text/],
  [200, indexed(0, 2), /which vector is for which text/],
  [200, indexed(0, "last"), /which vector is for which text/],
])(
  "an answer of %i with %j is a clear error, of which the model hears none of the provider's words",
  async (status, body, problem) => {
    const { url, requests } = await provider(body, status);
    const { result, logged } = await embedded({ id: "e", baseUrl: url, apiKey: secret("OWN") });
    expect([result, result + logged]).toEqual([
      expect.stringMatching(/^Error: E_EMBED(?!.*(HTTP|Welcome))/),
      expect.stringMatching(problem),
    ]);
    expect(requests).toHaveLength(1);
  },
);

test("with no embedding model it gives nothing, and still refuses bad input", async () => {
  expect(await resultOf(probe, { texts: ["a"] })).toBe("none");
  expect(await resultOf(probe, { texts: "a" })).toMatch(/takes a list/);
});

test.each([
  [{ id: "e", stream: true }, /no option "stream"/],
  [{ id: "e", baseUrl: "nowhere" }, /embeddingModel: "baseUrl"/],
  [{ id: "e", provider: "bedrock" }, /not signed for Bedrock/],
])("the embedding model %j is refused", (embeddingModel, problem) => {
  expect(() => defineAgent({ name: "test", embeddingModel })).toThrow(problem);
});
