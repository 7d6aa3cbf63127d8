import { expect, test } from "vitest";
import { memory, reminders } from "../../../shared/tools/index.ts";
import { resultsIn, setUp, textIn, tool } from "../../support/agents.ts";

const SHARED = { session: "shared" };
const CALLS = [{ call: "list_reminders" }, { call: "recall", input: { query: "" } }];

/** Ana has a secret reminder and a secret memory, from a session of her own. The model makes the moves that are queued. */
async function shared() {
  const moves = [];
  const tools = [memory(), reminders(), tool("long", () => "Some words. ".repeat(500))];
  // Its summaries leave nothing out that is secret.
  const notes = (request) => `Summary. ${textIn(request).match(/secret-\w+/g) ?? ""}`;
  const { bot, model } = setUp(() => moves.shift() ?? "Done.", { tools, notes });
  const say = async (from, ...next) => {
    const known = model.requests.length;
    moves.push(...next);
    await bot.send("Go on.", from);
    return model.requests.slice(known);
  };
  await say({ user: "ana", session: "own" }, [
    { call: "create_reminder", input: { text: "secret-reminder", every: "1d" } },
    { call: "remember", input: { text: "secret-memory" } },
  ]);
  return { bot, say };
}

test("every tool of memory and reminders is personal", () => {
  expect([...memory(), ...reminders()].filter(({ personal }) => !personal)).toEqual([]);
});

test.each([
  ["ends", []],
  ["fails", [{ fail: "Incorrect API key", status: 401 }]],
  ["is summarised as it runs", Array(8).fill({ call: "long" })],
])("after one person's turn %s, the next one's prompts hold nothing of their results", async (how, rest) => {
  const { say } = await shared();
  const anas = await say({ ...SHARED, user: "ana" }, CALLS, ...rest);
  expect(textIn(anas[1])).toMatch(/secret-reminder.*secret-memory/s);
  expect(anas.some(({ purpose }) => purpose === "compact")).toBe(how.includes("summarised"));
  const bos = await say({ ...SHARED, user: "bo" }, ...Array(8).fill({ call: "long" }));
  expect(bos.some(({ purpose }) => purpose === "compact")).toBe(true);
  expect(JSON.stringify(bos)).not.toMatch("secret-");
});

test("the next person cannot reopen them", async () => {
  const { bot, say } = await shared();
  await say({ ...SHARED, user: "ana" }, [...CALLS, { call: "long" }]);
  const claims = [...bot.host.cloud.table.partitions].findLast(([pk]) => pk.startsWith("claim#"))[1];
  const reopen = [...claims.keys()].map((id) => ({ call: "read_result", input: { id, search: "secret" } }));
  const bos = await say({ ...SHARED, user: "bo" }, reopen);
  expect(resultsIn(bos.at(-1)).filter((text) => text.includes("cannot be reopened"))).toHaveLength(2);
  expect(JSON.stringify(bos)).not.toMatch("secret-");
});
