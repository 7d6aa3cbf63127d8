import { expect, test } from "vitest";
import { waitsOf } from "../../../../shared/engine/waits.ts";
import { toolReturn, waitFor } from "../../../../shared/index.ts";
import { readCost } from "../../../../shared/inspect/cost.ts";
import { openSession } from "../../../../shared/inspect/records.ts";
import { replaySession } from "../../../../shared/inspect/replay/replay.ts";
import { readTimeline } from "../../../../shared/inspect/timeline.ts";
import { forget, planForPerson, planForSession } from "../../../../shared/runtime/operate/forget.ts";
import { fork, planFork } from "../../../../shared/runtime/operate/fork.ts";
import { allEntries, findSession } from "../../../../shared/storage/directory.ts";
import { hash } from "../../../../shared/storage/keys.ts";
import { Logs } from "../../../../shared/storage/log.ts";
import { agentTool } from "../../../../shared/tools/index.ts";
import { AGENT, sampleAgent } from "../../../format/agent.ts";
import { loadSample, readSample } from "../../../format/sample.ts";
import { collect, textIn, tool } from "../../../support/agents.ts";
import { agentWith, calling, played, refund, storedIn } from "./support.ts";

const PIXEL =
  "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==";

const forked = async (ports, at, { from = "http:test", as = "http:copy", target, agent = "test" } = {}) =>
  fork(await planFork(ports, await openSession(ports, agent, from), at, as), target);
const exists = async (ports, ...names) =>
  Promise.all(
    names.map(async (name) => (await findSession(ports, { agent: "test", session: `http:${name}` })) !== undefined),
  );
const ownItems = ({ host }, session) =>
  [...host.cloud.table.partitions].filter(([pk]) => pk.includes(hash(session))).map(([, items]) => [...items]);

test("a fork goes on from its turn, leaves the original as it is, and costs nothing twice", async () => {
  const { bot, ports, model, agent } = await played({}, ["One.", "Two.", "Three."]);
  const [before, { rows }] = [ownItems(bot, "http:test"), await readCost(ports, agent, { days: 1 })];
  expect(await forked(ports, 2)).toMatchObject({ session: "http:copy", turns: 2 });
  expect((await readCost(ports, agent, { days: 1 })).rows).toEqual(rows);
  expect((await bot.read("copy")).messages.map(({ text }) => text)).toEqual(["One.", "Done.", "Two.", "Done."]);

  await bot.send("Other.", { session: "copy" });
  expect(textIn(model.requests.at(-1))).toMatch(/One\..*Two\.\nDone\.\n[^\n]*\n?Other\.$/s);
  expect(ownItems(bot, "http:test")).toEqual(before);
  expect(await replaySession(ports, agent, "http:copy")).toMatchObject({ turns: 3, changes: [] });
  expect((await readTimeline(ports, "test", "http:copy", {})).turns).toHaveLength(3);
});

test("in another store, it has its own outputs, images and files, and is still tainted", async () => {
  const tools = [
    tool("dump", () => `${"A line.\n".repeat(60_000)}The needle.`, { untrusted: true }),
    tool("sheet", () => toolReturn("a,b", { category: "file", name: "a.csv" })),
    refund({ approval: "after-untrusted" }),
  ];
  const [source, target] = [await played({ tools }, [calling("dump"), calling("sheet")]), await played({ tools })];
  await source.bot.send("See.", { images: [PIXEL] });
  expect(await forked(source.ports, 3, { target: target.ports })).toMatchObject({ missing: 0 });

  const { bot, model } = target;
  const [id] = /call_\w+/.exec(textIn(source.model.requests.at(-1)));
  await bot.send(calling("read_result", { id, search: "needle" }), { session: "copy" });
  expect(model.requests.at(-1).messages.at(-1).text).toContain("The needle.");
  expect([...bot.host.cloud.blobs.objects.keys()].filter((key) => key.startsWith("image/"))).toEqual([
    expect.stringContaining(hash("http:copy")),
  ]);
  const [file] = (await bot.read("copy")).messages.flatMap(({ files = [] }) =>
    files.filter(({ name }) => name === "a.csv"),
  );
  expect(String(await bot.download(file.url))).toBe("a,b");
  expect(await bot.send(calling("refund", { id: "1" }), { session: "copy" })).toEqual([
    expect.stringContaining("May I"),
  ]);
});

test("nothing pending is copied, and forgetting the fork takes nothing of the original's", async () => {
  const helper = agentTool(agentWith({ name: "helper" }));
  const tools = [tool("hold", () => waitFor({ key: "k" })), refund({ approvalTo: "http:finance" }), helper];
  const texts = [
    calling("helper", { task: "Help." }),
    calling("hold"),
    "Meanwhile.",
    calling("refund", { id: "1" }),
    "More.",
  ];
  const { bot, ports, agent } = await played({ tools }, texts);
  expect((await new Logs(ports, "test").load("http:test")).state.jobs).toHaveLength(2);
  await forked(ports, 3);
  const { state } = await new Logs(ports, "test").load("http:copy");
  expect([waitsOf(state), state.waiting, state.jobs]).toEqual([[], [], []]);

  const entries = (await collect(allEntries(ports, "test"))).filter(({ kind }) => kind === "session");
  await forget(ports, "test", await planForSession(ports, agent, "http:copy"));
  await bot.run();
  expect((await collect(allEntries(ports, "test"))).filter(({ kind }) => kind === "session")).toEqual(
    entries.filter(({ session }) => session !== "http:copy"),
  );
  expect((await bot.read("finance")).messages).toHaveLength(1);
});

test.each(["1", "2"])("every turn of format %s forks to a session at rest, with no address", async (version) => {
  const { bot, ports } = sampleAgent();
  await loadSample(readSample(version), bot.host);
  const target = sampleAgent();
  let forks = 0;
  for (const { kind, session: from } of await collect(allEntries(ports, AGENT))) {
    if (kind !== "session" || from.startsWith("sub_agent:")) continue;
    for (let at = 1; ; at++) {
      const as = `http:fork-${forks}`;
      const made = await forked(ports, at, { from, as, agent: AGENT, target: target.ports }).catch((error) => error);
      if (made.code === "E_NO_TURN") break;
      expect(made).toMatchObject({ missing: 0 });
      const { state } = await new Logs(target.ports, AGENT).load(as);
      expect([from, waitsOf(state), state.waiting, state.jobs, state.address]).toEqual([from, [], [], [], null]);
      expect(await target.bot.send("Go on.", { session: `fork-${forks++}` })).toEqual(["Heard: Go on."]);
    }
  }
  expect([forks > 25, target.sent, target.ran]).toEqual([true, [], []]);
});

test.each([
  ["a session", (ports, agent) => planForSession(ports, agent, "http:test")],
  ["its person", (ports, agent) => planForPerson(ports, agent, "http:ana")],
])("forgetting %s deletes its forks and theirs, whoever has written there", async (_what, plan) => {
  const { bot, ports, agent } = await played({}, ["A secret."], { user: "ana" });
  await bot.send("Hello.", { session: "other", user: "bo" });
  await forked(ports, 1);
  await bot.send("Trying.", { session: "copy", user: "dev" });
  await forked(ports, 2, { from: "http:copy", as: "http:second" });
  const planned = await plan(ports, agent);
  expect([planned.sessions.map(({ name }) => name), planned.shared]).toEqual([
    ["http:test", "http:copy", "http:second"],
    [],
  ]);
  await forked(ports, 1, { as: "http:late" });
  await forget(ports, "test", planned);
  expect(await exists(ports, "test", "copy", "second", "late", "other")).toEqual([false, false, false, false, true]);
});

test("a fork that is cut off at any write is empty, can be made again, and is forgotten with its original", async () => {
  for (let writes = 0, isWhole = false; !isWhole; writes++) {
    for (const isRepeated of [true, false]) {
      const { bot, ports, agent } = await played({});
      await bot.send("See.", { images: [PIXEL] });
      let left = writes;
      const dying = bot.host.cloud.ports((action, perform) =>
        /put/i.test(action) && left-- <= 0 ? Promise.reject(new Error("Cut off.")) : perform(),
      );
      isWhole = await forked(dying, 1).then(
        () => true,
        () => false,
      );
      if (!isWhole) expect((await bot.read("copy")).messages).toEqual([]);
      if (!isWhole && isRepeated) await forked(ports, 1);
      if (isRepeated) expect((await bot.read("copy")).messages).toHaveLength(2);
      await forget(ports, "test", await planForSession(ports, agent, "http:test"));
      expect([...bot.host.cloud.blobs.objects.keys()]).toEqual([]);
    }
    expect(isWhole && writes < 4).toBe(false);
  }
});

test.each([
  [3, "http:copy", /E_NO_TURN.*2 finished turns.*from 1 to 2/],
  [0, "http:copy", /E_NO_TURN/],
  [1, "http:test", /E_SESSION_EXISTS/],
  [1, "telegram:4711", /Begin with "http:"/],
  [1, "http:", /1 to \d+ characters/],
])("--at %s --as %s is refused, and changes nothing", async (at, as, message) => {
  const { bot, ports } = await played({ tools: [refund()] }, ["One.", "Two.", calling("refund", { id: "1" })]);
  const before = storedIn(bot);
  await expect(forked(ports, at, { as })).rejects.toThrow(message);
  expect(storedIn(bot)).toBe(before);
});
