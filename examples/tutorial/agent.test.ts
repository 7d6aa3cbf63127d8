import { expect, test } from "vitest";
import { scriptedModel, testAgent } from "wakeloop/testing";
import agent from "./agent.ts";

test("the list is kept unless a person agrees to clear it", async () => {
  const model = scriptedModel([
    { call: "add_item", input: { item: "milk" } },
    "Milk is on the list.",
    { call: "clear_list" },
    { call: "show_list" },
    "I have left the list as it was.",
  ]);
  const bot = testAgent(agent, { model });

  await bot.send("We need milk.");
  expect(await bot.send("Clear the list.")).toEqual([expect.stringContaining("May I run this?")]);
  expect(await bot.send("/deny")).toEqual(["I have left the list as it was."]);

  // The last thing that the model was shown is the real result of show_list.
  expect(model.requests.at(-1)?.messages.at(-1)?.text).toBe("milk");
});
