import { expect, test } from "vitest";
import * as z from "zod";
import { resultsIn, setUp, tool } from "../../../support/agents.ts";

const input = z.object({ path: z.string(), mode: z.optional(z.string()) });
const failing = (message = () => "no such file") => tool("read", () => Promise.reject(new Error(message())), { input });
const read = { call: "read", input: { path: "a" } };
const isWarned = (request) => resultsIn(request).at(-1)?.includes("keeps failing") ?? false;
const stopped = [expect.stringMatching(/^E_TOOL_LOOP: My call to `\w+` failed 8 times in the same way/)];

/** A model that goes round these moves, and answers after `steps` of them. */
function repeating(moves, steps, options) {
  const chat = setUp(
    () => (chat.model.requests.length > steps ? "Done." : moves[(chat.model.requests.length - 1) % moves.length]),
    { window: 32_000, ...options },
  );
  return chat;
}

test("the model is warned at the third failure, and the turn ends at the eighth", async () => {
  const { bot, model } = repeating([read], 50, { tools: [failing()] });
  const replies = await bot.send("Read it.");
  expect(replies).toEqual(stopped);
  expect(replies[0]).not.toContain("no such file");
  expect(model.requests.map(isWarned)).toEqual([false, false, false, true, true, true, true, true]);
});

test("an owner is told the error, and the next turn starts afresh", async () => {
  const people = { ana: { ids: ["http:ana"], owner: true } };
  const { bot } = repeating([read], 10, { tools: [failing()], people });
  expect(await bot.send("Read it.", { user: "ana" })).toEqual([expect.stringContaining("no such file")]);
  expect(await bot.send("Try again.", { user: "ana" })).toEqual(["Done."]);
});

test.each([
  [
    "with its arguments in another order",
    ['{"path":"a","mode":"r"}', '{ "mode": "r", "path": "a" }'].map((input) => ({ call: "read", input })),
  ],
  ["with arguments that are refused", [{ call: "read", input: {} }]],
  ["to a tool that does not exist", [{ call: "absent" }]],
  ["between others that bring nothing new", [read, { call: "list" }]],
  ["beside others that bring nothing new", [[read, { call: "list" }]]],
])("a call that fails %s is stopped too", async (_how, moves) => {
  const { bot } = repeating(moves, 20, { tools: [failing(), tool("list", () => "b")] });
  expect(await bot.send("Read it.")).toEqual(stopped);
});

test.each([
  ["polling that fails in a new way each time", (next) => [failing(() => `${next()}% done`)], [read]],
  ["polling that succeeds with the same result", () => [tool("read", () => "pending")], [read]],
  [
    "a check that fails between attempts that differ",
    (next) => [failing(), tool("fix", next)],
    [read, { call: "fix" }],
  ],
])("%s goes on", async (_what, toolsWith, moves) => {
  let count = 0;
  const { bot, model } = repeating(moves, 24, { tools: toolsWith(() => ++count) });
  expect(await bot.send("Read it.")).toEqual(["Done."]);
  expect(model.requests.filter(isWarned)).toEqual([]);
});
