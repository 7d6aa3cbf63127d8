import { expect, test } from "vitest";
import { defineAgent } from "wakeloop";
import { scriptedModel, testAgent } from "wakeloop/testing";
import { keepNote } from "./notes.ts";

test("a note follows its person to another session", async () => {
  const model = scriptedModel([
    { call: "keep_note", input: { topic: "tea", text: "Likes oolong." } },
    "Noted.",
    "Tea?",
  ]);
  const bot = testAgent(defineAgent({ name: "butler", tools: [keepNote] }), { model });

  expect(await bot.send("I like oolong.", { user: "ana" })).toEqual(["Noted."]);
  await bot.send("I am thirsty.", { user: "ana", session: "kitchen" });

  expect(model.requests.at(-1)?.messages.map(({ text }) => text)).toEqual(["Likes oolong.", "I am thirsty."]);
  expect(model.unused).toBe(0);
});
