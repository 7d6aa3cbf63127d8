import { expect, test } from "vitest";
import { showTimeline } from "../../../cli/trace-waterfall.ts";
import { textMessage } from "../../../shared/engine/text-message.ts";
import { heartbeat, toolReturn } from "../../../shared/index.ts";
import { readChat } from "../../../shared/inspect/chat.ts";
import { readTimeline } from "../../../shared/inspect/timeline.ts";
import { pause, resume } from "../../../shared/storage/pause.ts";
import { sendInput } from "../../../shared/storage/queue/send.ts";
import { gate, setUp, tool } from "../../support/agents.ts";
import { allPages, damage, logOf, portsOf, SESSION, spansOf, timelineOf } from "./support.ts";

const chatOf = (bot, options) => readChat(portsOf(bot), "test", SESSION, options);
const guarded = tool("guarded", () => "Ran.", { approval: "always" });

test("a turn shows its waits, retries, calls and reply in order, and adds up their tokens", async () => {
  const { bot } = setUp([{ fail: "Overloaded" }, { call: "guarded", input: { a: 1 } }, "Done."], {
    tools: [guarded, tool("ready", () => "", { prepare() {} })],
  });
  await bot.send("Go.", { user: "ana" });
  const [waiting] = (await timelineOf(bot)).turns;
  expect(waiting.outcome).toBe("waiting");
  expect(spansOf([waiting], "tool")).toMatchObject([{ status: "awaiting-approval" }]);
  expect((await chatOf(bot)).messages).toMatchObject([
    { role: "user", text: "Go.", sender: { id: "http:ana" } },
    { role: "assistant", buttons: [{ label: "Approve" }, { label: "Deny" }] },
  ]);

  await bot.clock.advance(60_000);
  await bot.send("/approve", { user: "ana" });
  const timeline = await timelineOf(bot);
  const [turn] = timeline.turns;
  expect(JSON.parse(JSON.stringify(timeline))).toStrictEqual(timeline);
  expect(turn).toMatchObject({ cause: "message", sender: { id: "http:ana" }, request: "Go.", outcome: "answered" });
  expect(spansOf([turn], "wait").map(({ on }) => on)).toEqual(["queue", "prepare", "backoff", "approval"]);
  const [approval, [call], requests] = [spansOf([turn], "wait")[3], spansOf([turn], "tool"), spansOf([turn], "model")];
  expect(approval.endMs - approval.startMs).toBeGreaterThanOrEqual(60_000);
  expect(approval.text).toBe("guarded, approved by http:ana");
  expect(call).toMatchObject({ arguments: '{"a":1}', status: "ok", result: "Ran.", startMs: approval.endMs });
  expect(requests).toMatchObject([{ failure: expect.stringContaining("Overloaded") }, {}, { text: "Done." }]);
  expect(turn.tokens.inputTokens).toBe(requests[1].usage.inputTokens + requests[2].usage.inputTokens);
  expect(turn.spans.filter(({ endMs }) => endMs === undefined)).toEqual([]);
});

test("a model call's span is the time that the model took, and a pause is a wait", async () => {
  const { bot } = setUp(async () => {
    await portsOf(bot).clock.sleep(5000);
    return "Slow.";
  });
  await pause(portsOf(bot), "test");
  await bot.send("Go.");
  await bot.clock.advance(30_000);
  await resume(portsOf(bot), "test");
  await bot.clock.advance(10_000);
  const { turns } = await timelineOf(bot);
  const [[request], [, held]] = [spansOf(turns, "model"), spansOf(turns, "wait")];
  expect(request.endMs - request.startMs).toBe(5000);
  expect(held).toMatchObject({ on: "pause", endMs: request.startMs });
});

test("each cause and each outcome of a turn is told apart, at any page size", async () => {
  const slow = gate();
  const script = [
    { call: "later" },
    "Started.",
    "It is done.",
    { fail: "No", status: 401 },
    { call: "guarded" },
    "NO_REPLY",
  ];
  const { bot } = setUp(script, {
    tools: [guarded, tool("later", () => slow.opened, { background: true })],
    heartbeats: [heartbeat({ name: "watch", every: "1d", prompt: "Look.", to: SESSION })],
  });
  await bot.post("Start it.");
  await bot.run(async () => (await bot.read()).messages.length === 2);
  await bot.post("/status");
  await bot.run(async () => (await bot.read()).messages.length === 4);
  slow.open("Finished.");
  await bot.run();
  for (const text of ["Fail.", "Ask.", "/stop"]) await bot.send(text);
  await bot.fire("watch");

  const { turns } = await timelineOf(bot);
  expect(turns).toMatchObject([
    { cause: "message", outcome: "answered" },
    { cause: "command", request: "/status" },
    { cause: "background", causedBy: "later", request: "Start it.", outcome: "answered" },
    { outcome: "failed", error: expect.stringMatching(/^E_MODEL/) },
    { request: "Ask.", outcome: "stopped" },
    { cause: "schedule", causedBy: "heartbeat/watch", outcome: "silent" },
  ]);
  expect(spansOf(turns, "tool")).toMatchObject([
    { isBackground: true, status: "ok", result: "Finished." },
    { tool: "later", result: "Finished." },
    { status: "cancelled" },
  ]);
  expect((await chatOf(bot)).messages.filter(({ error }) => error)).toHaveLength(1);
  for (const limit of [1, 2, 3]) {
    const pages = await allPages((before) => timelineOf(bot, { before, limit }));
    expect(pages.flatMap((page) => page.turns)).toEqual(turns);
  }
});

test("a reading shows each batch, and its call shows how much was read", async () => {
  const files = tool("files", function* () {
    for (let index = 0; index < 20; index++) yield toolReturn("line\n".repeat(500), { category: "map" });
  });
  const { bot } = setUp([{ call: "files" }, "Read."], { tools: [files], readParallel: 2 });
  await bot.send("Go.");
  const { turns } = await timelineOf(bot);
  const reads = spansOf(turns, "model").filter(({ purpose }) => purpose === "read");
  expect(reads.reduce((total, { batch }) => total + batch.to - batch.from, 0)).toBe(20 * 2500);
  expect(new Set(reads.map(({ text }) => text))).toEqual(new Set(["Noted."]));
  expect(spansOf(turns, "tool")).toMatchObject([{ status: "ok", hasOutput: true, chunks: { read: 20, total: 20 } }]);
});

test("a reply that is sent during the next turn, after failures, belongs to its own turn", async () => {
  const { bot } = setUp(() => "Heard.");
  const results = [
    { kind: "retry", reason: "Slow down", afterMs: 5000 },
    { kind: "sent" },
    { kind: "refused", reason: "Blocked" },
  ];
  bot.host.agent = { ...bot.host.agent, channels: [{ name: "chat", secrets: { courier: {} }, options: {} }] };
  bot.host.couriers = { chat: { send: async () => results.shift() } };
  for (const id of ["a", "b"]) {
    const origin = { sender: { id: `chat:${id}` }, replyTo: { channel: "chat", target: "room" }, hops: 0 };
    await sendInput(
      portsOf(bot),
      { agent: "test", session: SESSION },
      { ...textMessage(id, id, bot.clock.now()), ...origin },
    );
  }
  await bot.run();
  const pages = await allPages((before) => timelineOf(bot, { before, limit: 1 }));
  expect(pages.map(({ turns }) => [turns[0].request, ...spansOf(turns, "delivery")])).toMatchObject([
    ["a", { channel: "chat", status: "sent", parts: 1, failures: ["Slow down"] }],
    ["b", { status: "failed", parts: 0, failures: ["Blocked"] }],
  ]);
});

test("a record that is damaged or missing is named, and the rest is shown", async () => {
  const { bot } = setUp(() => "Heard.");
  for (const text of ["One.", "Two.", "Three.", "Four."]) await bot.send(text);
  damage(bot, 3);
  logOf(bot).delete("000000000006");
  const problems = [
    { seq: 3, message: expect.stringMatching(/E_DAMAGED.*cannot be decoded/) },
    { seq: 6, message: expect.stringMatching(/E_DAMAGED.*missing/) },
  ];
  expect(await timelineOf(bot)).toMatchObject({
    problems,
    turns: [
      { request: "One.", outcome: "answered" },
      { cause: "unknown", outcome: "answered" },
      { request: "Three.", outcome: "unknown" },
      { request: "Four.", outcome: "answered" },
    ],
  });
  const chat = await chatOf(bot);
  expect([chat.problems, chat.messages.length]).toEqual([problems, 6]);
});

test("an unknown session, a bad cursor and a bad limit are explained", async () => {
  const { bot } = setUp(["Heard."]);
  await bot.send("Hi.");
  for (const read of [readTimeline, readChat]) {
    await expect(read(portsOf(bot), "test", "http:other")).rejects.toThrow(/E_NO_SESSION.*"wakeloop sessions"/);
    await expect(read(portsOf(bot), "test", SESSION, { before: "x" })).rejects.toThrow("E_BAD_ADDRESS");
    await expect(read(portsOf(bot), "test", SESSION, { limit: Number.NaN })).rejects.toThrow("E_BAD_LIMIT");
  }
});

test("a narrow terminal shows a failure whole, and who may answer an open approval until when", async () => {
  const reason = "The provider is overloaded in this region, and asks that you try another";
  const { bot } = setUp([{ fail: reason }, { call: "pay" }, "Paid."], {
    tools: [tool("pay", () => "", { approval: "always", approvers: ["http:bo"], approvalTimeoutSeconds: 3600 })],
  });
  await bot.send("Go.");
  const timeline = await timelineOf(bot);
  const expiry = new Date(spansOf(timeline.turns, "wait").at(-1).startMs + 3_600_000).toISOString();
  for (const text of [reason, "for http:bo to answer\n", `expires at ${expiry}`])
    expect(showTimeline(timeline, 80, bot.clock.now())).toContain(text);
  await bot.send("/approve", { user: "bo" });
  expect(showTimeline(await timelineOf(bot), 80, bot.clock.now())).not.toContain("expires");
});
