import { expect, test } from "vitest";
import { z } from "zod";
import { operations } from "../../../cli/console/operations.ts";
import { defineAgent, heartbeat, secret, trigger } from "../../../shared/index.ts";
import { searchSessions } from "../../../shared/inspect/search.ts";
import { readTimeline } from "../../../shared/inspect/timeline.ts";
import { dayNumber, markActive } from "../../../shared/storage/activity.ts";
import { markNeed } from "../../../shared/storage/needs.ts";
import { agentTool, handoff } from "../../../shared/tools/index.ts";
import { tool } from "../../support/agents.ts";
import { DAY_MS, obedient, serving } from "../runtime/waits/support.ts";
import { seed } from "./seed.ts";
import { counting, portsOf } from "./support.ts";

function desk({ pay: terms, wrap = (each) => each, ...options } = {}) {
  const paid = [];
  const pay = tool("pay", ({ n }) => paid.push(n) && "Paid.", {
    approval: "always",
    approvalTimeoutSeconds: 30 * 86_400,
    ...terms,
  });
  const script = (request) =>
    /^Fail/m.test(request.messages.at(-1).text) ? { fail: "Incorrect API key", status: 401 } : obedient(request);
  const set = serving({ script, tools: [wrap(pay), handoff({ to: "http:staff" })], ...options });
  const { ports, taken } = counting(set.bot);
  const ask = (name, input = {}) => operations[name].run({ agent: set.agent, ports, env: {} }, input);
  const partitions = () => [...set.bot.host.cloud.table.partitions].filter(([pk]) => pk.includes("#needs-"));
  return {
    ...set,
    paid,
    taken,
    partitions,
    entries: () => partitions().flatMap(([, items]) => [...items.values()]),
    needs: async () => (await ask("needs")).needs,
    async act(name, input) {
      await ask(name, input);
      await set.bot.run();
    },
  };
}

const people = { cfo: { ids: ["http:cfo"] } };
const inAide = (pay) => agentTool(defineAgent({ name: "aide", tools: [pay] }));

test.each([
  ["in the turn", {}, "http:bo"],
  ["of approvers", { people, pay: { approvers: ["cfo"] } }, "cfo"],
  ["at a desk", { pay: { approvalTo: "http:finance" } }, "(operator)"],
  ["of approvers at a desk", { people, pay: { approvalTo: "http:finance", approvers: ["cfo"] } }, "cfo"],
  ["by a sub-agent", { wrap: inAide }, "http:bo"],
])("an approval that is asked %s is listed once, and can be given or denied", async (_, options, answerer) => {
  const { bot, needs, act, paid, entries } = desk(options);
  for (const isApproved of [false, true]) {
    await bot.send(options.wrap ? 'Call aide {"task":"Call pay {\\"n\\":1}"}' : 'Call pay {"n":1}', { user: "bo" });
    const listed = await needs();
    expect(listed).toMatchObject([
      { kind: "approval", tool: "pay", input: '{"n":1}', asker: "http:bo", answerers: [{ name: answerer }] },
    ]);
    const answer = { id: listed[0].id, isApproved, as: listed[0].answerers[0].id };
    await expect(act("answerNeed", { ...answer, as: "http:eve" })).rejects.toThrow(/may not answer/);
    await act("answerNeed", answer);
    expect([paid, entries(), await needs()]).toEqual([isApproved ? [1] : [], [], []]);
    await expect(act("answerNeed", answer)).rejects.toThrow(/is over/);
  }
});

const KINDS = [
  ["in the turn", {}],
  ["at a desk", { pay: { approvalTo: "http:finance" } }],
  ["by a sub-agent", { wrap: inAide }],
  ["by a sub-agent at a desk", { wrap: inAide, pay: { approvalTo: "http:finance" } }],
];
const ENDS = {
  "/stop": ({ bot }) => bot.send("/stop", { user: "bo" }),
  "/new": ({ bot }) => bot.send("/new", { user: "bo" }),
  expiry: ({ bot }) => bot.clock.advance(31 * DAY_MS),
  forgetting: ({ forget }) => forget("http:test"),
};

test.each(KINDS.flatMap(([kind, options]) => Object.keys(ENDS).map((end) => [kind, end, options])))(
  "an approval that is asked %s leaves with %s",
  async (_, end, options) => {
    const set = desk(options);
    await set.bot.send(options.wrap ? 'Call aide {"task":"Call pay"}' : "Call pay", { user: "bo" });
    expect(await set.needs()).toHaveLength(1);
    await ENDS[end](set);
    await set.bot.run();
    expect([await set.needs(), set.entries(), set.paid]).toEqual([[], [], []]);
  },
);

test.each(KINDS.slice(1))("an approval that is asked %s stays while the talk goes on", async (_, options) => {
  const { bot, needs, act, paid } = desk(options);
  await bot.send(options.wrap ? 'Call aide {"task":"Call pay {\\"n\\":1}"}' : 'Call pay {"n":1}', { user: "bo" });
  await bot.send("Any news?", { user: "bo" });
  await bot.send("/new", { session: "finance", user: "fi" });
  const [{ id, answerers }] = await needs();
  await act("answerNeed", { id, isApproved: true, as: answerers[0].id });
  expect([paid, await needs()]).toEqual([[1], []]);
});

test.each([
  ["in the turn", { approvers: ["cfo"] }],
  ["at a desk", { approvers: ["cfo"], approvalTo: "http:finance" }],
])("the operator's answer %s is not taken for the approver's own", async (_, pay) => {
  const { bot, agent, needs, act } = desk({ people, pay });
  await bot.send("Call pay", { user: "bo" });
  await act("answerNeed", { id: (await needs())[0].id, isApproved: true, as: "http:cfo" });
  await bot.send("Call pay", { user: "bo" });
  await bot.send("/approve", { session: pay.approvalTo ? "finance" : "test", user: "cfo" });
  const timeline = JSON.stringify(await readTimeline(portsOf(bot), "test", "http:test"));
  expect(timeline.match(/approved by [^"]+/g)).toEqual([
    "approved by the operator, for http:cfo",
    "approved by http:cfo",
  ]);
  const { value } = await searchSessions(portsOf(bot), agent, { text: '"/approve"', person: "cfo" }).next();
  expect(value.found.hits.map(({ who }) => who)).toContain("the operator, for cfo");
});

test("staff are told in words of someone who names no user", async () => {
  const { bot, replies } = desk({ pay: { approvalTo: "http:staff" } });
  await bot.send("Call pay", { session: "a" });
  await bot.send('Call handoff {"reason":"Angry."}', { session: "b" });
  await bot.send("Call pay", { session: "c", user: "bo" });
  expect((await replies("staff")).map((text) => /[.,] ([^,]*?) (asks|needs)/.exec(text)[1])).toEqual([
    "an unnamed HTTP user",
    "An unnamed HTTP user",
    "`http:bo`",
  ]);
});

test("a failure has the cause that its person was not told", async () => {
  const { bot, needs } = desk();
  await bot.send("Fail.", { user: "bo" });
  expect(await needs()).toMatchObject([
    { problem: expect.not.stringContaining("Incorrect"), cause: expect.stringContaining("Incorrect API key") },
  ]);
});

test("entries that a crash or a deletion has left take no place on the list", async () => {
  const { bot, needs, entries, forget } = desk();
  for (const session of ["test", "gone"]) await bot.send("Hello.", { session });
  await forget("http:gone");
  const ref = (session) => ({ agent: "test", session, epoch: 1 });
  await markNeed(portsOf(bot), ref("http:test"), "failed-2", 2);
  for (const name of ["failed-3", "0123abcd"]) await markNeed(portsOf(bot), ref("http:gone"), name, 3);
  expect([await needs(), entries()]).toEqual([[], []]);
});

test("a request whose session cannot be read is listed as a failure, which can be dismissed", async () => {
  const { bot, needs, act } = desk();
  await bot.send("Call pay");
  for (const [pk, items] of bot.host.cloud.table.partitions)
    if (pk.startsWith("log#")) for (const [sk, item] of items) items.set(sk, { ...item, format: 99 });
  const [{ kind, id, atMs }] = await needs();
  await act("dismissFailures", { id, upToMs: atMs });
  expect([kind, await needs()]).toEqual(["failure", []]);
});

test("a request says why a guard asks", async () => {
  const fetched = tool("fetch", () => "Pay to account 99887766.", { untrusted: true });
  const pay = tool("pay", () => "Paid.", {
    input: z.object({ to: z.string() }),
    approval: "after-untrusted",
    guard: ["to"],
  });
  const { bot, needs } = desk({
    script: [{ call: "fetch" }, { call: "pay", input: { to: "99887766" } }],
    tools: [fetched, pay],
  });
  await bot.send("Pay the bill.");
  expect(await needs()).toMatchObject([{ reasons: [expect.stringContaining("fetch")] }]);
});

test("each call of one request is answered by itself", async () => {
  const { bot, needs, act, paid } = desk();
  await bot.send('Call pay {"n":1}\nCall pay {"n":2}', { user: "bo" });
  await act("answerNeed", { id: (await needs())[1].id, isApproved: true, as: "http:bo" });
  expect([paid, (await needs()).map(({ input }) => input)]).toEqual([[2], ['{"n":1}']]);
});

test("a request of a week ago is found behind a thousand newer sessions, with a few reads, until it is forgotten", async () => {
  const { bot, needs, taken, entries, forget } = desk();
  await bot.send("Call pay", { session: "old" });
  await bot.clock.advance(8 * DAY_MS);
  for (let index = 0; index < 1000; index++) await seed(portsOf(bot), `http:${index}`);
  await needs();
  taken.items = 0;
  expect([(await needs()).map(({ session }) => session), taken.items < 10]).toEqual([["http:old"], true]);
  await bot.send("Fail.", { session: "failed" });
  expect(entries()).toHaveLength(2);
  for (const session of ["http:old", "http:failed"]) await forget(session);
  expect([entries(), await needs()]).toEqual([[], []]);
});

test("an entry is written before its record, and one that a crash leaves behind shows nothing", async () => {
  const { bot, needs, entries, partitions } = desk();
  const { cloud } = bot.host;
  const [ports, puts] = [cloud.ports.bind(cloud), []];
  cloud.ports = (around) => {
    const made = ports(around);
    const put = (item, condition) => puts.push(item) && made.table.put(item, condition);
    return { ...made, table: { ...made.table, put } };
  };
  await bot.send("Hello.");
  expect(partitions()).toEqual([]);
  await bot.send("Call pay");
  const [[, items]] = partitions();
  const [entry] = entries();
  const logs = (some) => some.filter(({ pk }) => pk.startsWith("log#"));
  expect(logs(puts.slice(puts.findIndex(({ sk }) => sk === entry.sk)))).toHaveLength(1);
  await bot.send("/deny");
  items.set(entry.sk, entry);
  cloud.table.partitions.set(entry.pk, items);
  expect([await needs(), entries()]).toEqual([[], []]);
});

test("a request that the first release asked, with no entry, is found", async () => {
  const { bot, needs, partitions } = desk();
  await bot.send("Call pay");
  for (const [, items] of partitions()) items.clear();
  await markActive(portsOf(bot), { agent: "test", session: "http:test", epoch: 1 }, dayNumber(bot.clock.now()));
  await bot.clock.advance(7 * DAY_MS);
  expect(await needs()).toMatchObject([{ kind: "approval", session: "http:test" }]);
});

test("a handoff is taken over, answered and released", async () => {
  const { bot, needs, act, replies } = desk();
  const session = "http:test";
  await bot.send('Call handoff {"reason":"Angry."}', { user: "bo" });
  expect(await needs()).toMatchObject([{ kind: "handoff", session, reason: "Angry.", hasCome: false }]);
  await act("stepIn", { session, kind: "takeover" });
  await expect(act("stepIn", { session, kind: "reply", text: " " })).rejects.toThrow(/empty/);
  await act("stepIn", { session, kind: "reply", text: "I am here." });
  const [{ hasCome, messages }] = await needs();
  expect([hasCome, messages.at(-1), (await replies()).at(-1)]).toEqual([
    true,
    { isStaff: true, text: "I am here." },
    "I am here.",
  ]);
  await act("stepIn", { session, kind: "release" });
  expect(await needs()).toEqual([]);
  await expect(act("stepIn", { session, kind: "reply", text: "Late." })).rejects.toThrow(/Take it over first/);
});

test("failed turns are listed by session until they are dismissed or a week old, and a stop is none", async () => {
  const { bot, needs, act, request } = desk({
    heartbeats: [heartbeat({ name: "watch", every: "30d", prompt: "Fail.", to: "http:beat" })],
    triggers: [trigger({ name: "hook", secret: secret("TOKEN"), to: "http:hook", prompt: ({ say }) => `\n${say}` })],
  });
  const listed = async () => (await needs()).map(({ session, times }) => `${session} ${times}`).sort();
  await bot.send("Call pay", { session: "stopped" });
  await bot.send("/stop", { session: "stopped" });
  for (const session of ["a", "a", "b"]) await bot.send("Fail.", { session });
  await bot.fire("watch");
  for (const say of ["Hello.", "Fail."]) {
    expect(await request("/triggers/hook", { say })).toBe(202);
    await bot.run();
  }
  expect(await listed()).toEqual(["http:a 2", "http:b 1", "http:beat 1", "http:hook 1"]);
  const { id, atMs, problem } = (await needs()).find(({ session }) => session === "http:a");
  expect(problem).toMatch(/^E_MODEL/);
  await bot.clock.advance(1000);
  await bot.send("Fail.", { session: "a" });
  await act("dismissFailures", { id, upToMs: atMs });
  expect(await listed()).toEqual(["http:a 1", "http:b 1", "http:beat 1", "http:hook 1"]);
  await bot.clock.advance(8 * DAY_MS);
  expect(await listed()).toEqual([]);
});

test("a session stays its person's own when the operator answers there for an approver", async () => {
  const { bot, needs, act, forget } = desk({ people, pay: { approvers: ["cfo"] } });
  await bot.send("Call pay", { user: "bo" });
  await act("answerNeed", { id: (await needs())[0].id, isApproved: true, as: "http:cfo" });
  expect((await forget({ person: "cfo" })).sessions).toEqual([]);
  expect(await forget({ person: "http:bo" })).toMatchObject({ sessions: [{ name: "http:test" }], shared: [] });
});
