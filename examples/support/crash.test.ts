import { expect, test } from "vitest";
import { crashTest, scriptedModel } from "wakeloop/testing";
import agent from "./agent.ts";

test("a refund is asked about once and answered once, wherever a crash or a duplicate falls", {
  timeout: 120_000,
}, async () => {
  await crashTest(async (testAgent) => {
    const model = scriptedModel([
      { call: "refund", input: { id: "A-100", reason: "It was broken." } },
      JSON.stringify({ answer: "It is refunded.", resolved: true }),
    ]);
    const bot = testAgent(agent, { model });
    await bot.send("My tea came broken.");
    const { messages: requests } = await bot.read("finance");
    await bot.send(/\/approve #\w+/.exec(requests[0]?.text ?? "")?.[0] ?? "", { session: "finance", user: "cfo" });

    expect(requests).toHaveLength(1);
    expect(model.requests.at(-1)?.messages.at(-1)?.text).toMatch(/A-100 (is|has been) refunded/);
    expect((await bot.read()).messages.filter(({ output }) => output?.resolved)).toHaveLength(1);
  });
});
