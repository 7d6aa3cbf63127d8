import { expect, test, vi } from "vitest";
import { gate, textIn, tool } from "../../../support/agents.ts";
import { PNG } from "../../../support/files.ts";
import { behavesAsAChannel } from "../behaviour.ts";
import { chatOn, samplesOf } from "../harness.ts";
import { GROUP, platform } from "./fake.ts";

behavesAsAChannel(platform);

test.each([
  ["a reply to the bot", { reply_to_message: { from: { id: 99, is_bot: true } } }, "Hello", ["Yes."]],
  ["a reply to another bot", { reply_to_message: { from: { id: 98, is_bot: true } } }, "Hello", []],
  ["a mention of someone else", { entities: [{ type: "mention", offset: 0, length: 4 }] }, "@bob hello", []],
  ["a mention after an emoji", { entities: [{ type: "mention", offset: 3, length: 8 }] }, "😀 @LOOPBOT?", ["Yes."]],
  ["a command with its name", {}, "/new@LoopBot", ["Started a new conversation."]],
  ["a bare command of ours", {}, "/new", ["Started a new conversation."]],
  ["a bare command of another bot's", {}, "/roll", []],
])("in a group, %s", async (_case, fields, text, replies) => {
  const { say } = await chatOn(platform, () => "Yes.");
  expect(await say(text, { place: "group", isAddressed: false, fields })).toEqual(replies);
});

test("an album is one turn, though only its first picture addresses the agent", async () => {
  const { fake, deliver, bot, model, texts } = await chatOn(platform, ["Three dots."]);
  for (const text of ["Compare these.", "", ""]) {
    const files = [{ bytes: PNG, kind: "image" }];
    await deliver(
      fake.message({
        user: "ana",
        place: "group",
        text,
        isAddressed: text !== "",
        files,
        fields: { media_group_id: "a" },
      }),
    );
    await bot.run(() => bot.host.cloud.queues.inbox.messages.size === 0);
    await bot.clock.advance(1000);
  }
  await bot.run();
  expect(model.requests[0].messages.map(({ images }) => images)).toEqual([undefined, 1, 1, 1]);
  expect(texts()).toEqual(["Three dots."]);
});

test("a group that migrates in mid-turn gets its reply, and keeps its session", async () => {
  const migrate = tool("migrate", async () => {
    fake.migrated.set(GROUP, -2002);
    await deliver(
      fake.update({ message: { message_id: 1, chat: { id: -2002, type: "supergroup" }, migrate_from_chat_id: GROUP } }),
    );
  });
  const { fake, say, deliver, model } = await chatOn(platform, [{ call: "migrate" }, "One.", "Two."], {
    tools: [migrate],
  });
  await say("Before.", { place: "group" });
  await say("After.", { place: "group", fields: { chat: { id: -2002, type: "supergroup" } } });
  expect(fake.visible).toMatchObject([
    { chatId: -2002, text: "One." },
    { chatId: -2002, text: "Two." },
  ]);
  expect(textIn(model.requests[2])).toMatch(/Before\..*One\..*After\./s);
});

test("a download that fails is explained to the operator alone", async () => {
  const { fake, exchange, bot, model } = await chatOn(platform, ["I got no file."]);
  const webhook = fake.message({ user: "ana", text: "Read it.", files: [{ name: "a.txt", kind: "document" }] });
  fake.files.clear();
  expect(await exchange(webhook)).toEqual([
    "Sorry, I could not read a.txt: it could not be downloaded, so please send it again.",
    "I got no file.",
  ]);
  expect(textIn(model.requests[0])).not.toContain("file_id");
  expect(bot.host.warnings).toEqual([expect.stringContaining("invalid file_id")]);
});

test.each([undefined, 5])("a draft has a stop button, which is /stop (topic %s)", async (topic) => {
  const chat = { id: 11, type: "private", first_name: "Ana" };
  const write = async (_request, stream) => {
    stream("Half");
    await vi.waitUntil(() => fake.canStop, 10_000);
    await deliver(fake.update({ stopped_message_generation: { chat, message_thread_id: topic, draft_id: 1 } }));
    return { call: "look" };
  };
  const { fake, say, deliver } = await chatOn(platform, [write, "Whole."], { tools: [tool("look", () => "Seen.")] });
  const fields = topic && { is_topic_message: true, message_thread_id: topic };
  expect(await say("Go.", { fields })).toEqual(["Stopped."]);
});

const samples = samplesOf("telegram");

test.skipIf(!samples)("each recorded update gives the right input, or none", async () => {
  const { fake, receiver } = await chatOn(platform, []);
  const receive = (body) =>
    receiver.receive(
      { headers: new Headers(fake.sign().headers), body: Buffer.from(body) },
      { secrets: { webhookSecret: "hook-secret" } },
    );
  const brief = ({ kind, conversation, sender, from, text = "", attachments = [] }) =>
    [
      kind,
      conversation,
      sender?.id ?? from,
      text,
      ...attachments.map(({ name, ref }) => `<${name}${ref ? "" : " unread"}>`),
    ]
      .filter(Boolean)
      .join(" ");
  expect(
    Object.fromEntries(Object.entries(samples).map(([name, body]) => [name, receive(body).incoming.map(brief).join()])),
  ).toEqual({
    "callback-query": "press 222222222 222222222 thedata",
    "channel-post": "",
    "command-tag-valid": "message 10081232 10081232 /test@foo_bot",
    document: "message 456 456 <document.pdf>",
    "edited-message": "message 999999999 999999999 Editing this message",
    "follow-up": "message 7527593 7527593 how are you",
    mention: "message 7527593 7527593 @vercelchatsdkbot hi",
    "message-general-topic-reply": "message -1001234567489 123456 bbbb",
    "message-topic": "message -1001234567489/33 123456 lòklò",
    "migrate-to-chat-id": "moved 123456789 12345",
    "my-chat-member": "",
    "new-chat-members": "",
    "photo-captured": "message 100000001 100000001 <the picture>",
    voice: "message 12345 12345 <the voice message>",
  });

  // The two in a forum address nobody. As commands they show which of them is in a topic.
  const asCommand = (name) =>
    receive(samples[name].replace(/"text": "[^"]*"/g, '"text": "/help"')).incoming[0].conversation;
  expect(asCommand("message-general-topic-reply")).toBe("-1001234567489");
  expect(asCommand("message-topic")).toMatch(/^-\d+\/\d+$/);
});

test("a reply to a picture shows it to the model, and one to a poll names it", async () => {
  const { fake, say, model } = await chatOn(platform, () => "Yes.");
  fake.files.set("theirs", PNG);
  const from = { id: 33, first_name: "Eve" };
  for (const content of [{ photo: [{ file_id: "theirs" }] }, { poll: { question: "When?" } }])
    expect(await say("What is this?", { fields: { reply_to_message: { from, ...content } } })).toEqual(["Yes."]);
  expect(model.requests.map(({ messages }) => messages.at(-1))).toMatchObject([
    { images: 1 },
    { text: expect.stringContaining("not shown: the poll") },
  ]);
});

test("a live location's moves are not queued", async () => {
  const { fake, deliver, queued } = await chatOn(platform, []);
  const { message } = JSON.parse(fake.message({ user: "ana", location: { latitude: 1, longitude: 2 } }).body);
  await deliver(fake.update({ edited_message: message }));
  expect(queued()).toEqual([]);
});

test("a comment and the forward that follows it get one answer", async () => {
  const slow = gate();
  const { fake, deliver, bot, model, texts } = await chatOn(platform, [
    () => slow.opened.then(() => "What?"),
    "The train is off.",
  ]);
  await deliver(fake.message({ user: "ana", text: "Translate this" }));
  await bot.run(() => model.requests.length === 1);
  const fields = { forward_origin: { type: "hidden_user", sender_user_name: "Eve" } };
  await deliver(fake.message({ user: "ana", text: "Der Zug fällt aus", fields }));
  slow.open();
  await bot.run();
  expect([texts(), textIn(model.requests[1])]).toEqual([
    ["The train is off."],
    expect.stringMatching(/Translate this.*> Der Zug/s),
  ]);
});
