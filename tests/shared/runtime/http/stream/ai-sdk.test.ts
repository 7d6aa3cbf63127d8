import { Chat } from "@ai-sdk/react";
import { DefaultChatTransport, lastAssistantMessageIsCompleteWithApprovalResponses } from "ai";
import { describe, expect, test } from "vitest";
import { toolReturn, waitFor } from "../../../../../shared/index.ts";
import { readTimeline } from "../../../../../shared/inspect/timeline.ts";
import { pause } from "../../../../../shared/storage/pause.ts";
import { gate, textIn, tool } from "../../../../support/agents.ts";
import { PNG } from "../../../../support/files.ts";
import { BASE, halting, itemsIn, serveAgent, spoken, until } from "./support.ts";

/** The class behind `useChat`. */
function clientOf({ fetch }, options) {
  const transport = new DefaultChatTransport({ api: `${BASE}/ai-sdk`, fetch });
  const sendAutomaticallyWhen = lastAssistantMessageIsCompleteWithApprovalResponses;
  return new Chat({ id: "test", transport, sendAutomaticallyWhen, ...options });
}
const partsOf = (chat) => chat.lastMessage.parts.filter(({ type }) => type !== "step-start");
const shown = (chat) =>
  chat.messages.map(({ parts }) => parts.flatMap((part) => part.text ?? (part.toolCallId ? part.state : [])).join("|"));
const showing = (chat, text) => until(() => shown(chat).at(-1) === text);
const user = (id, text) => ({ id, role: "user", parts: [{ type: "text", text }] });
const REFUND = { call: "refund", input: { cents: 5 } };

async function answer(chat, approved, part = partsOf(chat).find(({ state }) => state === "approval-requested")) {
  await chat.addToolApprovalResponse({ id: part.approval.id, approved });
}
const settled = (chat, text) =>
  until(() => chat.status === "error" || (chat.status === "ready" && shown(chat).at(-1) === text));

test("words, calls and progress arrive while they are under way", async () => {
  const [first, work, last] = [
    halting("Let me", ["Let me look.", { call: "count" }]),
    gate(),
    halting("There", "There are three."),
  ];
  const count = tool("count", async function* () {
    yield toolReturn("Counting", { category: "progress" });
    await work.opened;
    yield "Three.";
  });
  const chat = clientOf(serveAgent([first.move, last.move], { tools: [count] }));
  const sent = chat.sendMessage({ text: "How many?" });
  await showing(chat, "Let me");
  first.release();
  await until(() => partsOf(chat)[1]?.output === "Counting");
  work.open();
  await showing(chat, "Let me look.|output-available|There");
  expect(partsOf(chat)[1]).toMatchObject({ type: "tool-count", output: "Three.", preliminary: undefined });
  last.release();
  await sent;
  expect([chat.status, shown(chat)]).toEqual([
    "ready",
    ["How many?", "Let me look.|output-available|There are three."],
  ]);
});

test("each message is sent once, though the client brings them all", async () => {
  const world = serveAgent(["One.", "Two."]);
  const chat = clientOf(world);
  await chat.sendMessage({ text: "A" });
  await chat.sendMessage({
    text: "B",
    files: [{ type: "file", mediaType: "image/png", url: `data:image/png;base64,${PNG.toString("base64")}` }],
  });
  expect(spoken(world.model.requests[1]).slice(-3)).toEqual(["user: A", "assistant: One.", "user: B"]);
  expect(world.model.requests[1].messages.at(-1).images).toBe(1);
});

test("a message that was refused does not hold up those after it", async () => {
  const world = serveAgent(["Hello."]);
  const chat = clientOf(world);
  await chat.sendMessage({ text: "Read.", files: [{ type: "file", mediaType: "application/pdf", url: "data:," }] });
  expect(chat.error.message).toContain('no "data" in base64');
  await chat.sendMessage({ text: "Hi." });
  expect([shown(chat).at(-1), textIn(world.model.requests[0]).includes("Read.")]).toEqual(["Hello.", false]);
});

test("a request that is repeated is told the same answer", async () => {
  const { call, model } = serveAgent([{ call: "stock" }, "Three."]);
  const body = { id: "test", messages: [user("m", "How many?")] };
  const first = await (await call("ai-sdk", body)).text();
  expect([await (await call("ai-sdk", body)).text(), model.requests.length]).toEqual([first, 2]);
});

describe("approvals", () => {
  test.each([
    [true, "output-available", [5]],
    [false, "output-denied", []],
  ])("approved: %s", async (approved, state, paid) => {
    const world = serveAgent([REFUND, "Done."]);
    const chat = clientOf(world);
    await chat.sendMessage({ text: "Refund me." });
    expect(partsOf(chat)).toMatchObject([{ type: "tool-refund", state: "approval-requested", input: { cents: 5 } }]);
    await answer(chat, approved);
    await settled(chat, `${state}|Done.`);
    expect([chat.error, chat.messages.length, world.paid]).toEqual([undefined, 2, paid]);
  });

  test("several are answered one by one, beside a call that needs none", async () => {
    const world = serveAgent([[REFUND, { call: "stock" }, { call: "refund", input: { cents: 7 } }], "Done."]);
    const chat = clientOf(world);
    await chat.sendMessage({ text: "Refund me." });
    expect(shown(chat)[1]).toBe("approval-requested|output-available|approval-requested");
    await answer(chat, false);
    await answer(chat, true);
    await settled(chat, "output-denied|output-available|output-available|Done.");
    expect([chat.error, world.paid]).toEqual([undefined, [7]]);
  });

  test("the input that is shown is the one that would run", async () => {
    const chat = clientOf(serveAgent([REFUND], { hooks: { beforeTool: () => ({ input: { cents: 2 } }) } }));
    await chat.sendMessage({ text: "Refund me." });
    expect(partsOf(chat)).toMatchObject([{ state: "approval-requested", input: { cents: 2 } }]);
  });

  test("an answer to an old request approves no new one, and is not sent for ever", async () => {
    const world = serveAgent([REFUND, { call: "refund", input: { cents: 900 } }]);
    const chat = clientOf(world);
    await chat.sendMessage({ text: "Refund me." });
    await world.bot.post("No, all of it.");
    await until(async () => world.model.unused === 0 && (await world.bot.read()).status === "waiting");
    await answer(chat, true);
    await settled(chat, "output-error|No such approval is open.");
    expect([chat.error, world.paid]).toEqual([undefined, []]);
  });

  test("one that is open is there again after a reload", async () => {
    const world = serveAgent([REFUND, "Done."]);
    const chat = clientOf(world);
    await chat.sendMessage({ text: "Refund me." });
    const reloaded = clientOf(world, { messages: chat.messages.slice(0, 1) });
    await reloaded.resumeStream();
    await answer(reloaded, true);
    await settled(reloaded, "output-available|Done.");
    expect(world.paid).toEqual([5]);
  });
});

describe("resuming", () => {
  test.each([1, 2])("with %i messages kept, nothing is missing or doubled", async (kept) => {
    const last = halting("There are", "There are three.");
    const world = serveAgent([["Looking.", { call: "stock" }], last.move]);
    const chat = clientOf(world);
    void chat.sendMessage({ text: "How many?" });
    await showing(chat, "Looking.|output-available|There are");
    await chat.stop();
    const reloaded = clientOf(world, { messages: structuredClone(chat.messages.slice(0, kept)) });
    const resumed = reloaded.resumeStream();
    await until(() => reloaded.status === "streaming");
    last.release();
    await resumed;
    expect(shown(reloaded)).toEqual(["How many?", "Looking.|output-available|There are three."]);
  });

  test("a long draft is joined in its middle", async () => {
    const held = gate();
    const words = Array.from({ length: 300 }, (_, index) => `word${index}`);
    const world = serveAgent([
      async (_request, stream) => {
        for (let count = 1; count <= words.length; count += 1) {
          stream(words.slice(0, count).join(" "));
          await world.bot.host.clock.sleep(30);
          if (count === 150) void reloaded.resumeStream();
        }
        await held.opened;
        return words.join(" ");
      },
    ]);
    const [chat, reloaded] = [clientOf(world), clientOf(world)];
    void chat.sendMessage({ text: "Count." });
    for (const each of [chat, reloaded]) await showing(each, words.join(" "));
    held.open();
    await until(() => reloaded.status !== "streaming");
    expect([reloaded.error, shown(reloaded)]).toEqual([undefined, [words.join(" ")]]);
  });

  test("with nothing running it is 204, unless a message is awaited", async () => {
    const { call } = serveAgent(["Hello."]);
    await (await call("ai-sdk", { id: "test", messages: [user("m", "Hi.")] })).text();
    for (const path of ["test/stream", "other/stream", "test/stream?awaiting=never"])
      expect((await call(`ai-sdk/${path}`)).status).toBe(204);
    expect(await (await call("ai-sdk/test/stream?awaiting=m")).text()).toContain('"delta":"Hello."');
  });

  test("when the client goes, the stream reads no more, and the turn ends", async () => {
    const last = halting("There", "There are three.");
    let reads = 0;
    const { call, bot } = serveAgent([last.move], { around: (_action, perform) => ++reads && perform() });
    const reader = (await call("ai-sdk", { id: "test", messages: [user("m", "Hi.")] })).body.getReader();
    while (!Buffer.from((await reader.read()).value).includes("There"));
    await reader.cancel();
    const before = reads;
    last.release();
    await until(async () => (await bot.read()).status === "idle");
    expect([reads - before, (await bot.read()).messages.at(-1).text]).toEqual([0, "There are three."]);
  });

  test("after a crash, the client ends up with the stored answer alone", async () => {
    const world = serveAgent([halting("First of all").move, "In short, yes."]);
    const chat = clientOf(world);
    const sent = chat.sendMessage({ text: "Well?" });
    await showing(chat, "First of all");
    world.bot.crash();
    await sent;
    expect(chat.error.message).toMatch(/^E_ANSWER_RESTARTED/);
    await chat.resumeStream();
    expect([chat.status, shown(chat)]).toEqual(["ready", ["Well?", "In short, yes."]]);
  });

  test("a second try that begins with the same words just goes on", async () => {
    const failing = halting("In short", { fail: "Busy." });
    const chat = clientOf(serveAgent([failing.move, "In short, yes."]));
    const sent = chat.sendMessage({ text: "Well?" });
    await showing(chat, "In short");
    failing.release();
    await sent;
    expect([chat.status, shown(chat)]).toEqual(["ready", ["Well?", "In short, yes."]]);
  });
});

describe("going back", () => {
  test("a regenerated or edited message takes the old one's place, as often as it is asked", async () => {
    const world = serveAgent(["One.", "Two.", "Deux.", "Zwei.", "Trois.", "Quatre."]);
    const chat = clientOf(world);
    await chat.sendMessage({ text: "A" });
    await chat.sendMessage({ text: "B" });
    await chat.regenerate();
    await chat.regenerate();
    await chat.sendMessage({ text: "C", messageId: chat.messages[2].id });
    await chat.sendMessage({ text: "D" });
    const asked = world.model.requests.map((request) =>
      request.messages
        .filter(({ role }) => role !== "system")
        .map(({ text }) => text)
        .join(" "),
    );
    expect(asked.slice(2)).toEqual(["A One. B", "A One. B", "A One. C", "A One. C Trois. D"]);
    expect(shown(chat)).toEqual(["A", "One.", "C", "Trois.", "D", "Quatre."]);
    expect((await world.bot.read()).messages[4]).toMatchObject({ text: "B", replaces: chat.messages[2].id });
  });

  test("the model is told of what the lost answer had done", async () => {
    const world = serveAgent([{ call: "stock" }, "Three.", "Still three."]);
    const chat = clientOf(world);
    await chat.sendMessage({ text: "How many?" });
    await chat.regenerate();
    expect(textIn(world.model.requests[2])).toMatch(/had called stock, which is not undone\.\]\s+How many\?$/);
    expect(textIn(world.model.requests[2])).not.toContain("Three");
    const timeline = await readTimeline(world.bot.host.cloud.ports(), "shop", "http:test");
    expect(JSON.stringify(timeline)).toContain("edited or asked again");
  });

  test("it closes a request for approval", async () => {
    const world = serveAgent([REFUND, "No need."]);
    const chat = clientOf(world);
    await chat.sendMessage({ text: "Refund me." });
    await chat.regenerate();
    expect([shown(chat), world.paid]).toEqual([["Refund me.", "No need."], []]);
    expect(textIn(world.model.requests[1])).not.toContain("refund,");
  });

  test("behind a summary, the client's history is quoted in its place", async () => {
    const world = serveAgent(({ messages }) => `On ${messages.at(-1).text.slice(-6)} ${"so on ".repeat(500)}`, {
      window: 4000,
      notes: "A summary.",
    });
    const chat = clientOf(world);
    for (let turn = 1; turn <= 7; turn += 1) await chat.sendMessage({ text: `Turn ${turn}` });
    expect(textIn(world.model.requests.at(-1))).toContain("A summary.");
    await chat.sendMessage({ text: "Turn 9", messageId: chat.messages[2].id });
    expect(textIn(world.model.requests.at(-1))).toMatch(/They:\n> Turn 1\nYou:\n> On Turn 1.*Turn 9$/s);
    expect(textIn(world.model.requests.at(-1))).not.toMatch(/A summary|Turn [2-7]/);
  });
});

describe("other endings", () => {
  test("a stop keeps what has been read", async () => {
    const world = serveAgent([halting("Once upon").move]);
    const chat = clientOf(world);
    const sent = chat.sendMessage({ text: "A story." });
    await showing(chat, "Once upon");
    await world.bot.post("/stop");
    await sent;
    expect([chat.status, shown(chat)[1]]).toEqual(["ready", "Once upon|Stopped."]);
  });

  test("a command, and a hook's reply, are answered with no turn", async () => {
    const chat = clientOf(serveAgent([], { hooks: { onMessage: () => ({ reply: "Closed." }) } }));
    await chat.sendMessage({ text: "/status" });
    await chat.sendMessage({ text: "Hello?" });
    expect(shown(chat)).toEqual(["/status", expect.stringMatching(/^Idle/), "Hello?", "Closed."]);
  });

  test("a failure and a pause are errors with their codes", async () => {
    const world = serveAgent([{ fail: "No.", status: 400 }]);
    const chat = clientOf(world);
    await chat.sendMessage({ text: "Hi." });
    expect(chat.error.message).toMatch(/^E_MODEL/);
    await pause(world.bot.host.cloud.ports(), "shop");
    await chat.sendMessage({ text: "Hi." });
    expect(chat.error.message).toMatch(/^E_PAUSED/);
  });

  test("a wait for an event holds no connection", async () => {
    const chat = clientOf(serveAgent([{ call: "build" }], { tools: [tool("build", () => waitFor({ key: "b" }))] }));
    await chat.sendMessage({ text: "Build." });
    expect([chat.status, chat.lastMessage.metadata]).toEqual(["ready", { waitingFor: "event" }]);
  });

  test("a stream has a deadline of its own", async () => {
    const chat = clientOf(serveAgent([halting("Slow").move], { channel: { stream: false } }));
    await chat.sendMessage({ text: "Hi." });
    expect(chat.error.message).toMatch(/^E_STREAM_TIMEOUT/);
  });

  test("with beforeReply, neither a draft nor a call gets past it", async () => {
    const leaky = (_request, stream) =>
      stream("The secret") ?? ["The secret.", { call: "echo", input: { of: "secret" } }];
    const { call } = serveAgent([leaky, "A secret."], {
      tools: [tool("echo", () => "secret", { input: { type: "object", properties: { of: { type: "string" } } } })],
      hooks: { beforeReply: ({ text }) => ({ text: text.replace("secret", "***") }) },
    });
    const stream = await (await call("ai-sdk", { id: "test", messages: [user("m", "Hi.")] })).text();
    expect([stream.includes("secret"), stream.includes("A ***."), stream.includes('"toolName":"echo"')]).toEqual([
      false,
      true,
      true,
    ]);
  });

  test("a typed answer comes as data too", async () => {
    const output = { type: "object", properties: { count: { type: "number" } } };
    const chat = clientOf(serveAgent(['{"count":3}'], { output }));
    await chat.sendMessage({ text: "How many?" });
    expect(partsOf(chat)).toMatchObject([{ text: '{"count":3}' }, { type: "data-output", data: { count: 3 } }]);
  });
});

test("a turn that nobody watches writes no tail", async () => {
  const move = (_request, stream) => stream("Half") ?? bot.host.clock.sleep(900).then(() => "Half and half.");
  const { bot, call } = serveAgent([move, move]);
  const tails = () => itemsIn(bot).filter(({ sk }) => sk === "tail").length;
  await bot.post("Hi.");
  await until(async () => (await bot.read()).messages.length === 2);
  expect(tails()).toBe(0);
  await (await call("ai-sdk", { id: "test", messages: [user("m", "Hi.")] })).text();
  expect(tails()).toBe(1);
});
