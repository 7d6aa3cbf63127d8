import { describe, expect, test } from "vitest";
import { failureOf } from "../../../../shared/models/failure.ts";
import { tool } from "../../../support/agents.ts";
import { calling, failing, reply, setUpRaw } from "./raw-model.ts";

const rolesOf = (requests) => requests.map(({ role }) => role);
const first = (answer) => (_request, count) => (count === 1 ? answer : reply("Fine."));

test.each([
  ["credit", "E_MODEL_CREDIT", 1],
  ["key", "E_MODEL_KEY", 1],
  ["access", "E_MODEL_ACCESS", 1],
  ["unknown-model", "E_MODEL_UNKNOWN", 1],
  ["refused", "E_MODEL_REFUSED", 1],
  ["policy", "E_MODEL_POLICY", 1],
  ["overflow", "E_PROMPT_TOO_LARGE", 1],
  ["state", "E_MODEL_REFUSED", 2],
  ["garbled", "E_MODEL_UNAVAILABLE", 3],
  ["busy", "E_MODEL_UNAVAILABLE", 7],
])("a lasting %s failure tells the person and the operator %s, and the session goes on", async (kind, code, tries) => {
  const { bot } = setUpRaw((_request, count) => (count <= tries ? failing(kind) : reply("Fine.")));
  expect(await bot.send("Go.")).toEqual([expect.stringMatching(new RegExp(`^${code}: (?!.*as planned)`))]);
  expect(bot.host.warnings).toEqual([expect.stringMatching(new RegExp(`${code}.*as planned`))]);
  expect(await bot.send("Again.")).toEqual(["Fine."]);
});

test.each([20_000, 40 * 60_000])("a Retry-After of %i ms is waited out", async (retryAfterMs) => {
  const { bot, requests } = setUpRaw(first(failing("busy", { retryAfterMs })));
  expect(await bot.send("Go.")).toEqual(["Fine."]);
  expect(Math.floor((requests[1].atMs - requests[0].atMs) / 10_000)).toBe(retryAfterMs / 10_000);
});

test("a Retry-After of over an hour ends the turn", async () => {
  const { bot } = setUpRaw(first(failing("busy", { retryAfterMs: 86_400_000 })));
  expect(await bot.send("Go.")).toEqual([expect.stringContaining("E_MODEL_UNAVAILABLE")]);
});

test("content that the provider refuses is left out of later prompts", async () => {
  const { bot } = setUpRaw(({ text }) => (text.includes("forbidden") ? failing("policy") : reply("Fine.")));
  await bot.send("Something forbidden.");
  expect(await bot.send("Hello.")).toEqual(["Fine."]);
});

test("reasoning that the provider refuses is dropped, and not asked for again in that turn", async () => {
  const opaque = { provider: "p", fields: { reasoning_content: "stale" } };
  const { bot, requests } = setUpRaw(({ text }) =>
    text.includes("stale") ? failing("state") : reply("Fine.", { opaque }),
  );
  await bot.send("One.");
  expect(await bot.send("Two.")).toEqual(["Fine."]);
  expect(requests.map(({ isPlain }) => isPlain)).toEqual([false, false, true]);
});

describe("other models", () => {
  const fallbackModel = { id: "spare", contextTokens: 8000 };
  const readingModel = { id: "cheap", contextTokens: 4000 };

  test.each([
    [failing("key"), 1],
    [failing("busy"), 2],
    [failing("busy", { retryAfterMs: 60_000 }), 1],
  ])("after %j the fallback answers, and the next turn tries the model again", async (failure, tries) => {
    const { bot, requests } = setUpRaw(({ role }) => (role === "model" ? failure : reply("Spare.")), { fallbackModel });
    expect([await bot.send("One."), await bot.send("Two.")]).toEqual([["Spare."], ["Spare."]]);
    const turn = [...Array(tries).fill("model"), "fallbackModel"];
    expect(rolesOf(requests)).toEqual([...turn, ...turn]);
    expect(bot.host.warnings[0]).toContain("goes on with the fallbackModel");
  });

  test("the failure of the fallback names it", async () => {
    const { bot } = setUpRaw(() => failing("key"), { fallbackModel });
    await bot.send("Go.");
    expect(bot.host.warnings.at(-1)).toContain("(fallbackModel: as planned)");
  });

  test.each([
    ["reads and compacts, within its own window", reply("Noted."), "readingModel"],
    ["gives way to the model when it fails", failing("unknown-model"), "model"],
  ])("the reading model %s", async (_name, answer, reader) => {
    const { bot, requests } = setUpRaw(({ role }) => (role === "readingModel" ? answer : reply("Fine.")), {
      readingModel,
    });
    for (const words of [10_000, 1500, 1500, 1500, 1500])
      expect(await bot.send("word ".repeat(words))).toEqual(["Fine."]);
    const lastFor = (purpose) => requests.findLast((request) => request.purpose === purpose).role;
    expect(["read", "compact", "ask"].map(lastFor)).toEqual([reader, reader, "model"]);
    for (const { role, text } of requests) if (role === "readingModel") expect(text.length / 4).toBeLessThan(4000);
  });
});

describe("images", () => {
  const images = [`data:image/png;base64,${Buffer.from("89504e470d0a1a0a00000000", "hex").toString("base64")}`];
  const imagesIn = ({ messages }) => messages.flatMap((message) => message.images ?? []).length;

  test.each([
    [{}, 8],
    [{ images: false }, 0],
  ])("a model with %j is shown the latest %i, and is told of the others", async (model, shown) => {
    const { bot, requests } = setUpRaw(() => reply("Fine."), { model });
    for (let index = 0; index < 9; index++) await bot.send("Look.", { images });
    expect(imagesIn(requests.at(-1))).toBe(shown);
    expect(requests.at(-1).messages[0].text).toContain("not shown");
  });

  test.each([
    [400, "Unknown content type.", 0],
    [404, "No endpoints found that support image input", 0],
    [413, "Payload Too Large", 0],
    [500, "image input is not supported", 0],
    [429, "Rate limit reached for input images per minute", 1],
    [503, "Provisioned throughput is used up", 1],
    [503, "llama-3.2-vision is overloaded", 1],
  ])("after HTTP %i, %s, the next request has %i", async (status, message, left) => {
    const { bot, requests } = setUpRaw(first(failureOf(status, message)));
    const notices = left === 0 ? [expect.stringContaining("E_IMAGE_REFUSED")] : [];
    expect(await bot.send("Look.", { images })).toEqual([...notices, "Fine."]);
    await bot.send("And now?");
    expect(requests.map(imagesIn)).toEqual([1, left, 1]);
  });

  test("a refusal that has another cause blames no image, and loses none", async () => {
    const { bot, requests } = setUpRaw((_request, count) =>
      count < 3 ? failureOf(400, "Bad temperature.") : reply("Fine."),
    );
    expect(await bot.send("Look.", { images })).toEqual([expect.stringContaining("E_MODEL_REFUSED")]);
    await bot.send("And now?");
    expect(requests.map(imagesIn)).toEqual([1, 0, 1]);
  });

  test("an old image that is refused does not cost a new one, or a second notice", async () => {
    const { bot, requests } = setUpRaw(({ messages }) => (messages[0].images ? failureOf(400, "No.") : reply("Fine.")));
    await bot.send("Look.", { images });
    expect(await bot.send("This one, then.", { images })).toEqual(["Fine."]);
    expect(requests.at(-1).messages.at(-1).images).toHaveLength(1);
  });

  test("the fallback is shown what the model refused", async () => {
    const respond = ({ role }) => (role === "model" ? failureOf(400, "No.") : reply("Seen."));
    const { bot, requests } = setUpRaw(respond, { fallbackModel: { id: "spare" } });
    expect([await bot.send("Look.", { images }), requests.map(imagesIn)]).toEqual([["Seen."], [1, 0, 1]]);
  });
});

describe("a server that cuts the prompt in silence", () => {
  const model = { contextTokens: 128_000 };
  const counting = (tokensOf, rest) => (request) => {
    const chars = request.messages.reduce((total, { text }) => total + text.length, 0);
    return reply(`Read ${chars}.`, { usage: { inputTokens: Math.ceil(tokensOf(chars)), outputTokens: 5 }, ...rest });
  };

  test("has its answer thrown away, its window learnt, and the operator warned", async () => {
    const { bot, requests } = setUpRaw(
      counting((chars) => Math.min(4096, chars / 4)),
      { model },
    );
    expect(await bot.send("Some words. ".repeat(5000))).toEqual([expect.stringMatching(/^Read \d{3,4}\.$/)]);
    await bot.send("More words. ".repeat(5000));
    expect(requests.filter(({ text }) => text.length / 4 > 4096)).toEqual([requests[0]]);
    expect(bot.host.warnings).toEqual([
      expect.stringMatching(/cut the prompt: it read only 4096 .*OLLAMA_CONTEXT_LENGTH/),
    ]);
  });

  test.each([
    ["prose", "The committee considered international arrangements. ", counting((chars) => chars / 6.5)],
    ["Hindi", "यह एक लंबा वाक्य है जिसमें कई शब्द हैं। ", counting((chars) => chars / 4)],
    ["Chinese", "这是一个很长的句子，里面有许多常见的词语。", counting((chars) => chars / 2)],
    ["a table's rules", `${"-".repeat(60)}\n${" ".repeat(40)}x\n`, counting((chars) => chars / 25)],
    ["anything, by a server that does not count", "Some words. ", counting(() => 10)],
    ["anything, by a provider that never cuts", "Some words. ", counting(() => 4096, { isPromptWhole: true })],
  ])("is not taken for one that counts few tokens in %s", async (_what, text, respond) => {
    const { bot, requests } = setUpRaw(respond, { model });
    await bot.send(text.repeat(60_000 / text.length));
    expect([requests.length, bot.host.warnings]).toEqual([1, []]);
  });
});

test("calls in a reply that was cut off never run", async () => {
  let runs = 0;
  const { bot } = setUpRaw(first(calling("act", { text: "I will", cut: true })), {
    tools: [tool("act", () => runs++)],
  });
  expect(await bot.send("Go.")).toEqual([expect.stringMatching(/^I will.*cut off/s)]);
  expect(runs).toBe(0);
});
