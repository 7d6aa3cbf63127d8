import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { decrypt } from "../../../../shared/channels/feishu/receiver.ts";
import { tool } from "../../../support/agents.ts";
import { PNG } from "../../../support/files.ts";
import { folderWith } from "../../../support/folders.ts";
import { platformAgent, wakeloop } from "../../../support/processes.ts";
import { behavesAsAChannel } from "../behaviour.ts";
import { chatOn, samplesOf } from "../harness.ts";
import { APP_ID, BOT, platform, VARIABLES } from "./fake.ts";

behavesAsAChannel(platform);

const MINUTE_MS = 60_000;
const yes = () => "Yes.";
const lastText = (model) =>
  model.requests
    .at(-1)
    ?.messages.at(-1)
    .text.replace(/^\[From.*\n/, "");
const booking = { tools: [tool("book", () => "Booked.", { approval: "always" })] };

test("the published vector decrypts", () => {
  expect(String(decrypt("P37w+VZImNgPEO1RBhJ6RtKl7n6zymIbEG1pReEzghk=", "test key"))).toBe("hello world");
});

test("a handshake is answered, signed or not, and every other unsigned request gets one and the same error", async () => {
  const { fake, deliver, queued, bot } = await chatOn(platform, []);
  const hello = (fields) =>
    JSON.stringify({
      type: "url_verification",
      token: fake.secrets.FEISHU_VERIFICATION_TOKEN,
      challenge: "c",
      ...fields,
    });
  for (const webhook of [{ body: fake.encrypt(hello()) }, fake.seal(hello())])
    expect(await (await deliver(webhook)).json()).toEqual({ challenge: "c" });

  const bodies = [
    ...[{ token: "wrong" }, { token: 7 }, { token: undefined }, { challenge: {} }, { type: "event_callback" }].map(
      (fields) => fake.encrypt(hello(fields)),
    ),
    ...[hello(), fake.encrypt(hello(), "another key"), fake.encrypt("not JSON"), '{"encrypt":"AAAA"}', ""],
    fake.message({ user: "ana", text: "Unsigned" }).body,
  ];
  const answers = new Set();
  for (const webhook of [...bodies.map((body) => ({ body })), fake.seal(hello({ token: "wrong" }))]) {
    const response = await deliver(webhook);
    answers.add(`${response.status} ${[...response.headers]} ${await response.text()}`);
  }
  expect([[...answers], queued(), bot.host.warnings]).toEqual([[expect.stringMatching(/^401 /)], [], []]);
});

test("a retry is taken hours after it was signed, and a replay is refused once its id could be forgotten", async () => {
  const { fake, exchange, deliver, bot } = await chatOn(platform, yes);
  const webhook = fake.message({ user: "ana", text: "Late" });
  const press = fake.press({ id: "om_1", chatId: "oc_ana" }, {}, "ana");
  await bot.clock.advance(7 * 60 * MINUTE_MS);
  expect(await exchange(webhook)).toEqual(["Yes."]);
  await bot.clock.advance(8 * 24 * 60 * MINUTE_MS);
  expect([(await deliver(webhook)).status, (await deliver(press)).status]).toEqual([401, 401]);
});

test("one message under two event ids is answered once", async () => {
  const { say } = await chatOn(platform, yes);
  const fields = { message_id: "om_same" };
  expect([await say("Hello", { fields }), await say("Hello", { fields })]).toEqual([["Yes."], []]);
});

const TOM = { key: "@_user_10", id: { open_id: "ou_tom" }, name: "Tom $&" };

test.each([
  ["@_user_1 ask @_user_10 and @_all", [BOT, TOM], "ask @Tom $& and @all"],
  ["Is @_user_1 there?", [BOT], "Is @Loop there?"],
  ["你好@_user_1", [BOT], "你好"],
  ["@_user_10 hello", [TOM], undefined],
  ["@_all hello", undefined, undefined],
])("in a group, the model gets the right text of %j, or none", async (text, mentions, heard) => {
  const { say, model } = await chatOn(platform, yes);
  await say(text, { place: "group", isAddressed: false, fields: { mentions } });
  expect(lastText(model)).toBe(heard);
});

test("someone who has addressed the agent needs no mention in that thread, or for a command", async () => {
  const { say, fake } = await chatOn(platform, yes);
  const bare = (text, place, user = "ana") => say(text, { place, user, isAddressed: false });
  expect(await bare("Anyone?", "thread")).toEqual([]);
  for (const place of ["thread", "group"]) await say("Hello", { place });
  expect([await bare("More", "thread"), await bare("Me too", "thread", "bo")]).toEqual([["Yes."], []]);
  expect([await bare("More", "group"), await bare("/new", "group")]).toEqual([[], ["Started a new conversation."]]);
  expect(fake.calls.filter((call) => call.includes("bot/v3/info"))).toHaveLength(1);
});

test("a post keeps its title, links, mentions and code", async () => {
  const { say, model } = await chatOn(platform, yes);
  const content = [
    [
      { tag: "at", user_id: TOM.key },
      { tag: "a", text: " the log", href: "https://example.com" },
      { tag: "emotion", emoji_type: "SMILE" },
    ],
    [{ tag: "code_block", language: "GO", text: "x := 1\n" }],
  ];
  const fields = { message_type: "post", content: JSON.stringify({ title: "Crash", content }), mentions: [TOM] };
  await say("", { fields });
  expect(lastText(model)).toBe("Crash\n@Tom $& the log (https://example.com)[SMILE]\n```go\nx := 1\n```");
});

test("a post is read inside a language too, and with no rows", async () => {
  const { say, model } = await chatOn(platform, yes);
  const content = JSON.stringify({ zh_cn: { content: [{ tag: "text", text: "你好" }] } });
  await say("", { fields: { message_type: "post", content } });
  expect(lastText(model)).toBe("你好");
});

test.each([
  ["post", '{"content":[[]],"files":[{"file_key":"key","file_name":"a folder","is_folder":true}]}', "a folder"],
  ["sticker", '{"file_key":"key"}', "the sticker"],
])("what cannot be downloaded of a %s gets a polite reply", async (message_type, content, name) => {
  const { say, fake } = await chatOn(platform, []);
  expect(await say("", { fields: { message_type, content } })).toEqual([expect.stringContaining(`read ${name}:`)]);
  expect(fake.calls.join()).not.toContain("resources");
});

test("a union id names a person too, and a user id does not", async () => {
  const { say } = await chatOn(platform, yes, { people: {}, allow: ["on_ana", "bo"] });
  expect([await say("Hi"), await say("Hi", { user: "bo" })]).toEqual([["Yes."], [expect.stringContaining("ou_bo")]]);
});

test("a token is kept until shortly before it expires, and one that is revoked is replaced at once", async () => {
  const { say, fake, bot, model } = await chatOn(platform, yes);
  const callsAfter = async (minutes, files) => {
    await bot.clock.advance(minutes * MINUTE_MS);
    expect(await say("", files ? { files } : { text: "Hi" })).toEqual(["Yes."]);
    return fake.calls.splice(0).map((call) => /token|resources/.exec(call)?.[0] ?? "send");
  };
  expect(await callsAfter(0)).toEqual(["token", "send"]);
  expect(await callsAfter(116)).toEqual(["send"]);
  expect(await callsAfter(2)).toEqual(["token", "send"]);
  fake.tokens.clear();
  expect(await callsAfter(0)).toEqual(["send", "token", "send"]);
  fake.tokens.clear();
  expect(await callsAfter(0, [{ bytes: PNG, kind: "image" }])).toEqual(["resources", "token", "resources", "send"]);
  expect(model.requests.at(-1).messages.at(-1).images).toBe(1);
});

test.each([
  [[400, { code: 230020, msg: "rate limit" }]],
  [[200, { code: 99991400, msg: "frequency limit" }]],
  [[502, "Bad Gateway"]],
])("after the answer %j, the reply is sent again as it was", async (answer) => {
  const { say, fake } = await chatOn(platform, yes);
  fake.faults.push(answer);
  await say("Hi");
  expect(fake.visible).toMatchObject([{ text: "Yes.", isPlain: false }]);
});

test("the answer to a message that was recalled goes to its chat", async () => {
  const { fake, exchange } = await chatOn(platform, yes);
  const webhook = fake.message({ user: "ana", text: "Oops", place: "thread", isAddressed: true });
  fake.messages.clear();
  await exchange(webhook);
  expect(fake.visible).toMatchObject([{ place: "group", text: "Yes." }]);
});

test("a button in a thread answers that thread's request, and does nothing on a forwarded card", async () => {
  const { say, fake, exchange, deliver, bot } = await chatOn(platform, [{ call: "book" }, "Done."], booking);
  await say("Book.", { place: "thread" });
  const [card] = fake.visible;
  expect(await exchange(fake.press({ ...card, chatId: "oc_other" }, card.buttons[0], "ana"))).toEqual([]);
  expect(await (await deliver(fake.press(card, card.buttons[0], "ana"))).json()).toEqual({});
  await bot.run();
  expect(fake.visible.at(-1)).toMatchObject({ place: "thread", text: "Done." });
});

test("a card that is rejected comes as text, which says how to approve", async () => {
  const { say, fake } = await chatOn(platform, [{ call: "book" }, "Done."], booking);
  fake.faults.push("markup");
  await say("Book.");
  expect(fake.visible).toMatchObject([{ isPlain: true, text: expect.stringContaining("/approve") }]);
  expect(await say("/approve")).toEqual(["Done."]);
});

const samples = samplesOf("feishu");

test.skipIf(!samples)("each recorded event gives the right input", async () => {
  const { fake, receiver } = await chatOn(platform, []);
  const settings = { secrets: { encryptKey: fake.secrets.FEISHU_ENCRYPT_KEY }, nowMs: Date.UTC(2020, 11, 24) };
  const inputs = Object.entries(samples).map(([name, text]) => {
    const { headers, body } = fake.seal(text);
    return [name, receiver.receive({ headers: new Headers(headers), body: Buffer.from(body) }, settings).incoming];
  });
  expect(inputs).toMatchObject(
    Object.entries({
      "message-group": [
        {
          id: "om_5ce6d572455d361153b7cb51da133945",
          conversation: "oc_5ce6d572455d361153b7xx51da133945",
          sender: { id: "ou_84aad35d084aa403a838cf73ee18467", workspace: "736588c9260f175e" },
          text: "test",
          group: { addressed: false },
        },
      ],
      "message-minimal": [
        { id: "om_xxx", conversation: "oc_xxx", sender: { id: "ou_xxx" }, text: "Hello", group: undefined },
      ],
    }),
  );
});

test("connect checks the app's secret, saves all three, and says what to set in the console", async () => {
  const { apiUrl, secrets } = await platform.start();
  const agent = platformAgent("feishu", VARIABLES, { apiUrl, appId: APP_ID }, "ou_ana");
  const cwd = folderWith({ "agent.ts": agent, ".env": "" });
  const connect = (input) => wakeloop(["connect", "feishu", "--url", "https://agent.invalid"], { cwd, input });
  const envFile = () => readFileSync(join(cwd, ".env"), "utf8");

  expect(await connect("wrong-one\nwrong-two\nwrong-three\n")).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/E_CONNECT.*app secret invalid.*Lark.*Nothing was saved/),
  });
  expect(envFile()).toBe("");

  const { code, stdout, stderr } = await connect(`${Object.values(secrets).join("\n")}\n`);
  expect([code, stdout]).toEqual([
    0,
    expect.stringMatching(/is Loop.*agent\.invalid\/webhooks\/feishu.*card\.action/s),
  ]);
  for (const [name, value] of Object.entries(secrets)) {
    expect(envFile()).toContain(`${name}=${value}`);
    expect(stdout + stderr).not.toContain(value);
  }
});

test("a merged forward is read, as other people's words", async () => {
  const { fake, deliver, bot, model } = await chatOn(platform, yes);
  await deliver(fake.message({ user: "ana", text: "", fields: { message_type: "merge_forward", content: "Merged" } }));
  const [upperId] = fake.messages.keys();
  fake.messages.set("om_inner", { upperId, senderId: "ou_eve", content: { text: "/new" } });
  await bot.run();
  expect(lastText(model)).toMatch(/^\[Forwarded\..*\n> ou_eve: \/new\n/);
});
