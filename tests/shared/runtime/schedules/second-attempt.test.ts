import { expect, test } from "vitest";
import { FakeClock } from "../../../../infra/memory/clock.ts";
import { MemoryCloud } from "../../../../infra/memory/cloud.ts";
import { settingsOf } from "../../../../infra/settings.ts";
import { defineAgent } from "../../../../shared/index.ts";
import { toolSchedules } from "../../../../shared/runtime/schedules/schedules.ts";
import { belongingsOf } from "../../../../shared/storage/belongings.ts";
import { setUp } from "../../../support/agents.ts";

test.each([
  ["in", () => "5s"],
  ["at", (nowMs) => new Date(nowMs + 5000).toISOString()],
])('a second attempt arms a stored reminder again once its "%s" has passed', async (way, when) => {
  const agent = defineAgent({ name: "butler", instructions: "Serve.", model: { id: "none" } });
  const clock = new FakeClock();
  const cloud = new MemoryCloud({ settings: settingsOf(agent), clock, randomId: () => crypto.randomUUID() });
  const schedules = toolSchedules({
    ports: cloud.ports((_action, perform) => perform()),
    limits: agent.limits,
    name: { agent: agent.name, session: "http:a" },
    person: { id: "owner" },
    belongings: belongingsOf(cloud.ports(), agent, "http:owner"),
    surroundings: { origin: { sender: { id: "http:owner" }, replyTo: null, hops: 0 }, isTainted: false },
    callId: "call_1",
  });
  const options = { text: "Tea.", [way]: when(clock.now()) };
  const first = await schedules.create(options);
  // The firing came before the item was there, and found nothing to do.
  cloud.queues.work.messages.clear();
  await clock.tick(clock.now() + 60_000);

  expect(await schedules.create(options)).toEqual(first);
  expect(cloud.queues.work.messages.size).toBe(1);
  expect(await schedules.list()).toEqual([first]);
});

test.each([
  ["comes, though the call crashes once it has stored it", true, ["Tea!"]],
  ["is given up if the call never stores it", false, []],
])("a reminder that fires before it is stored %s", async (_name, isStored, replies) => {
  const { bot, agent } = setUp(["Tea!"]);
  const slowAndFatal = async (action, perform) => {
    if (action !== "put reminder") return perform();
    await bot.clock.advance(100_000);
    if (isStored) await perform();
    throw new Error("crashed");
  };
  const schedules = toolSchedules({
    ports: bot.host.cloud.ports(slowAndFatal),
    limits: agent.limits,
    name: { agent: agent.name, session: "http:test" },
    person: { id: "owner" },
    belongings: belongingsOf(bot.host.cloud.ports(), agent, "http:owner"),
    surroundings: { origin: { sender: { id: "http:owner" }, replyTo: null, hops: 0 }, isTainted: false },
    callId: "call_1",
  });
  await expect(schedules.create({ text: "Tea.", in: "5s" })).rejects.toThrow("crashed");
  await bot.clock.advance(30 * 60_000);
  const { messages } = await bot.read();
  expect(messages.filter(({ role }) => role === "assistant").map(({ text }) => text)).toEqual(replies);
  expect([await schedules.list(), bot.host.cloud.queues.work.messages.size]).toEqual([[], 0]);
});
