import { expect, test } from "vitest";
import { crashTest, scriptedModel, testAgent } from "../../infra/testing/index.ts";
import { defineAgent } from "../../shared/index.ts";
import { agentTool } from "../../shared/tools/index.ts";
import { tool } from "../support/agents.ts";

/** A refund that is approved and paid. `pay` gets the bank's ledger and the call's context. */
const refunding = (options, pay, check) => async (start) => {
  const ledger = [];
  const refund = tool("refund", (_, ctx) => pay(ledger, ctx) && "Refunded.", { approval: "always", ...options });
  const model = scriptedModel([{ call: "refund" }, "Done."]);
  const bot = start(defineAgent({ name: "shop", tools: [refund] }), { model });
  await bot.send("Refund it.");
  expect([await bot.send("/approve"), model.unused]).toEqual([["Done."], 0]);
  check(ledger.length);
};
const always = (ledger) => ledger.push("paid");
const byKey = (ledger, { idempotencyKey }) => ledger.includes(idempotencyKey) || ledger.push(idempotencyKey);
const once = (times) => expect(times).toBe(1);

test("a tool that passes on its key pays once, whatever happens at any point", async () => {
  const { points } = await crashTest(refunding({ idempotent: true }, byKey, once));
  expect(new Set(points).size).toBe(points.length);
  expect(points).toEqual(
    expect.arrayContaining([
      "crash after: ask model in step #2",
      "crash before: put log in step #1",
      "applied twice: send work in step #1",
      "delivered twice: receive in tool refund #1",
      "delete lost: receive in step #3",
    ]),
  );
});

test("a tool that is wrongly marked idempotent is caught at a point that can be run again", async () => {
  const scenario = refunding({ idempotent: true }, always, once);
  const error = await crashTest(scenario).catch((caught) => caught);
  const [, only] = /\{ only: "(.*)" \}/.exec(error.message);
  expect([error.code, only, error.cause.actual]).toEqual([
    "E_CRASH_TEST",
    "crash before: put claim in tool refund #2",
    2,
  ]);
  await expect(crashTest(scenario, { only })).rejects.toThrow(`fails at "${only}". To run`);
  await crashTest(refunding({}, always, once), { only });
});

test("a tool that is not idempotent pays at most once, and perhaps not at all", async () => {
  const seen = new Set();
  await crashTest(refunding({}, always, (times) => seen.add(times)));
  expect(seen).toEqual(new Set([0, 1]));
});

test("two sub-agents with one task each use a move of the script", async () => {
  const scenario = async (start) => {
    const agent = defineAgent({ name: "boss", tools: [agentTool(defineAgent({ name: "helper" }))] });
    const task = { call: "helper", input: { task: "Go." } };
    const bot = start(agent, { model: scriptedModel([[task, task], "One.", "Two.", "Done."]) });
    expect(await bot.send("Go.")).toEqual(["Done."]);
  };
  await crashTest(scenario, { only: "crash after: ask model in step #2" });
});

const agent = defineAgent({ name: "a" });

test("the same words after /new use the script's next move", async () => {
  const scenario = async (start) => {
    const bot = start(agent, { model: scriptedModel(["One.", "Two."]) });
    const answers = [await bot.send("Hi."), await bot.send("/new"), await bot.send("Hi.")];
    expect([answers[0], answers[2]]).toEqual([["One."], ["Two."]]);
  };
  for (const only of [1, 2].map((n) => `crash after: ask model in step #${n}`)) await crashTest(scenario, { only });
});

const hello = (start) => start(agent, { model: scriptedModel(["Hi."]) }).send("Hello.");

test.each([
  [() => crashTest(() => hello(testAgent)), "ran no agent"],
  [() => crashTest((start) => start(agent)), "asks no real model"],
  [() => crashTest(hello, { only: "nowhere" }), 'no point "nowhere"'],
  [() => crashTest(() => expect(1).toBe(2)), "fails with no fault at all"],
  [() => crashTest(agent), "it takes a function"],
])("a test that could show nothing is refused (%#)", (run, cause) => expect(run()).rejects.toThrow(cause));
