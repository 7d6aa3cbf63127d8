import { expect, test } from "vitest";
import { scriptedModel, testAgent } from "wakeloop/testing";
import agent from "./agent.ts";
import { maskCards } from "./cards.ts";

const answer = (text: string, resolved = true): string => JSON.stringify({ answer: text, resolved });

test("only the pro plan has express shipping", async () => {
  const expedite = { call: "expedite", input: { id: "A-100" } };
  const model = scriptedModel([expedite, answer("It is on its way."), expedite, answer("I cannot.", false)]);
  const bot = testAgent(agent, { model });

  expect(await bot.send("Hurry, please.", { user: "ana", session: "ana" })).toEqual(["It is on its way."]);
  await bot.send("Hurry, please.", { user: "bo", session: "bo" });

  expect(model.requests[1]?.messages.at(-1)?.text).toBe("A-100 goes by express.");
  expect(model.requests[3]?.messages.at(-1)?.text).toContain('There is no tool named "expedite"');
  expect((await bot.read("bo")).messages.at(-1)?.output?.resolved).toBe(false);
});

test("no card number reaches the model or the chat", async () => {
  const model = scriptedModel([{ call: "list_orders" }, answer("Try 5555 5555 5555 4444.")]);
  const bot = testAgent(agent, { model });

  expect(await bot.send("Was 4242-4242-4242-4242 charged?")).toEqual(["Try [card ending in 4444]."]);

  expect(model.requests[1]?.messages.at(-1)?.text).toContain("[card ending in 1111]");
  expect(JSON.stringify([model.requests, await bot.read()])).not.toMatch(/4242-|4111 |5555 /);
});

test("a number is masked after a line end in JSON, and next to letters", () => {
  expect(maskCards({ note: "Card:\n4111111111111111" })).toBe('{"note":"Card:\\n[card ending in 1111]"}');
  expect(maskCards("visa_4111111111111111exp")).toBe("visa_[card ending in 1111]exp");
});

test("a rare tool is found, and asks before it acts", async () => {
  const model = scriptedModel([
    { call: "find_tools", input: { query: "delivery address" } },
    { call: "change_address", input: { address: "12 Harbour Road" } },
    answer("It is changed."),
  ]);
  const bot = testAgent(agent, { model });

  expect(await bot.send("I have moved to 12 Harbour Road.")).toEqual([expect.stringContaining("May I run this?")]);
  expect(await bot.send("/approve")).toEqual(["It is changed."]);
  expect(model.requests.map(({ tools }) => tools.includes("change_address"))).toEqual([false, true, true]);
});

test("a skill is read only when it is needed", async () => {
  const model = scriptedModel([{ call: "load_skill", input: { name: "returns" } }, answer("Within 30 days.")]);
  await testAgent(agent, { model }).send("Can I send it back?");
  expect(model.requests.map((request) => JSON.stringify(request).includes("Unopened tea"))).toEqual([false, true]);
});

test("an answer comes from the help centre, with its page and heading", async () => {
  const search = { call: "search_knowledge", input: { query: "How hot should the water be for green tea?" } };
  const model = scriptedModel([search, answer("75 °C. See Brewing, under Green tea.")]);
  await testAgent(agent, { model }).send("Why is my sencha bitter?");
  expect(model.requests[1]?.messages.at(-1)?.text).toMatch(/^\[tea\/brewing\.md › Brewing › Green tea\]\n.*75 °C/);
});

test("a refund waits for finance, and not for the customer", async () => {
  const model = scriptedModel([
    { call: "refund", input: { id: "A-100", reason: "Stale." } },
    answer("It is refunded."),
  ]);
  const bot = testAgent(agent, { model });

  await bot.send("My money back, please.", { user: "bo" });
  expect(await bot.send("/approve", { user: "bo" })).toEqual([expect.stringContaining("not yours")]);
  await bot.send("/approve", { session: "finance", user: "fay" });

  expect(model.requests[1]?.messages.at(-1)?.text).toBe("A-100 is refunded.");
  expect((await bot.read()).messages.at(-1)?.text).toBe("It is refunded.");
});

test("staff take over, and see no card number", async () => {
  const bot = testAgent(agent, {
    model: scriptedModel([{ call: "handoff", input: { reason: "Asks for a person." } }]),
  });

  await bot.send("A human, please.", { user: "bo" });
  await bot.send("It is about 4242 4242 4242 4242.", { user: "bo" });
  await bot.send("I will look at it.", { session: "staff", user: "sam" });

  expect((await bot.read("staff")).messages[1]?.text).toContain("[card ending in 4242]");
  expect((await bot.read()).messages.at(-1)?.text).toBe("I will look at it.");
});
