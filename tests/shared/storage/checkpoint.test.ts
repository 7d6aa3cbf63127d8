import { expect, test } from "vitest";
import { fold } from "../../../shared/engine/fold.ts";
import { NEW_SESSION } from "../../../shared/engine/state.ts";
import { toolReturn } from "../../../shared/index.ts";
import { checkpointKey } from "../../../shared/storage/keys.ts";
import { Logs } from "../../../shared/storage/log.ts";
import { collect, setUp, tool } from "../../support/agents.ts";

const ref = { agent: "test", session: "http:test", epoch: 1 };
const key = checkpointKey(ref);
const load = async ({ host }) => (await new Logs(host.cloud.ports(), "test").load(ref.session)).state;
const wholeLog = async ({ host }) =>
  fold(NEW_SESSION, await collect(new Logs(host.cloud.ports(), "test").records(ref, 0)));

async function chat(turns, text = "word ".repeat(1000), window = 8000) {
  const keep = tool("keep", (_, { state }) => {
    state.set("count", (state.get("count") ?? 0) + 1);
    return toolReturn("bulk ".repeat(500), { summary: "kept" });
  });
  const script = ({ messages }) => (messages.at(-1).role === "tool" ? "Done." : { call: "keep" });
  const { bot } = setUp(script, { tools: [keep], window });
  for (let turn = 0; turn < turns; turn++) await bot.send(text, { user: `u${turn % 3}` });
  return bot;
}

test("a checkpoint and its tail equal the whole log's fold, at every step", async () => {
  const bot = await chat(0);
  for (const words of [1000, 10_000, 1000, 1000, 1000, 1000, 0, 5]) {
    await bot.post("word ".repeat(words) || "/new");
    await bot.run(async () => {
      const state = await load(bot);
      expect(state).toEqual(await wholeLog(bot));
      return bot.host.cloud.nextVisibleAtMs() === Number.POSITIVE_INFINITY;
    });
  }
  expect(await bot.host.cloud.table.get(key)).toBeDefined();
});

test("a session that is never compacted gets a checkpoint too, without the text that summaries stand for", async () => {
  const bot = await chat(34, "Hi.", 32_000);
  const { checkpointSeq, state } = await new Logs(bot.host.cloud.ports(), "test").load(ref.session);
  expect(checkpointSeq).toBe(100);
  expect(JSON.stringify(state)).not.toContain("bulk");
});

test.each([
  ["garbage", (item) => ({ ...item, body: Buffer.from("garbage") })],
  ["a missing object", (item) => ({ ...item, body: { blob: "gone" } })],
  ["an older one", (_item, older) => older],
  ["that of another log", async () => (await chat(5)).host.cloud.table.get(key)],
  ["one from beyond the log's end", async () => (await chat(20)).host.cloud.table.get(key)],
])("a checkpoint that is replaced by %s loses nothing", async (_name, replace) => {
  const bot = await chat(5);
  const { table } = bot.host.cloud;
  const older = await table.get(key);
  for (let turn = 0; turn < 4; turn++) await bot.send("word ".repeat(1000));
  const [latest, before] = [await table.get(key), await load(bot)];
  expect(latest).not.toEqual(older);
  await table.put(await replace(latest, older), "always");
  expect(await load(bot)).toEqual(before);
  expect(await bot.send("Still there?")).toEqual(["Done."]);
});

test("a checkpoint that cannot be written fails no step, and the operator hears of it", async () => {
  const bot = await chat(1);
  const { table } = bot.host.cloud;
  const put = table.put.bind(table);
  table.put = (item, condition) => (item.pk === key.pk ? Promise.reject(new Error("denied")) : put(item, condition));
  expect(await bot.send("/new")).toEqual(["Started a new conversation."]);
  expect(bot.host.warnings).toEqual([expect.stringMatching(/checkpoint was not written.*denied/)]);
});
