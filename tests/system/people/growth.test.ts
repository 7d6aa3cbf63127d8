import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { systemClock } from "../../../shared/base/time/clock.ts";
import { counted, memoriesIn, world } from "./world.ts";

const times = (length, make) => Array.from({ length }, (_, index) => make(index));
const people = { ana: "a b" };

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** Every request takes 5 ms of a clock that only the test moves, so calls meet as they would on a network. */
const latency = () => systemClock.sleep(5);
async function ended(promise) {
  let isOver = false;
  const watched = promise.finally(() => (isOver = true));
  const ticking = async () => {
    while (!isOver) await vi.advanceTimersByTimeAsync(5);
  };
  return (await Promise.all([watched, ticking()]))[0];
}

/** What each of `size` calls costs, each in a process of its own. */
async function costOfEach(size, work) {
  const w = world(people, { remindersPerPerson: 200 });
  await w.ctx("a").store.put("first", 1);
  const { used, ports } = counted(w.ports, latency);
  await ended(work(w, (index) => w.ctx("ab"[index % 2], ports), size));
  return { requests: used.requests / size, items: used.items / size };
}

const make = (ctx, index) => ctx.schedules.create({ text: `Number ${index}`, in: "3d" });
const remember = (ctx, index) => memoriesIn(ctx.store).remember(`Fact ${index}.`);
const memoriesOf = async (w) => (await memoriesIn(w.ctx("a").store).recall("")).total;

const WORK = {
  async "schedules, one after another"(w, ctx, size) {
    for (let index = 0; index < size; index++) await make(ctx(index), index);
    expect(await w.ctx("a").schedules.list()).toHaveLength(size);
  },
  async "schedules, side by side"(w, ctx, size) {
    await Promise.all(times(size, (index) => make(ctx(index), index)));
    expect(await w.ctx("a").schedules.list()).toHaveLength(size);
  },
  async "memories, side by side"(w, ctx, size) {
    await Promise.all(times(size, (index) => remember(ctx(index), index)));
    expect(await memoriesOf(w)).toBe(size);
    // Nothing is left where format 1 would not look.
    const { entries } = await w.ctx("a").store.list({ prefix: "memory/" });
    expect(entries.filter(({ key }) => !/head|page/.test(key))).toEqual([]);
  },
  async "memories forgotten, side by side"(w, ctx, size) {
    const ids = (await Promise.all(times(100, (index) => remember(w.ctx("a"), index)))).slice(0, size);
    const forgotten = await Promise.all(ids.map(({ id }, index) => memoriesIn(ctx(index).store).forget(id)));
    expect([forgotten.filter(Boolean).length, await memoriesOf(w)]).toEqual([size, 100 - size]);
  },
};

test.each([
  ["schedules, one after another", 20],
  ["schedules, side by side", 20],
  ["memories, side by side", 10],
  ["memories forgotten, side by side", 10],
])("%s: each costs about the same among %i as among ten times as many", async (name, size) => {
  const [usual, tenfold] = [await costOfEach(size, WORK[name]), await costOfEach(10 * size, WORK[name])];
  expect(tenfold.requests).toBeLessThan(1.5 * usual.requests);
  expect(tenfold.items).toBeLessThan(1.5 * usual.items);
});

test.each([3, 60])("calls side by side fill a limit of %i, and do not pass it", async (limit) => {
  const w = world(people, { remindersPerPerson: limit });
  await w.ctx("a").store.put("first", 1);
  const clock = { now: w.ports.clock.now, sleep: systemClock.sleep };
  const { ports } = counted({ ...w.ports, clock }, latency);
  const results = await ended(
    Promise.allSettled(times(limit + 10, (index) => make(w.ctx("ab"[index % 2], ports), index))),
  );
  const made = results.flatMap(({ value }) => value?.id ?? []).sort();
  expect(results.flatMap(({ reason }) => reason?.code ?? [])).toEqual(Array(10).fill("E_SCHEDULE"));
  expect((await w.ctx("a").schedules.list()).map(({ id }) => id).sort()).toEqual(made);
  expect([...w.cloud.scheduler.schedules.keys()].filter((name) => name !== "sweep")).toHaveLength(limit);

  await w.ctx("a").schedules.cancel(made[0]);
  await make(w.ctx("b"), 0);
  await expect(make(w.ctx("b"), 1)).rejects.toThrow(`may have ${limit} reminders`);
});
