import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { heartbeat } from "../../../../shared/index.ts";
import { listSessions } from "../../../../shared/inspect/sessions.ts";
import { forget, planForPerson, planForSession } from "../../../../shared/runtime/operate/forget.ts";
import { Logs, WriteConflict } from "../../../../shared/storage/log.ts";
import { pause } from "../../../../shared/storage/pause.ts";
import { memory, reminders } from "../../../../shared/tools/index.ts";
import { gate, setUp, textIn, tool } from "../../../support/agents.ts";
import { PNG } from "../../../support/files.ts";
import { chatOn } from "../../channels/harness.ts";
import { GROUP, platform } from "../../channels/telegram/fake.ts";
import { scan } from "./stored.ts";

const LATER_MS = 16 * 60_000;
const noise = () => randomBytes(60_000).toString("base64");
/** Makes the call that a message spells out. */
const obey = ({ messages }) => {
  const { role, text } = messages.findLast((message) => !message.text.startsWith("<"));
  return role === "user" && /\{.*\}$/.test(text) ? JSON.parse(/\{.*\}$/.exec(text)[0]) : "Done.";
};
const calling = (call, input) => JSON.stringify({ call, input });
/** All but the agent's count of tokens, and its register. */
const kindsIn = (cloud) => scan(cloud).kinds.filter((kind) => kind !== "spend#" && kind !== "people#");

async function forgetSession({ bot, agent }, session = "http:test", around = undefined) {
  const ports = bot.host.cloud.ports(around);
  await forget(ports, agent.name, await planForSession(ports, agent, session));
}

const hoard = tool("hoard", async (_, { cache, state }) => {
  await cache.set("page", `hoarded ${noise()}`);
  state.set("large", noise());
  return `hoarded ${noise()}`;
});

test("of a person, only tombstones and their words in shared sessions stay, and others lose nothing", async () => {
  const options = { tools: [memory(), reminders(), hoard], limits: { tokensPerPersonPerDay: 1e9 } };
  const { bot, agent, model, say } = await chatOn(platform, obey, options);
  await say(calling("remember", { text: "secret-memory" }));
  await say(calling("create_reminder", { text: "secret-reminder", every: "1d" }));
  await say("secret-picture", { files: [{ name: "a.png", bytes: PNG, kind: "image" }] });
  await bot.send(calling("hoard"), { user: "ana", session: "secret-name" });
  await bot.send(`secret-long ${noise()}`, { user: "ana", session: "secret-name", images: [PNG.toString("base64")] });
  await say("said-in-the-group", { place: "group" });
  await bot.send("said-beside-cy", { user: "ana", session: "both" });
  await bot.send("Hello.", { user: "cy", session: "both" });
  await say(calling("remember", { text: "bo-memory" }), { user: "bo" });
  await say(calling("create_reminder", { text: "bo-reminder", every: "1d" }), { user: "bo" });
  const { cloud } = bot.host;
  const ports = cloud.ports();
  await pause(ports, "test");
  await bot.send("secret-held", { user: "ana", session: "secret-name" });
  const before = scan(cloud);
  expect(new Set(before.text.match(/secret-\w+/g)).size).toBe(6);
  expect(before.kinds).toEqual(
    expect.arrayContaining(["cache/", "claim#", "held#", "image/", "log/", "message/", "output/"]),
  );

  const plan = await planForPerson(ports, agent, "telegram:11");
  expect([plan.sessions.map(({ name }) => name).sort(), plan.shared.sort()]).toEqual([
    ["http:secret-name", "telegram:11"],
    ["http:both", `telegram:${GROUP}`],
  ]);
  await forget(ports, "test", plan);

  const after = scan(cloud);
  expect(after.text.match(/secret-\w+|hoarded/g)).toBe(null);
  expect(after.kinds.filter((kind) => kind.endsWith("/"))).toEqual([]);
  expect(after.text.match(/"tombstone"/g)).toHaveLength(2);
  for (const kept of ["said-in-the-group", "said-beside-cy", "bo-memory", "bo-reminder"])
    expect(after.text).toContain(kept);
  expect([...cloud.scheduler.schedules.keys()].filter((name) => name.startsWith("reminder-"))).toHaveLength(1);
  expect((await listSessions(ports, agent)).sessions).toHaveLength(3);
  expect((await planForPerson(ports, agent, "ana")).shared).toHaveLength(2);

  await ports.table.delete({ pk: "control#test#pause", sk: "pause" });
  await bot.clock.advance(1);
  expect(await say("What do you know of me?")).toEqual(["Done."]);
  expect(textIn(model.requests.at(-1))).not.toContain("secret-");
});

test("a session leaves one tombstone with no name, and its name can be used again", async () => {
  const agent = setUp(obey, { tools: [hoard] });
  const { bot, model } = agent;
  await bot.send(calling("hoard"), { id: "one" });
  await bot.clock.advance(2 * 86_400_000);
  await bot.send("/new");
  await forgetSession(agent);
  expect(kindsIn(bot.host.cloud)).toEqual(["directory#", "log#"]);
  expect([await bot.read(), scan(bot.host.cloud).text.includes("http:")]).toEqual([
    { status: "idle", messages: [] },
    false,
  ]);
  await bot.clock.advance(LATER_MS);
  expect(kindsIn(bot.host.cloud)).toEqual(["directory#"]);

  await bot.send(`Afresh. ${noise()}`, { id: "one" });
  await forgetSession(agent);
  await bot.clock.advance(1);
  // The second purge comes while this one lives, and must leave its objects alone.
  await bot.send("Third life.", { images: [PNG.toString("base64")] });
  await bot.clock.advance(LATER_MS);
  expect(await bot.send("Still there?")).toEqual(["Done."]);
  expect([textIn(model.requests.at(-1)).includes("Afresh"), kindsIn(bot.host.cloud).includes("image/")]).toEqual([
    false,
    true,
  ]);
  expect(bot.host.warnings).toEqual([]);
});

test("a tool that outlives its session stores nothing, and its result brings nothing back", async () => {
  const [started, release, errors] = [gate(), gate(), []];
  const late = tool("late", async function* (_, { store, cache, schedules }) {
    started.open();
    await release.opened;
    const writes = [store.put("k", "late"), cache.set("k", noise()), schedules.create({ text: "late", in: "2h" })];
    for (const { reason } of await Promise.allSettled(writes)) errors.push(reason?.code);
    yield `late ${noise()}${noise()}${noise()}${noise()}`;
  });
  const agent = setUp(obey, { tools: [late] });
  const { bot, model } = agent;
  await bot.post(calling("late"));
  let hasStarted = false;
  void started.opened.then(() => (hasStarted = true));
  await bot.run(() => hasStarted);
  await forgetSession(agent);
  release.open();
  await bot.clock.advance(5000);
  expect(errors).toEqual(Array(3).fill("E_SESSION_DELETED"));
  expect([kindsIn(bot.host.cloud), model.requests.length, bot.host.warnings]).toEqual([["directory#", "log#"], 1, []]);
});

test("a call that has run is not run again when its message comes back without its claim", async () => {
  let runs = 0;
  const agent = setUp(obey, { tools: [tool("pay", () => `${++runs}`)] });
  const { bot } = agent;
  const { work } = bot.host.cloud.queues;
  await bot.post(calling("pay"));
  await bot.run(() => work.messages.size > 0);
  const [{ body }] = work.messages.values();
  await bot.run();
  await forgetSession(agent);
  work.send("again", body, {}, bot.clock.now());
  await bot.clock.advance(LATER_MS);
  expect([runs, kindsIn(bot.host.cloud)]).toEqual([1, ["directory#"]]);
});

test("messages that were queued, and a model's answer that was under way, are dropped", async () => {
  const release = gate();
  const agent = setUp([() => release.opened.then(() => noise()), "Welcome."]);
  const { bot, model } = agent;
  await bot.post("First.");
  await bot.run(() => model.requests.length > 0);
  await bot.post("Queued.");
  await bot.post(`Queued, and large. ${noise()}`);
  await forgetSession(agent);
  release.open();
  await bot.clock.advance(5000);
  expect([kindsIn(bot.host.cloud), bot.host.warnings]).toEqual([["directory#", "log#"], []]);
  expect(await bot.send("Hello.")).toEqual(["Welcome."]);
});

test("a warm process neither writes to a deleted log nor goes on from it", async () => {
  const agent = setUp(obey);
  await agent.bot.send("Hello.");
  const logs = new Logs(agent.bot.host.cloud.ports(), "test");
  const warm = await logs.load("http:test");
  await forgetSession(agent);
  await expect(logs.commit(warm, [{ kind: "cleared" }])).rejects.toThrow(WriteConflict);
  expect(await logs.load("http:test")).toMatchObject({ exists: false, ref: { epoch: 2 }, state: { seq: 0 } });
});

test("cut off at any point, it is finished by a second try or by itself, and the session is never stuck", async () => {
  const small = tool("small", (_, { cache }) => cache.set("page", "Text."));
  for (let cut = 0, wasCut = true; wasCut; cut++) {
    const agent = setUp(obey, { tools: [small] });
    const { bot } = agent;
    await bot.send(calling("small"), { images: [PNG.toString("base64")] });
    let calls = 0;
    const dying = (_action, perform) => (calls++ < cut ? perform() : Promise.reject(new Error("cut")));
    wasCut = await forgetSession(agent, "http:test", dying).then(
      () => false,
      () => true,
    );
    const isGone = (await bot.read()).messages.length === 0;
    if (!isGone || cut % 2 === 0) await forgetSession(agent);
    await bot.clock.advance(LATER_MS);
    expect(kindsIn(bot.host.cloud), `cut at ${cut}`).toEqual(["directory#"]);
    expect(await bot.send("Hello.")).toEqual(["Done."]);
  }
});

test("a damaged session can be forgotten, and a group's former and new names go together", async () => {
  const { bot, agent, say } = await chatOn(platform, obey);
  const chat = { id: GROUP - 1, type: "supergroup" };
  await say("Before.", { place: "group" });
  await say("", { place: "group", fields: { chat, migrate_from_chat_id: GROUP } });
  await say("After.", { place: "group", fields: { chat } });
  const [, log] = [...bot.host.cloud.table.partitions].find(([pk]) => pk.startsWith("log#"));
  log.get("000000000002").body = Buffer.from("torn");
  await forgetSession({ bot, agent }, `telegram:${GROUP - 1}`);
  await bot.clock.advance(LATER_MS);
  expect(kindsIn(bot.host.cloud)).toEqual(["directory#"]);
});

test("a heartbeat that writes to a private chat does not make it a shared one", async () => {
  const heartbeats = [heartbeat({ name: "digest", every: "1h", prompt: "Sum up.", to: "http:test" })];
  const { bot, agent, model } = setUp(obey, { heartbeats });
  await bot.send("Hello.", { user: "ana" });
  await bot.clock.advance(61 * 60_000);
  expect(textIn(model.requests.at(-1))).toContain("Sum up.");
  const plan = await planForPerson(bot.host.cloud.ports(), agent, "http:ana");
  expect(plan).toMatchObject({ sessions: [{ name: "http:test" }], shared: [] });
});

test("the runs of a person's past reminders go, also of those in a shared session, and another's stay", async () => {
  const { bot, agent } = setUp(obey, { tools: [reminders()] });
  for (const [user, session] of [
    ["ana", "own"],
    ["ana", "both"],
    ["bo", "both"],
  ])
    await bot.send(calling("create_reminder", { text: "Stretch.", in: "5m" }), { user, session });
  await bot.clock.advance(LATER_MS);
  const [ports, runs] = [bot.host.cloud.ports(), () => kindsIn(bot.host.cloud).filter((kind) => kind === "runs#")];
  expect(runs()).toHaveLength(3);
  await forget(ports, "test", await planForPerson(ports, agent, "http:ana"));
  expect(runs()).toHaveLength(1);
});

test("a person's forgetting that is cut off while no agent runs leaves none of their words once one does", async () => {
  for (let cut = 0, wasCut = true; wasCut; cut++) {
    const { bot, agent } = setUp(obey);
    await bot.send("secret-words", { user: "ana" });
    const attempt = async (ports) => forget(ports, "test", await planForPerson(ports, agent, "http:ana"), true);
    let calls = 0;
    const dying = (_action, perform) => (calls++ < cut ? perform() : Promise.reject(new Error("cut")));
    wasCut = await attempt(bot.host.cloud.ports(dying)).then(
      () => false,
      () => true,
    );
    await attempt(bot.host.cloud.ports());
    await bot.clock.advance(LATER_MS);
    expect(kindsIn(bot.host.cloud), `cut at ${cut}`).toEqual(["directory#"]);
  }
});
