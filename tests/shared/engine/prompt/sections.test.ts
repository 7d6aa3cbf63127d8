import { expect, test, vi } from "vitest";
import { setUp, textIn, tool } from "../../../support/agents.ts";

const POSITIONS = ["system", "before-history", "before-input", "after-input"];
const layout = ({ messages }) => messages.map(({ role, text }) => `${role}: ${text}`);
const section = (name, promptPosition, formatPrompt, options) =>
  tool(name, () => "ran", { promptPosition, formatPrompt, ...options });

test("all four positions stand in their places, on every request, and never enter the history", async () => {
  const tools = [section("a", POSITIONS, ({ position }) => `<${position}>`), section("b", "system", () => "<b>")];
  const { bot, model } = setUp(["One.", { call: "a" }, "Two."], { tools });
  await bot.send("First.");
  await bot.send("Second.");
  expect(layout(model.requests[2])).toEqual([
    "system: Be of use.\n\n<system>\n\n<b>",
    "user: <before-history>",
    "user: First.",
    "assistant: One.",
    "user: <before-input>",
    "user: Second.",
    "user: <after-input>",
    "assistant: ",
    "tool: ran",
  ]);
  expect(JSON.stringify(await bot.read())).not.toContain("<");
});

test("a section that throws or is empty costs only itself, and the model is told of the first", async () => {
  const tools = [() => JSON.parse("{"), () => " ", () => undefined, () => "kept"].map((format, index) =>
    section(`t${index}`, "before-input", format),
  );
  const { bot, model } = setUp(["Done."], { tools });
  await bot.send("Go.");
  expect(textIn(model.requests[0])).toMatch(/^Be of use\.\n\[The section of t0 is missing here.*\]\n\nkept\nGo\.$/);
  expect(bot.host.warnings).toEqual([expect.stringMatching(/before-input section of t0 was left out/)]);
});

test("each section has a cap, all together have another, and a cut says so", async () => {
  const huge = () => "😀".repeat(100_000);
  const tools = [
    section("default", "system", huge),
    section("small", "before-history", () => "stays whole"),
    ...[1, 2, 3].map((index) => section(`greedy${index}`, "after-input", huge, { promptTokensMax: 100_000 })),
    section("modest", "before-input", huge, { promptTokensMax: 50 }),
  ];
  const { bot, model } = setUp(["Done."], { tools });
  expect(await bot.send("Go.")).toEqual(["Done."]);
  const [system, small, modest] = model.requests[0].messages.map(({ text }) => text);
  expect([small, modest]).toEqual(["stays whole", expect.stringMatching(/^(😀){20,36}… \[[\d,]+ more characters\]$/u)]);
  expect(Buffer.byteLength(system) / 4).toBeLessThan(8000 / 16);
  expect(Buffer.byteLength(textIn(model.requests[0])) / 4).toBeLessThan(8000 / 4);
});

const recall = (name, prepare, options) =>
  section(name, "before-input", ({ state }) => state.get("text"), { prepare, ...options });

test("prepare fills the state once a turn, before its first request", async () => {
  const prepare = vi.fn(({ state, intermediate }) => state.set("text", `About ${intermediate.messages.at(-1).text}`));
  const { bot, model } = setUp([{ call: "memory" }, "One.", "Two."], {
    tools: [recall("memory", prepare, { mergeContext: true })],
  });
  await bot.send("cats");
  await bot.send("dogs");
  expect(model.requests.map((request) => textIn(request).match(/About \w+/g))).toEqual([
    ["About cats"],
    ["About cats"],
    ["About dogs"],
  ]);
  expect(prepare).toHaveBeenCalledTimes(2);
});

test("a slow or failed prepare is said to be missing, and the others count", async () => {
  const set = (text, then) => (ctx) => ctx.state.set("text", text) ?? then?.();
  const tools = [
    recall(
      "slow",
      set("slow", () => new Promise(() => {})),
    ),
    recall(
      "bad",
      set("bad", () => Promise.reject()),
    ),
    recall("good", set("good")),
  ];
  const { bot, model } = setUp(["Done."], { tools });
  await bot.post("Go.");
  await bot.clock.advance(5001);
  expect(model.requests.map(textIn)).toEqual([
    expect.stringMatching(/^Be of use\.\n\[.* slow is missing.*\]\n\n\[.* bad is missing.*\]\n\ngood\nGo\.$/),
  ]);
  expect(bot.host.warnings).toHaveLength(2);
});

test("a turn goes on without a prepare that kills every process, the waiting step too", async () => {
  const { bot, model } = setUp(["Done."], { tools: [recall("fatal", () => bot.crash())] });
  await bot.post("Go.");
  await bot.clock.advance(68_001);
  expect(model.requests.map(textIn)).toEqual([expect.stringMatching(/^Be of use\.\n\[.* fatal is missing.*\]\nGo\.$/)]);
});
