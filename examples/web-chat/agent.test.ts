import { expect, test } from "vitest";
import { scriptedModel, testAgent } from "wakeloop/testing";
import agent from "./agent.ts";

test("a service is restarted only once the person approves", async () => {
  const model = scriptedModel([{ call: "restart_service", input: { service: "search" } }, "Search is back."]);
  const bot = testAgent(agent, { model });

  expect(await bot.send("Restart search.")).toEqual([expect.stringContaining("May I run this?")]);
  expect(await bot.send("/approve")).toEqual(["Search is back."]);
  expect(model.requests[1]?.messages.at(-1)?.text).toContain("search was restarted");
});
