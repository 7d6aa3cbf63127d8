import { expect, test } from "vitest";
import { Random } from "../../../simulation/random.ts";
import { setUp, textIn, tool } from "../../../support/agents.ts";
import { failing, reply, setUpRaw } from "./raw-model.ts";

const HOUR_MS = 3_600_000;
const page = (index) => `<${index}> ${new Random(index).hex(5000)}`;
const compactions = (requests) => requests.filter(({ purpose }) => purpose === "compact");

async function talk(bot, turns, textOf = page) {
  for (let index = 0; index < turns; index++) {
    await bot.post(textOf(index));
    await bot.run();
  }
}

test("a message delivered again after seven days and many compactions is not answered twice", async () => {
  const { bot, model } = setUp(() => "Heard.");
  await bot.send("Hello.", { id: "same" });
  await bot.clock.advance(7 * 24 * HOUR_MS);
  await talk(bot, 15);
  expect(compactions(model.requests).length).toBeGreaterThan(2);
  expect(await bot.send("Hello.", { id: "same" })).toEqual([]);
});

test("each turn is summarised once, each summary builds on the last, and the chat keeps everything", async () => {
  const { bot, model } = setUp(() => "Heard.", { notes: () => `Summary ${compactions(model.requests).length}.` });
  await talk(bot, 12);
  const [all, last] = [compactions(model.requests), model.requests.at(-1)];
  const marks = [...all, last].flatMap((request) =>
    textIn(request)
      .match(/(?<=<)\d+(?=>)/g)
      .map(Number),
  );
  expect(marks).toEqual([...Array(12).keys()]);
  expect(textIn(all[1])).toContain("Summary 1.");
  expect(textIn(last)).toContain(`Summary ${all.length}.`);
  expect((await bot.read()).messages.map(({ text }) => text)).toEqual(marks.flatMap((mark) => [page(mark), "Heard."]));
});

test("a long turn's early rounds are summarised as plain text, with its request and no tools", async () => {
  const script = [...Array(8).fill({ call: "bulky" }), "Done."];
  const { bot, model } = setUp(script, { tools: [tool("bulky", () => page(0))] });
  expect(await bot.send("Count the pages.")).toEqual(["Done."]);
  const [first] = compactions(model.requests);
  expect(first).toMatchObject({ tools: [], messages: [{ role: "system" }, { role: "user" }] });
  expect(textIn(first)).toMatch(/called bulky with \{\}\nResult: <0>.*Count the pages\./s);
  expect(textIn(model.requests.at(-1))).toMatch(/Noted\.\nCount the pages\./);
});

test.each([
  ["an error", failing("busy")],
  ["a refusal", failing("policy")],
  ["an empty summary", reply("<think>Hmm.</think>")],
  ["a summary that was cut off", reply("Half of", { cut: true })],
])("%s from a compaction changes nothing, and a later turn makes up for it", async (_name, bad) => {
  let summary = bad;
  const { bot, requests } = setUpRaw(({ purpose }) => (purpose === "compact" ? summary : reply("Heard.")));
  await talk(bot, 7);
  expect(requests.at(-1).text).toMatch(/^(?!.*summary).*left out.*<6>/);
  expect(bot.host.warnings[0]).toContain("A compaction failed");
  summary = reply("Whole.");
  requests.length = 0;
  expect(await bot.send("Again.")).toEqual(["Heard."]);
  const texts = requests.map(({ text }) => text).join();
  for (let index = 0; index < 7; index++) expect(texts).toContain(page(index));
  expect(requests.at(-1).text).not.toContain("left out");
});

test("a compaction's Retry-After holds back the turn's next request", async () => {
  const wait = failing("busy", { retryAfterMs: 30_000 });
  const { bot, requests } = setUpRaw(({ purpose }) => (purpose === "compact" ? wait : reply("Heard.")));
  await talk(bot, 5);
  expect(requests.at(-1).atMs - compactions(requests)[0].atMs).toBeGreaterThanOrEqual(30_000);
});

test("while the model is down, the fallback compacts", async () => {
  const respond = ({ role }) => (role === "model" ? failing("credit") : reply("Heard."));
  const { bot, requests } = setUpRaw(respond, { fallbackModel: { id: "spare", contextTokens: 8000 } });
  await talk(bot, 5);
  expect(requests.at(-1).text).toContain("A summary of the earlier conversation");
});

test("a summary is asked for at a length that its writer can reach", async () => {
  const model = { contextTokens: 8000, maxOutputTokens: 300 };
  const { bot, requests } = setUpRaw(() => reply("Heard."), { model });
  await talk(bot, 5);
  expect(compactions(requests)[0].text).toContain("at most 100 words");
});

test.each([
  ["Chinese at a token a character, with no usage", "中文".repeat(700), 1, false],
  ["text of twice the usual density, once usage has shown it", "word ".repeat(400), 1 / 1.75, true],
])("%s never overflows", async (_name, text, tokensPerChar, reports) => {
  const tokensIn = (request) => Math.ceil(request.text.length * tokensPerChar);
  const usage = (request) => (reports ? { inputTokens: tokensIn(request), outputTokens: 2 } : undefined);
  const { bot, requests } = setUpRaw((request) => reply("Heard.", { usage: usage(request) }));
  await talk(bot, 20, () => text);
  expect(compactions(requests).length).toBeGreaterThan(1);
  expect(Math.max(...requests.map(tokensIn))).toBeLessThan(8000);
});

test("a window that is smaller than the settings say is learnt from refusals, and then kept to", async () => {
  const isOver = ({ text }) => text.length / 4 > 6000;
  const { bot, requests } = setUpRaw((request) => (isOver(request) ? failing("overflow") : reply("Heard.")), {
    model: { contextTokens: 128_000 },
  });
  await talk(bot, 20);
  expect((await bot.read()).messages.filter(({ text }) => text === "Heard.")).toHaveLength(20);
  expect(requests.filter(isOver)).toHaveLength(1);
});

test.each([
  ["refuses every prompt", "", page(0)],
  ["refuses what cannot be made smaller", "word ".repeat(2500), "Go."],
])("after a provider that %s has been mended, the whole window is used again", async (_name, instructions, text) => {
  let answer = failing("overflow");
  const { bot, requests } = setUpRaw(() => answer, { instructions });
  expect(await bot.send(text)).toEqual([expect.stringContaining("E_PROMPT_TOO_LARGE")]);
  answer = reply("Heard.");
  expect(await bot.send(page(1))).toEqual(["Heard."]);
  expect(requests.at(-1).text).toContain(page(1));
});
