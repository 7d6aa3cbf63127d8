import { expect, test } from "vitest";
import { listSessions } from "../../../shared/inspect/sessions.ts";
import { listSessions as listOwn } from "../../../shared/runtime/http/list.ts";
import { dayNumber, markActive } from "../../../shared/storage/activity.ts";
import { EXACT_SESSIONS_MAX } from "../../../shared/storage/recency.ts";
import { setUp } from "../../support/agents.ts";
import { seed } from "./seed.ts";
import { portsOf } from "./support.ts";

async function allOf(read) {
  const names = [];
  for (let page = await read(); ; page = await read(page.next)) {
    names.push(...page.sessions.map(({ name, id }) => name ?? `http:${id}`));
    if (page.next === undefined) return names;
  }
}

test("every listing has the session that was active last first, across its pages and days", async () => {
  const { bot, agent } = setUp([]);
  const ports = portsOf(bot);
  let expected = [];
  const write = async (name, thenMs = 1000) => {
    await seed(ports, name);
    await bot.clock.advance(thenMs);
    expected = [name, ...expected.filter((other) => other !== name)];
  };
  for (let index = 0; index < 230; index++) await write(`http:${index}`, index === 20 ? 86_400_000 : 1000);
  // An entry as the first release wrote it, one that a crash left behind, and a log with a checkpoint.
  const today = dayNumber(bot.clock.now());
  await markActive(ports, { agent: "test", session: "http:100", epoch: 1 }, today);
  await markActive(ports, { agent: "test", session: "http:101", epoch: 1 }, today - 1);
  for (let index = 0; index < 105; index++) await write("http:50");

  for (const returning of ["http:3", "http:50", "http:new"]) {
    await write(returning);
    for (const read of [
      (after) => listSessions(ports, agent, { after }),
      (after) => listSessions(ports, agent, { after, person: "http:ana" }),
      (after) => listOwn(ports, "test", { prefix: "http:" }, after),
      (after) => listOwn(ports, "test", { prefix: "http:", endUser: { id: "http:ana" } }, after),
    ])
      expect(await allOf(read)).toEqual(expected);
  }
});

test("on a day with too many sessions to look at each, a new one is still first, and the page says how it is ordered", async () => {
  const { bot, agent } = setUp([]);
  const ports = portsOf(bot);
  for (let index = 0; index < EXACT_SESSIONS_MAX; index++) await seed(ports, `http:${index}`);
  await bot.clock.advance(1000);
  await seed(ports, "http:new");
  const { sessions, isRough } = await listSessions(ports, agent);
  expect([sessions[0].name, isRough]).toEqual(["http:new", true]);
});
