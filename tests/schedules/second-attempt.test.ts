import { expect, test } from "vitest";
import { FakeClock } from "../../infra/memory/clock.ts";
import { MemoryCloud } from "../../infra/memory/cloud.ts";
import { settingsOf } from "../../infra/settings.ts";
import { defineAgent } from "../../shared/index.ts";
import { toolSchedules } from "../../shared/schedules/schedules.ts";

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
