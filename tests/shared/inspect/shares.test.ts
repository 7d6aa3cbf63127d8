import { expect, test } from "vitest";
import { toolReturn } from "../../../shared/index.ts";
import { readCost, totalOf } from "../../../shared/inspect/cost.ts";
import { Shares } from "../../../shared/inspect/shares.ts";
import { Logs } from "../../../shared/storage/log.ts";
import { setUp, tool } from "../../support/agents.ts";
import { obedient } from "../runtime/waits/support.ts";
import { portsOf } from "./support.ts";

const sumOf = (shares) => shares.reduce((total, share) => total + totalOf(share), 0);

test("people, models and sessions are ranked by money, and what has no price is kept apart", async () => {
  const model = { id: "big", contextTokens: 8000, prices: { input: 10, output: 100, cachedInput: 1 } };
  const { bot, agent } = setUp([], { model, fallbackModel: { id: "spare" } });
  const logs = new Logs(portsOf(bot), "test");
  for (const [name, role, usage] of [
    ["reader", "model", { inputTokens: 3e6, cachedTokens: 2e6, outputTokens: 0 }],
    ["writer", "model", { inputTokens: 0, outputTokens: 1e6 }],
    ["writer", "fallbackModel", { inputTokens: 9e6, outputTokens: 0 }],
  ]) {
    const origin = { sender: { id: `http:${name}` }, replyTo: null, hops: 0 };
    await logs.commit(await logs.load(`http:${name}-${role}`), [
      { kind: "turn-started", id: name + role, origin },
      { kind: "spent", purpose: "ask", role, usage },
    ]);
  }
  const { by, sessions, savedDollars } = await readCost(portsOf(bot), agent, { days: 1 });
  const told = (shares) => shares.map(({ name, dollars, unpricedTokens }) => [name, dollars, unpricedTokens]);
  expect([told(by.person), told(by.model), sessions[0].name, savedDollars]).toEqual([
    [
      ["http:writer", 100, 9e6],
      ["http:reader", 12, 0],
    ],
    [
      ["big", 112, 0],
      ["spare", undefined, 9e6],
    ],
    "http:writer-model",
    18,
  ]);
});

test("a tool has the requests that read its results, each split adds up, and limits say what is used", async () => {
  const tools = [
    tool("small", () => "Yes."),
    tool("large", () => toolReturn("word ".repeat(30_000), { category: "map" })),
  ];
  const limits = { tokensPerDay: 900_000, tokensPerPersonPerDay: 200_000 };
  const { bot, agent } = setUp(obedient, { tools, limits, people: { ana: { ids: ["http:ana", "http:anna"] } } });
  await bot.send("Call small", { session: "a", user: "ana" });
  await bot.send("Call small\nCall large", { session: "b", user: "anna" });
  const cost = await readCost(portsOf(bot), agent, { days: 1 });
  const [all, [large, ...others]] = [sumOf(cost.rows), cost.by.tool];
  expect(Object.values(cost.by).map(sumOf)).toEqual([all, all, all, all]);
  expect([large.name, totalOf(large) > 0.9 * all, others.map(({ name }) => name).sort()]).toEqual([
    "large",
    true,
    ["(no tool)", "small"],
  ]);
  expect(cost.limits).toEqual(
    expect.arrayContaining([
      { name: "stepsPerTurn", of: "the longest turn", used: 2, limit: 50 },
      { name: "tokensPerDay", used: all, limit: 900_000 },
      { name: "tokensPerPersonPerDay", of: "ana", used: all, limit: 200_000 },
      expect.objectContaining({ name: "tokensPerTurn", used: totalOf(cost.sessions[0]) }),
    ]),
  );
});

test("a request that three tools share loses no token", () => {
  const shares = new Shares();
  shares.add(["a", "b", "c"], "2026-03-01", { inputTokens: 100, cachedTokens: 0, outputTokens: 5 });
  expect(sumOf(shares.ranked())).toBe(105);
});
