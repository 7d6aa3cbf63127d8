import { expect, test } from "vitest";
import { scriptedModel, testAgent } from "wakeloop/testing";
import agent from "./agent.ts";

test("the model is told the time in the zone that it asks about", async () => {
  const model = scriptedModel([{ call: "current_time", input: { timeZone: "Asia/Tokyo" } }, "It is late."]);

  expect(await testAgent(agent, { model }).send("What time is it in Tokyo?")).toEqual(["It is late."]);
  expect(model.requests[1]?.messages.at(-1)?.text).toContain("GMT+9");
});
