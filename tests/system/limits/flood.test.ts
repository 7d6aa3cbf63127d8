import { describe, expect, test } from "vitest";
import { WAITING_MESSAGES_MAX } from "../../../shared/engine/flood.ts";
import { digestOf, SeenIds } from "../../../shared/engine/seen.ts";
import { Logs } from "../../../shared/storage/log.ts";
import { sendToInbox } from "../../../shared/storage/queue/send.ts";
import { chatOn } from "../../shared/channels/harness.ts";
import { platform } from "../../shared/channels/telegram/fake.ts";
import { reply, setUpRaw } from "../../shared/runtime/step/raw-model.ts";
import { gate, setUp, textIn, tool } from "../../support/agents.ts";
import { PNG } from "../../support/files.ts";

const numbered = (length, word = "m") => Array.from({ length }, (_, index) => `${word}${index}`);
const lastText = (request) => request.messages.at(-1).text;
const chat = async (bot, role, session) => (await bot.read(session)).messages.filter((each) => each.role === role);
const stateOf = async (bot) => (await new Logs(bot.host.cloud.ports(), "test").load("http:test")).state;
async function postAll(bot, texts, options) {
  for (const text of texts) await bot.post(text, options);
}

describe("the rate per sender", () => {
  const limits = { messagesPerMinute: 3 };

  test("a pasted burst of a hundred is one request by default", async () => {
    const { bot, model } = setUp(["Read."]);
    await postAll(bot, numbered(100));
    await bot.run();
    expect(textIn(model.requests[0]).split("\n").slice(1)).toEqual(numbered(100));
  });

  test("what is past it stays in the chat, marked, and the sender is told once", async () => {
    const { bot, model } = setUp(() => "Read.", { limits });
    await postAll(bot, numbered(10));
    await bot.run();
    expect((await chat(bot, "user")).map(({ text, error }) => [text, error])).toEqual(
      numbered(10).map((text, index) => [text, index < 3 ? undefined : "E_RATE_LIMIT"]),
    );
    expect((await chat(bot, "assistant")).map(({ text }) => text)).toEqual([
      expect.stringMatching(/^E_RATE_LIMIT: .*3 messages in a minute.*limits\.messagesPerMinute/),
      "Read.",
    ]);
    expect(model.requests.map(textIn)).toEqual(["Be of use.\nm0\nm1\nm2"]);

    expect(await bot.send("Me too.", { user: "bo" })).toEqual(["Read."]);
    await bot.clock.advance(60_000);
    expect(await bot.send("Again.")).toEqual(["Read."]);
    expect((await stateOf(bot)).paces).toMatchObject([{ sender: "http:", messages: 1 }]);
  });

  test("it goes by when messages came, however late they are admitted", async () => {
    const { bot } = setUp(() => "Read.", { limits });
    for (const text of numbered(10)) await bot.post(text).then(() => bot.host.clock.tick(bot.clock.now() + 21_000));
    await bot.run();
    expect((await bot.read()).messages.filter(({ error }) => error)).toEqual([]);
  });

  test.each([
    ["/approve", ["Done."], 1],
    ["/deny", ["Done."], 0],
    ["/stop", ["Stopped."], 0],
  ])("%s is never refused, and repeats of it are not answered", async (command, replies, runs) => {
    let ran = 0;
    const tools = [tool("guarded", () => String(++ran), { approval: "always" })];
    const { bot } = setUp([{ call: "guarded" }, "Done."], { tools, limits: { messagesPerMinute: 1 } });
    await bot.send("Go.");
    expect(await bot.send("Hurry.")).toEqual([expect.stringContaining("E_RATE_LIMIT")]);
    expect([await bot.send(command), ran]).toEqual([replies, runs]);
    expect(await bot.send(command)).toEqual([]);
  });

  test("on a platform, a refused message's files are not fetched", async () => {
    const { say, bot, texts } = await chatOn(platform, () => "Seen.", { limits: { messagesPerMinute: 1 } });
    for (const text of numbered(3)) await say(text, { files: [{ name: "a.png", bytes: PNG, kind: "image" }] });
    expect(texts()).toEqual(["Seen.", expect.stringContaining("E_RATE_LIMIT")]);
    expect([...bot.host.cloud.blobs.objects.keys()].filter((key) => key.startsWith("bytes/"))).toHaveLength(1);
  });

  test("the ids of a flood leave the state after an hour, and those that were answered stay", async () => {
    const { bot } = setUp(() => "Read.", { limits });
    await postAll(bot, numbered(50));
    await bot.run();
    await bot.clock.advance(61 * 60_000);
    await bot.send("/new");
    expect([...(await stateOf(bot)).seen]).toHaveLength(3 + 1);
  });
});

test("what may wait is bounded for a sender, and leaves room for another", async () => {
  const held = gate();
  const script = [{ call: "slow" }, ...Array(3).fill("Read.")];
  const { bot, model } = setUp(script, {
    tools: [tool("slow", () => held.opened, { timeoutSeconds: 800 })],
    limits: { messagesPerMinute: 1_000_000 },
    window: 100_000,
  });
  await bot.post("Go.");
  await bot.run(() => model.requests.length === 1);
  await bot.post("First.");
  await bot.run(async () => (await stateOf(bot)).waiting.length === 1);
  // Most are put in the log at once, since each step would load all those before its own.
  const logs = new Logs(bot.host.cloud.ports(), "test");
  const snapshot = await logs.load("http:test");
  const copyAs = (id) => ({ kind: "received", message: { ...snapshot.state.waiting[0], id } });
  await logs.commit(snapshot, numbered(WAITING_MESSAGES_MAX - 6, "copy").map(copyAs));
  await postAll(bot, numbered(10));
  await bot.post("Me too.", { user: "bo" });
  await bot.run(() => bot.host.cloud.queues.inbox.messages.size === 0);
  expect((await stateOf(bot)).waiting).toHaveLength(WAITING_MESSAGES_MAX + 1);
  held.open("done");
  await bot.run();
  expect((await chat(bot, "assistant")).map(({ error }) => error)).toEqual(["E_BACKLOG", undefined, undefined]);
  expect(lastText(model.requests.at(-1))).toContain("Me too.");
});

describe("one flooding sender does not starve another", () => {
  test("in a group, the other is answered second, before anything that the flooder wrote later", async () => {
    const { bot, model } = setUp(() => "Read.", { limits: { messagesPerMinute: 30 } });
    await postAll(bot, numbered(20), { user: "flo" });
    await bot.post("Help?", { user: "bo" });
    await postAll(bot, numbered(40, "later"), { user: "flo" });
    await bot.run();
    expect(model.requests.map((request) => lastText(request).split(/\s/).at(-1))).toEqual(["m19", "Help?", "later9"]);
  });

  test("an album that never ends holds up nobody else's turn", async () => {
    const { bot, model } = setUp(() => "Read.");
    const ports = bot.host.cloud.ports();
    await bot.post("Help?", { user: "bo" });
    for (const id of numbered(10)) {
      const [atMs, parts] = [bot.clock.now(), [{ kind: "text", text: id }]];
      const origin = { sender: { id: "http:flo" }, replyTo: null, hops: 0 };
      const input = { ...origin, kind: "message", id, parts, atMs, album: { id: "a", untilMs: atMs + 1500 } };
      await sendToInbox(ports, "test", { kind: "input", session: "http:test", input });
      await bot.clock.advance(1000);
      expect(model.requests.map(lastText)).toEqual([expect.stringContaining("Help?")]);
    }
  });

  test("another session is answered while the flooder's queue is still full", async () => {
    const held = gate();
    const { bot, model } = setUp((request) => (lastText(request) === "Help?" ? "Here." : held.opened));
    await bot.post("First.", { session: "flo" });
    await bot.run(() => model.requests.length === 1);
    await postAll(bot, numbered(200), { session: "flo" });
    await bot.post("Help?");
    await bot.run(async () => (await chat(bot, "assistant")).length === 1);
    expect(bot.host.cloud.queues.inbox.messages.size).toBeGreaterThanOrEqual(200);
  });
});

test.each([
  ["tokensPerDay", 1],
  ["tokensPerPersonPerDay", 2],
])("a burst over %s gets one notice for whoever it concerns", async (name, notices) => {
  const usage = { inputTokens: 90, outputTokens: 10 };
  const { bot } = setUpRaw(() => reply("Fine.", { usage }), { limits: { [name]: 100 } });
  for (const user of ["ana", "bo"]) await bot.send("Go.", { user, session: "earlier" });
  for (const text of numbered(5)) for (const user of ["ana", "bo"]) await bot.post(text, { user });
  await bot.run();
  expect((await chat(bot, "assistant")).map(({ error }) => error)).toEqual(Array(notices).fill("E_TOKEN_LIMIT"));
  expect((await bot.read()).status).toBe("idle");
});

test.each([
  [
    "messages",
    { mergeContext: true },
    (_input, ctx) => void numbered(3).map((name) => ctx.neural.send(`http:${ctx.toolCallId}${name}`, "Pass it on.")),
  ],
  ["background calls", { background: true }, () => "Again."],
])("a chain that branches by %s ends at limits.turnsPerChain", async (_name, options, run) => {
  let turns = 0;
  const calls = Array(options.background ? 3 : 1).fill({ call: "branch" });
  const { bot } = setUp(({ messages }) => (messages.at(-1).role === "tool" || ++turns > 50 ? "Done." : calls), {
    tools: [tool("branch", run, options)],
    limits: { turnsPerChain: 10 },
    window: 100_000,
  });
  await bot.send("Go.");
  expect(turns).toBe(1 + 10);
  expect(bot.host.warnings).toContainEqual(expect.stringMatching(/E_CHAIN_LIMIT.*limits\.turnsPerChain/));
  await bot.send("Go.");
  expect(turns).toBe(2 * (1 + 10));
});

test("adding an id leaves every earlier set of them as it was", () => {
  const versions = [new SeenIds()];
  for (const [index, id] of numbered(300).entries()) versions.push(versions[index].with(id, index));
  expect(versions.map((seen) => [...seen].length)).toEqual([...versions.keys()]);
  const again = versions[300].with("m0", 999);
  expect([again.get(digestOf("m0")), versions[300].get(digestOf("m0")), [...again].length]).toEqual([999, 0, 300]);
});
