import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { expire } from "../../../../shared/runtime/operate/retention.ts";
import { Logs, WriteConflict } from "../../../../shared/storage/log.ts";
import { pause, resume } from "../../../../shared/storage/pause.ts";
import { sendToInbox } from "../../../../shared/storage/queue/send.ts";
import { setUp, tool } from "../../../support/agents.ts";
import { scan } from "./stored.ts";

const DAY_MS = 86_400_000;
const lengthOf = async (bot, session) => (await bot.read(session)).messages.length;

test("a session at rest goes whole, and one in use, one that is held and a person's store stay", async () => {
  const keep = tool("keep", (_, { store }) => store.put("tea", "oolong"));
  const script = ({ messages }) => (messages.at(-1).text === "Keep." ? { call: "keep" } : "Done.");
  const { bot } = setUp(script, { retentionDays: 2, tools: [keep] });
  const ports = bot.host.cloud.ports();
  await bot.send("Keep.", { session: "old" });
  await bot.send("Hello.", { session: "used" });
  await pause(ports, "test");
  await bot.send("Hello.", { session: "held" });
  await bot.clock.advance(2 * DAY_MS);
  expect(await lengthOf(bot, "old")).toBe(2);
  await bot.send("/status", { session: "used" });
  await bot.clock.advance(DAY_MS + 3_600_000);

  expect(await Promise.all(["old", "used", "held"].map((session) => lengthOf(bot, session)))).toEqual([0, 4, 1]);
  const { text, kinds } = scan(bot.host.cloud);
  expect([text.includes("http:old"), text.includes("oolong"), kinds.includes("claim#")]).toEqual([false, true, false]);
  await resume(ports, "test");
  expect(await bot.send("Back.", { session: "old" })).toEqual(["Done."]);
  expect(await lengthOf(bot, "held")).toBe(2);
});

test("without the option nothing is ever deleted", async () => {
  const { bot } = setUp(["Done."]);
  await bot.send("Hello.");
  await sendToInbox(bot.host.cloud.ports(), "test", { kind: "expire", session: "http:test", day: 30_000 });
  await bot.clock.advance(3 * DAY_MS);
  expect(await lengthOf(bot)).toBe(2);
});

async function overdue() {
  const agent = setUp(() => "Done.", { retentionDays: 1 });
  const { bot } = agent;
  await bot.send("Hello.");
  const day = Math.floor(bot.clock.now() / DAY_MS);
  bot.host.cloud.scheduler.schedules.clear();
  await bot.clock.advance(3 * DAY_MS);
  return { ...agent, day, ports: bot.host.cloud.ports() };
}

test("a large message that is queued behind the deletion is answered", async () => {
  const { bot, ports, day } = await overdue();
  await sendToInbox(ports, "test", { kind: "expire", session: "http:test", day });
  await bot.post(randomBytes(40_000).toString("base64"));
  await bot.clock.advance(3_600_000);
  expect([await lengthOf(bot), bot.host.warnings]).toEqual([2, []]);
});

test("a stale worker cannot delete a session that has come back to life", async () => {
  const { bot, agent, ports, day } = await overdue();
  const stale = await new Logs(ports, "test").load("http:test");
  await bot.send("Back.");
  await expect(expire(agent, ports, stale, day)).rejects.toThrow(WriteConflict);
  await bot.clock.advance(3_600_000);
  expect(await lengthOf(bot)).toBe(4);
});
