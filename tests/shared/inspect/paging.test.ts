import { expect, test } from "vitest";
import { LogRecord } from "../../../shared/engine/record.ts";
import { textMessage } from "../../../shared/engine/text-message.ts";
import { readChat } from "../../../shared/inspect/chat.ts";
import { listSessions } from "../../../shared/inspect/sessions.ts";
import { readTimeline } from "../../../shared/inspect/timeline.ts";
import { fromItem, toItem } from "../../../shared/storage/items.ts";
import { recordKey } from "../../../shared/storage/keys.ts";
import { Logs } from "../../../shared/storage/log.ts";
import { setUp, tool } from "../../support/agents.ts";
import { allPages, counting, logOf, portsOf, SESSION, spansOf } from "./support.ts";

const REF = { agent: "test", session: SESSION, epoch: 1 };
const STEPS = 10_000;

/** The records of a real turn with one call: its start, the call, and then its result and the answer, parted. */
async function realTurn() {
  const { bot } = setUp([{ call: "echo" }, "Done."], { tools: [tool("echo", () => "Echo.")] });
  await bot.send("Go on.");
  const records = await Promise.all([...logOf(bot).values()].map((item) => fromItem(portsOf(bot), item, LogRecord)));
  expect(records).toHaveLength(3);
  records.splice(2, 0, { ...records[2], events: records[2].events.splice(0, 1) });
  expect(records[2].events).toMatchObject([{ kind: "settled" }]);
  const copy = (index, number) =>
    JSON.parse(JSON.stringify(records[index]).replace(/(call|turn|reply)_[0-9a-f]{24}/g, `$1_${number}`));
  return { ports: portsOf(bot), copy };
}

/** Storage whose log is these records. It counts items as DynamoDB reads them: a whole page at a time. */
async function storing(ports, records) {
  const items = await Promise.all(
    records.map((record, index) => toItem(ports, "log", REF, recordKey(REF, index + 1), record)),
  );
  const read = { items: 0 };
  const table = {
    async get(key) {
      read.items += 1;
      return key.pk.startsWith("log#") ? items[Number(key.sk) - 1] : ports.table.get(key);
    },
    async *query({ sk }, pageSize = items.length) {
      for (let from = Number(sk) - 1; from < items.length; from += pageSize) {
        const page = items.slice(from, from + pageSize);
        read.items += page.length;
        yield* page;
      }
    },
  };
  const costs = [];
  const pagesOf = (reader, limit) =>
    allPages(async (before) => {
      read.items = 0;
      const page = await reader({ ...ports, table }, "test", SESSION, { before, limit });
      costs.unshift(read.items);
      return page;
    });
  return { pagesOf, costs };
}

test("a session of 10,000 steps opens by pages, each of which reads about a hundred items", async () => {
  const { ports, copy } = await realTurn();
  const numbers = Array.from({ length: STEPS / 2 }, (_, number) => number);
  const { pagesOf, costs } = await storing(
    ports,
    numbers.flatMap((number) => [0, 1, 2, 3].map((index) => copy(index, number))),
  );

  const turns = (await pagesOf(readTimeline, 20)).flatMap((page) => page.turns);
  expect(turns.map(({ id }) => id)).toEqual(numbers.map((number) => `turn_${number}`));
  expect(turns.filter(({ outcome, request }) => outcome !== "answered" || request !== "Go on.")).toEqual([]);
  expect(spansOf(turns, "model")).toHaveLength(STEPS);

  const messages = (await pagesOf(readChat, 50)).flatMap((page) => page.messages);
  expect(messages.map(({ seq }) => seq)).toEqual(numbers.flatMap((number) => [4 * number + 1, 4 * number + 4]));
  expect(Math.max(...costs)).toBeLessThan(180);
});

test("so does one turn of 10,000 steps, and every page says whose turn it is", async () => {
  const { ports, copy } = await realTurn();
  const rounds = Array.from({ length: STEPS - 1 }, (_, number) => [copy(1, number), copy(2, number)]).flat();
  // With an odd number of records after the rounds, each page parts a call from its result.
  const { pagesOf, costs } = await storing(ports, [
    copy(0, 0),
    ...rounds,
    { atMs: 0, events: [] },
    { atMs: 0, events: [] },
    copy(3, 0),
  ]);

  const parts = (await pagesOf(readTimeline)).flatMap((page) => page.turns);
  expect(new Set(parts.map(({ id, sender, request }) => `${id} ${sender.id} ${request}`)).size).toBe(1);
  expect(parts.at(-1)).toMatchObject({ request: "Go on.", outcome: "answered", beganEarlier: true });
  expect(new Set(parts.slice(0, -1).map(({ outcome }) => outcome))).toEqual(new Set(["continues"]));
  expect(new Set(spansOf(parts, "model").map(({ address }) => address)).size).toBe(STEPS);
  expect(spansOf(parts, "tool").map(({ result }) => result)).toEqual(Array(STEPS - 1).fill("Echo."));

  const messages = (await pagesOf(readChat)).flatMap((page) => page.messages);
  expect(messages.map(({ text }) => text)).toEqual(["Go on.", "Done."]);
  expect(Math.max(...costs)).toBeLessThan(550);
});

test("10,000 sessions open by pages, each of which reads the day's entries and only its own logs", async () => {
  const { bot, agent } = setUp([]);
  const { ports, taken } = counting(bot);
  const logs = new Logs(bot.host.cloud.ports(), "test");
  for (let index = 0; index < 10_000; index++) {
    const message = { ...textMessage("one", "/help", 0), sender: { id: "http:ana" }, replyTo: null, hops: 0 };
    await logs.commit(await logs.load(`http:${index}`), [{ kind: "commanded", message }]);
  }
  const first = await listSessions(ports, agent);
  expect([first.sessions.length, taken.items <= 10_000 + 50 * 5]).toEqual([50, true]);
  for (const person of [undefined, "http:ana"]) {
    const names = [];
    let page = {};
    do {
      page = await listSessions(ports, agent, { after: page.next, limit: 1000, person });
      names.push(...page.sessions.map(({ name }) => name));
    } while (page.next !== undefined);
    expect([names.length, new Set(names).size]).toEqual([10_000, 10_000]);
  }
});
