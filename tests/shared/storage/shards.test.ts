import { expect, test } from "vitest";
import { listSessions } from "../../../shared/inspect/sessions.ts";
import { forget, planForPerson } from "../../../shared/runtime/operate/forget.ts";
import { activity, DAY_MS } from "../../../shared/storage/activity.ts";
import { belongingsOf } from "../../../shared/storage/belongings.ts";
import { pause, resume } from "../../../shared/storage/pause.ts";
import { updateRegister } from "../../../shared/storage/register.ts";
import { collect, setUp } from "../../support/agents.ts";

const SHARDED = /^(?<start>(active|held)#test#)[\da-f]$|^(?<list>sender#test#\w+)-[\da-f]$/;

function world(options) {
  const { bot, agent } = setUp(() => "Yes.", { limits: { tokensPerDay: 1e10 }, ...options });
  const [{ table }, ports] = [bot.host.cloud, bot.host.cloud.ports()];
  const items = (kind) =>
    [...table.partitions].flatMap(([pk, partition]) => (pk.startsWith(kind) ? [...partition.values()] : []));
  /** Puts every entry where format 1 has it. */
  async function unshard({ keeps = false } = {}) {
    for (const item of items("")) {
      const { start, list } = SHARDED.exec(item.pk)?.groups ?? {};
      if (!start && !list) continue;
      await table.put({ ...item, pk: list ?? `${start}all` }, "always");
      if (!keeps) await table.delete(item);
    }
  }
  const send = async (...sessions) => {
    for (const session of sessions) await bot.send("Hello.", { session }).then(() => bot.clock.advance(1000));
  };
  const skipDays = (days) => bot.host.clock.tick(bot.clock.now() + days * DAY_MS);
  return { bot, agent, ports, items, unshard, send, skipDays };
}

const names = (prefix, length) => Array.from({ length }, (_, index) => `${prefix}${index}`);

test("entries of both layouts, or in both, are listed once and in order, from any cursor", async () => {
  const { agent, ports, unshard, send, skipDays } = world();
  await send(...names("old", 12));
  await unshard();
  await skipDays(1);
  await send(...names("both", 12));
  await unshard({ keeps: true });
  await send(...names("new", 12));

  const keys = async (options) => (await collect(activity(ports, "test", options))).map(({ sk }) => sk);
  const all = await keys({});
  expect([all.length, all]).toEqual([36, all.toSorted()]);
  for (const [index, after] of all.entries()) expect(await keys({ after })).toEqual(all.slice(index + 1));

  const expected = ["old", "both", "new"].flatMap((prefix) => names(`http:${prefix}`, 12)).reverse();
  for (const person of [undefined, "http:"]) {
    const from = async (after) => {
      const { sessions, next } = await listSessions(ports, agent, { after, person, limit: 5 });
      return [...sessions.map(({ name }) => name), ...(next ? await from(next) : [])];
    };
    expect(await from()).toEqual(expected);
  }
});

test("an entry moves with its session's first record of a day, from either layout", async () => {
  const { items, unshard, send, skipDays } = world();
  await send("a");
  await unshard();
  for (const _day of [1, 2]) {
    await skipDays(1);
    await send("a");
    expect(items("active#").map(({ pk }) => pk)).toEqual([expect.stringMatching(SHARDED)]);
  }
});

test("an agent with the default limit keeps every entry where format 1 reads it", async () => {
  const { ports, items, send } = world({ limits: {} });
  await send("a");
  await pause(ports, "test");
  await send("b");
  const keys = ["active#", "held#", "sender#", "spend#"].flatMap((kind) => [
    ...new Set(items(kind).map(({ pk }) => pk)),
  ]);
  expect(keys).toEqual([
    "active#test#all",
    "held#test#all",
    expect.stringMatching(/^sender#test#\w+$/),
    "spend#test#agent",
  ]);
});

test("resume wakes the sessions of both layouts", async () => {
  const { bot, ports, items, unshard, send } = world();
  await pause(ports, "test");
  await send("old");
  await unshard();
  await send("new");
  expect([await resume(ports, "test"), items("held#")]).toEqual([2, []]);
  await bot.run();
  for (const session of ["old", "new"]) expect((await bot.read(session)).messages.at(-1).text).toBe("Yes.");
});

test.each([
  ["forget", async ({ ports, agent }) => forget(ports, "test", await planForPerson(ports, agent, "http:"), true)],
  ["retention", ({ bot, ports }) => resume(ports, "test").then(() => bot.clock.advance(3 * DAY_MS))],
])("%s leaves no entry of either layout", async (_name, remove) => {
  const set = world({ retentionDays: 1 });
  await pause(set.ports, "test");
  await set.send("old");
  await set.unshard();
  await set.send("new");
  const entries = () => ["active#", "held#", "sender#", "log#"].map((kind) => set.items(kind).length > 0);
  expect(entries()).not.toContain(false);
  await remove(set);
  expect(entries()).not.toContain(true);
});

test("a process reads the register again for an account that it mentions, and for others after 30 s", async () => {
  const { bot, ports } = world();
  await updateRegister(ports, { name: "test", people: { ana: { ids: ["http:ana"] } } });
  let reads = 0;
  const table = { ...ports.table, get: (key) => ++reads && ports.table.get(key) };
  const agent = { name: "test", people: {} };
  const find = async (id) => [(await belongingsOf({ ...ports, table }, agent, id)()).labels, reads];
  expect([await find("http:bo"), await find("http:cy"), await find("http:ana")]).toEqual([
    [["http:bo"], 1],
    [["http:cy"], 1],
    [["ana"], 2],
  ]);
  await bot.clock.advance(30_000);
  expect(await find("http:cy")).toEqual([["http:cy"], 3]);
});
