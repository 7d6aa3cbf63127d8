import { expect, test } from "vitest";
import { setUp, textIn, tool } from "../../../support/agents.ts";

const fail = () => {
  throw new Error("The wiki is down.");
};
const policy = (prepare, options) =>
  tool("policy", () => {}, {
    prepare,
    promptPosition: "system",
    formatPrompt: ({ state }) => state.get("text"),
    prepareRequired: true,
    ...options,
  });
const FAILED = expect.stringMatching(/^E_PREPARE_FAILED: I could not load.*Reference: turn_\w+$/);

test("a required prepare is tried again, alone and after a pause, until it succeeds", async () => {
  const [times, others] = [[], []];
  const flaky = ({ state }) => (times.push(bot.clock.now()) < 3 ? fail() : state.set("text", "No refunds."));
  const tools = [policy(flaky), tool("other", () => {}, { prepare: () => void others.push(1) })];
  const { bot, model } = setUp(["Done."], { tools });
  await bot.post("Go.");
  await bot.clock.advance(60_000);
  expect(times.map((atMs) => atMs - times[0])).toEqual([0, 1000, 3000]);
  expect([model.requests.map(textIn), others]).toEqual([["Be of use.\n\nNo refunds.\nGo."], [1]]);
});

test.each([
  ["throws", () => ({ prepare: fail }), "The wiki is down."],
  ["hangs", () => ({ prepare: () => new Promise(() => {}) }), "it took over 5 s"],
  ["kills its process", (crash) => ({ prepare: crash }), "it did not answer within 8 s"],
  ["has a section that throws", () => ({ prepare() {}, formatPrompt: fail }), "The wiki is down."],
])("one that %s fails the turn, and the model is never asked", async (_how, optionsOf, cause) => {
  const { bot, model } = setUp([], {
    tools: [
      policy(
        undefined,
        optionsOf(() => bot.crash()),
      ),
    ],
  });
  await bot.post("Go.");
  await bot.clock.advance(180_000);
  expect((await bot.read()).messages.map(({ text }) => text)).toEqual(["Go.", FAILED]);
  expect(bot.host.warnings.join("\n")).toMatch(new RegExp(`section of policy could not be loaded \\(.*${cause}`));
  expect(model.requests).toEqual([]);
});

test("an earlier turn's section does not stand in for a required one", async () => {
  let turns = 0;
  const { bot } = setUp(["One."], { tools: [policy(({ state }) => (turns++ ? fail() : state.set("text", "Old.")))] });
  expect([await bot.send("Go."), await bot.send("Again.")]).toEqual([["One."], [FAILED]]);
});

test("of one that is not required, the model is told that it is old, in that turn alone", async () => {
  let turns = 0;
  const prepare = ({ state }) => (++turns === 2 ? fail() : state.set("text", `Rules ${turns}.`));
  const { bot, model } = setUp(() => "Done.", { tools: [policy(prepare, { prepareRequired: false })] });
  for (const text of ["One.", "Two.", "Three."]) await bot.send(text);
  expect(model.requests.map(({ messages }) => messages[0].text.replace("Be of use.\n\n", ""))).toEqual([
    "Rules 1.",
    expect.stringMatching(/^\[The current section of policy is missing.*\]\nRules 1\.$/),
    "Rules 3.",
  ]);
});

test("prepareRequired needs a prepare", () => {
  expect(() => policy(undefined)).toThrow(/"prepareRequired" has nothing to wait for/);
});
