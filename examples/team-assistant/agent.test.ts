import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { scriptedModel, testAgent } from "wakeloop/testing";
import agent from "./agent.ts";

test("what a person said about themselves is known in their next conversation", async () => {
  const model = scriptedModel([{ call: "remember", input: { text: "Ana is on call on Fridays." } }, "Noted.", "Yes."]);
  const bot = testAgent(agent, { model });

  await bot.send("Remember that I am on call on Fridays.", { user: "ana" });
  await bot.send("Am I on call?", { user: "ana", session: "later" });

  expect(JSON.stringify(model.requests[2])).toContain("on call on Fridays");
});

test("anyone may have the project read, and a command waits for the lead", async () => {
  // The workspace is the working directory.
  const before = process.cwd();
  process.chdir(fileURLToPath(new URL(".", import.meta.url)));
  onTestFinished(() => process.chdir(before));
  const model = scriptedModel([
    { call: "workspace", input: { action: "view", path: "agent.ts" } },
    { call: "workspace", input: { action: "run", command: "npm test" } },
  ]);

  const replies = await testAgent(agent, { model }).send("Run the tests.", { user: "ana" });

  expect(model.requests[1]?.messages.map(({ text }) => text).join()).toContain("defineAgent");
  expect(replies).toEqual([expect.stringContaining("for lead to answer")]);
});
