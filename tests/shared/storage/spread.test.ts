import { expect, test } from "vitest";
import { pauseKey, SHARDS } from "../../../shared/storage/keys.ts";
import { holdIfPaused, isPaused, pause, resume } from "../../../shared/storage/pause.ts";
import { addSpend, spentToday, spentToward } from "../../../shared/storage/spend.ts";
import { Random } from "../../simulation/random.ts";
import { setUp } from "../../support/agents.ts";

const SESSION = { agent: "test", session: "http:test" };
const withLimit = (tokensPerDay) => ({ name: "test", limits: { tokensPerDay } });
const [SMALL, LARGE] = [withLimit(20_000_000), withLimit(10_000_000_000)];

/** `start` gives a new process. */
function world() {
  const [{ bot }, random, actions] = [setUp([]), new Random(1), []];
  const { cloud } = bot.host;
  const start = () => ({
    ...cloud.ports((action, perform) => actions.push(action) && perform()),
    randomId: () => random.hex(24),
  });
  const keysOf = (kind) => [...cloud.table.partitions].filter(([pk, items]) => pk.startsWith(kind) && items.size > 0);
  return { bot, start, actions, keysOf, ports: start() };
}

test.each([
  [SMALL, 1],
  [LARGE, SHARDS.length - 1],
])("the count of %j is exact, on %i of the keys", async (agent, keys) => {
  const { ports, keysOf } = world();
  for (let request = 0; request < 300; request++) await addSpend(ports, agent, 7);
  expect([await spentToday(ports, "test"), keysOf("spend").length]).toEqual([2100, keys]);
});

test("a spread limit is met at the request that reaches it, and most checks read one key", async () => {
  const { ports, actions } = world();
  const charge = 1_000_000;
  let requests = 0;
  for (; (await spentToward(ports, LARGE, LARGE.limits.tokensPerDay)) < LARGE.limits.tokensPerDay; requests++) {
    if (requests === 5000) expect(actions.filter((action) => action === "peek spend")).toHaveLength(5002);
    await addSpend(ports, LARGE, charge);
  }
  expect(requests * charge).toBe(LARGE.limits.tokensPerDay);
});

test("a limit that is lowered in the middle of a day counts what was spread before", async () => {
  const { ports } = world();
  for (let request = 0; request < 300; request++) await addSpend(ports, LARGE, 100_000);
  expect(await spentToward(ports, SMALL, SMALL.limits.tokensPerDay)).toBe(30_000_000);
});

test("one that is raised, or that format 1 has counted toward, counts what is on the one key", async () => {
  const { ports, start } = world();
  await addSpend(ports, SMALL, LARGE.limits.tokensPerDay);
  for (const process of [ports, ports, start()])
    expect(await spentToward(process, LARGE, LARGE.limits.tokensPerDay)).toBe(LARGE.limits.tokensPerDay);
});

/** Whether each of many steps is held, in a process that may have looked before. */
async function verdicts(ports) {
  const held = new Set();
  for (let step = 0; step < 100; step++) held.add(await holdIfPaused(ports, LARGE, SESSION));
  return [...held];
}

test("a pause holds a spread agent at once, on every shard, and a resume leaves nothing", async () => {
  const { ports, start, keysOf } = world();
  expect(await verdicts(ports)).toEqual([false]);
  await pause(start(), "test");
  expect(await verdicts(ports)).toEqual([true]);
  expect(await resume(start(), "test")).toBe(1);
  expect([await verdicts(ports), keysOf("control")]).toEqual([[false], []]);
});

test("a pause that format 1 has stored holds too, and its resume frees", async () => {
  const { ports, start } = world();
  await pause(ports, "test");
  for (const shard of SHARDS.slice(1)) await ports.table.delete(pauseKey("test", shard));
  const upgraded = start();
  expect(await verdicts(upgraded)).toEqual([true]);

  await pause(ports, "test");
  expect(await verdicts(upgraded)).toEqual([true]);
  await ports.table.delete(pauseKey("test"));
  expect(await verdicts(upgraded)).toEqual([false]);
});

test.each([
  ["pause", "put control", pause],
  ["resume", "delete control", resume],
])(
  "after a %s that misses one copy, every process follows the switch within a minute",
  async (_name, action, command) => {
    const { bot, ports, start } = world();
    if (command === resume) await pause(ports, "test");
    const processes = Array.from({ length: 60 }, start);
    for (const process of processes) await holdIfPaused(process, LARGE, SESSION);
    let calls = 0;
    const failing = bot.host.cloud.ports((each, perform) =>
      each === action && ++calls === 3 ? Promise.reject(new Error("It is down.")) : perform(),
    );
    await expect(command(failing, "test")).rejects.toThrow("It is down.");
    await bot.clock.advance(60_000);
    for (const process of processes) expect(await verdicts(process)).toEqual([await isPaused(ports, "test")]);
  },
);
