import { expect, test } from "vitest";
import { heartbeat } from "../../../shared/index.ts";
import { dollarsFor, readCost, totalOf } from "../../../shared/inspect/cost.ts";
import { findSummary, listSessions } from "../../../shared/inspect/sessions.ts";
import { markActive } from "../../../shared/storage/activity.ts";
import { Logs } from "../../../shared/storage/log.ts";
import { pause } from "../../../shared/storage/pause.ts";
import { noteAlias } from "../../../shared/storage/register.ts";
import { setUp, tool } from "../../support/agents.ts";
import { counting } from "./support.ts";

const DAY_MS = 86_400_000;
const people = { ana: { ids: ["http:ana", "http:anna"] } };
const namesIn = ({ sessions }) => sessions.map(({ name }) => name);

test("sessions are listed once each, the latest first, with status, people and spend", async () => {
  const script = ({ messages }) => (messages.at(-1).text === "Risk it." ? { call: "risky" } : "Done.");
  const model = { contextTokens: 8000, prices: { input: 1e6, output: 1e6 } };
  const { bot, agent } = setUp(script, { people, model, tools: [tool("risky", () => "", { approval: "always" })] });
  const ports = bot.host.cloud.ports();
  for (const [session, user, text, thenMs] of [
    ["returns", "ana", "Hello.", 1000],
    ["damaged", "bo", "Hello.", DAY_MS],
    ["returns", "anna", "Hello.", 1000],
    ["asks", "bo", "Risk it.", 1000],
  ]) {
    await bot.send(text, { session, user });
    await bot.clock.advance(thenMs);
  }
  await pause(ports, "test");
  await bot.send("Hello.", { session: "held", user: "ana" });
  const { ref } = await new Logs(ports, "test").load("http:returns");
  await markActive(ports, ref, Math.floor(bot.clock.now() / DAY_MS) - 1);
  const [, log] = [...bot.host.cloud.table.partitions].filter(([pk]) => pk.startsWith("log#"))[1];
  log.get("000000000001").body = Buffer.from("torn");

  const { sessions, next } = await listSessions(ports, agent);
  expect([next, sessions.map(({ name, status, people }) => `${name} ${status} ${people}`)]).toEqual([
    undefined,
    ["http:held paused ana", "http:asks waiting http:bo", "http:returns idle ana", "http:damaged damaged "],
  ]);
  expect(sessions[2].tokens).toBeGreaterThan(0);
  expect(sessions[2].dollars).toBe(sessions[2].tokens);
  expect(namesIn(await listSessions(ports, agent, { person: "http:anna" }))).toEqual(["http:held", "http:returns"]);
  await expect(listSessions(ports, agent, { after: "2" })).rejects.toThrow(/not the cursor of a page/);
});

test("someone who is listed by an alias has the sessions from before their listing too", async () => {
  const { bot, agent: before } = setUp(() => "Done.");
  const [ports, agent] = [bot.host.cloud.ports(), { ...before, people: { ana: { ids: ["http:alias"] } } }];
  for (const user of ["own", "alias", "bo"]) await bot.send("Hello.", { session: user, user });
  await noteAlias(ports, agent, { session: "http:alias", epoch: 1 }, { listed: "http:alias", own: "http:own" });
  for (const person of ["ana", "http:alias", "http:own"]) {
    const { sessions } = await listSessions(ports, agent, { person });
    expect(sessions.map(({ name, people }) => `${name} ${people}`).sort()).toEqual(["http:alias ana", "http:own ana"]);
  }
  expect((await findSummary(ports, agent, "http:own")).people).toEqual(["ana"]);

  const [, register] = [...bot.host.cloud.table.partitions].find(([pk]) => pk.startsWith("people#"));
  for (const item of register.values()) item.body = Buffer.from("torn");
  const { sessions } = await listSessions(ports, agent);
  expect(sessions.flatMap(({ people }) => people).sort()).toEqual(["ana", "http:bo", "http:own"]);
});

test("cost is told by day, person and cause, adds up to the day's count, and reads no older records", async () => {
  const relay = tool("relay", (_, { neural }) => neural.send("http:other", "Hello."), { mergeContext: true });
  const script = ({ messages }) => (messages.at(-1).text === "Relay." ? { call: "relay" } : "Done.");
  const heartbeats = [heartbeat({ name: "watch", every: "30d", prompt: "Look.", to: "http:ops" })];
  const { bot, agent } = setUp(script, { people, heartbeats, tools: [relay], window: 128_000 });
  for (let turn = 0; turn < 400; turn++) await bot.post("/status", { user: "bo" });
  await bot.run();
  await bot.send("Old.", { user: "bo" });
  await bot.clock.advance(3 * DAY_MS);
  await bot.send("Hello.", { user: "bo" });
  await bot.clock.advance(DAY_MS);
  await bot.send("Relay.", { user: "anna" });
  await bot.fire("watch");
  const { ports, taken } = counting(bot);
  const today = { pk: "spend#test#agent", sk: new Date(bot.clock.now()).toISOString().slice(0, 10) };
  await ports.table.add(today, 7);

  const { days, rows, sessions, unattributed } = await readCost(ports, agent, { days: 2 });
  expect(rows.map(({ day, person, cause }) => [days.indexOf(day), person, cause])).toEqual([
    [0, "http:bo", "message"],
    [1, "ana", "agent"],
    [1, "ana", "message"],
    [1, "heartbeat:watch", "heartbeat watch"],
  ]);
  expect(rows.slice(1).reduce((total, row) => total + totalOf(row), 7)).toBe((await ports.table.peek(today)).total);
  expect([unattributed, sessions[0].name, rows[0].dollars]).toEqual([
    [{ day: today.sk, tokens: 7 }],
    "http:test",
    undefined,
  ]);
  expect(taken.items).toBeLessThan(250);
});

test("dollars count cached tokens at their own price, and are not guessed for a model that has none", () => {
  const prices = { input: 2, output: 10, cachedInput: 0.5 };
  const { agent } = setUp([], { model: { prices }, readingModel: { id: "cheap" } });
  const usage = { inputTokens: 3e6, cachedTokens: 2e6, outputTokens: 1e5 };
  expect(dollarsFor(agent, [{ role: "model", usage }])).toBe(2 + 1 + 1);
  expect(dollarsFor(agent, [{ role: "readingModel", usage }])).toBeUndefined();
  expect(() => setUp([], { model: { prices: { input: "1", output: 2 } } })).toThrow(/prices: "input" is '1'/);
});
