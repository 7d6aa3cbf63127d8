import { expect, test } from "vitest";
import { pauseKey } from "../../../shared/storage/keys.ts";
import { holdIfPaused, pause, resume } from "../../../shared/storage/pause.ts";
import { addSpend, spentToday, spentTowardLimit } from "../../../shared/storage/spend.ts";
import { SHARDS } from "../../../shared/storage/spread.ts";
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
  [LARGE, SHARDS.length],
])("the count of %j is exact, on %i of the keys", async (agent, keys) => {
  const { ports, keysOf } = world();
  for (let request = 0; request < 300; request++) await addSpend(ports, agent, 7);
  expect([await spentToday(ports, "test"), keysOf("spend").length]).toEqual([2100, keys]);
});

test("a spread limit is met at the request that reaches it, and most checks read one key", async () => {
  const { ports, actions } = world();
  const charge = 1_000_000;
  let requests = 0;
  for (; (await spentTowardLimit(ports, LARGE)) < LARGE.limits.tokensPerDay; requests++) {
    if (requests === 5000) expect(actions.filter((action) => action === "peek spend")).toHaveLength(5001);
    await addSpend(ports, LARGE, charge);
  }
  expect(requests * charge).toBe(LARGE.limits.tokensPerDay);
});

test("a limit that is lowered in the middle of a day counts what was spread before", async () => {
  const { ports } = world();
  for (let request = 0; request < 300; request++) await addSpend(ports, LARGE, 100_000);
  expect(await spentTowardLimit(ports, SMALL)).toBe(30_000_000);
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
  const { ports, start, bot } = world();
  await pause(ports, "test");
  for (const shard of SHARDS.slice(1)) await ports.table.delete(pauseKey("test", shard));
  const upgraded = start();
  expect(await verdicts(upgraded)).toEqual([true]);

  await pause(ports, "test");
  expect(await verdicts(upgraded)).toEqual([true]);
  await ports.table.delete(pauseKey("test"));
  await bot.clock.advance(60_000);
  expect(await verdicts(upgraded)).toEqual([false]);
});

test("a resume in the middle of a pause leaves no copy behind", async () => {
  const { bot, ports, keysOf } = world();
  let [puts, resumed] = [0, undefined];
  const slow = bot.host.cloud.ports(async (action, perform) => {
    if (action === "put control" && ++puts > 1) {
      resumed ??= resume(ports, "test");
      await resumed;
    }
    return perform();
  });
  await pause(slow, "test");
  expect(keysOf("control")).toEqual([]);
});
