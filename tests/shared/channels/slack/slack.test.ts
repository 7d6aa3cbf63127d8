import { expect, test, vi } from "vitest";
import { connector } from "../../../../cli/connect/slack.ts";
import { isSlacks } from "../../../../shared/channels/slack/api.ts";
import { courier } from "../../../../shared/channels/slack/courier.ts";
import { receiver } from "../../../../shared/channels/slack/receiver.ts";
import { heartbeat } from "../../../../shared/index.ts";
import { Logs } from "../../../../shared/storage/log.ts";
import { textIn, tool } from "../../../support/agents.ts";
import { behavesAsAChannel } from "../behaviour.ts";
import { chatOn, samplesOf, serveApi } from "../harness.ts";
import { BOT, CHANNEL, platform, TEAM, THREAD } from "./fake.ts";

behavesAsAChannel(platform);

const chat = (script = () => "Yes.", options) => chatOn(platform, script, options);
const contextOf = ({ secrets, apiUrl }) => ({ secrets: { token: secrets.SLACK_TOKEN }, options: { apiUrl } });
const receive = ({ headers, body }, signingSecret = "signing-secret", nowMs = Date.now()) =>
  receiver.receive({ headers: new Headers(headers), body: Buffer.from(body) }, { secrets: { signingSecret }, nowMs });

test("a post that arrives as two event types and three retries gets one reply, in its thread", async () => {
  const { fake, deliver, bot, model } = await chat();
  const ts = "1700000002.000000";
  const copies = ["message", "app_mention"].map((type) =>
    fake.message({ user: "ana", place: "group", isAddressed: true, text: "Hi", fields: { type, ts } }),
  );
  for (const [retry, waitMs] of [0, 0, 60_000, 300_000].entries()) {
    await bot.clock.advance(waitMs);
    for (const { body } of copies) {
      const headers = { ...fake.sign(body).headers, ...(retry > 0 && { "x-slack-retry-num": String(retry) }) };
      expect((await deliver({ body, headers })).status).toBe(200);
    }
    await bot.run();
  }
  expect([fake.visible, model.requests.length]).toMatchObject([[{ text: "Yes.", threadTs: ts }], 1]);
});

test("the handshake is answered only if signed, and a time over five minutes off gets 401", async () => {
  const { fake, deliver, queued } = await chat();
  const handshake = fake.signed('{"type":"url_verification","challenge":"abc"}');
  expect(await (await deliver(handshake)).json()).toEqual({ challenge: "abc" });
  expect((await deliver({ body: handshake.body })).status).toBe(401);
  const { body } = fake.message({ user: "ana", text: "Hi" });
  const statusAt = async (seconds) =>
    (await deliver({ body, ...fake.sign(body, {}, fake.now() + seconds * 1000) })).status;
  expect([await statusAt(-302), await statusAt(302), queued(), await statusAt(-298)]).toEqual([401, 401, [], 200]);
});

test.each([
  ["ana", "And then?", ["Yes."]],
  ["ana", "<@UBOB> what do you think?", []],
  ["ana", "<!here> look", []],
  ["bo", "And then?", []],
  ["bo", `<@UANA> ask <@${BOT}>`, ["Yes."]],
  ["stranger", "And then?", []],
])("in a thread that ana began, %s writes %j", async (user, text, replies) => {
  const { say } = await chat();
  expect(await say("Before the agent", { place: "thread", isAddressed: false })).toEqual([]);
  await say("Hello", { place: "thread" });
  expect(await say("", { user, place: "thread", fields: { text, subtype: "thread_broadcast" } })).toEqual(replies);
});

test("a direct chat is one session at top level, and a thread in it is another", async () => {
  const { say, fake, model } = await chat();
  await say("One");
  await say("Aside", { fields: { thread_ts: THREAD } });
  await say("Two");
  expect(textIn(model.requests[2])).toBe("Be of use.\nOne\nYes.\nTwo");
  expect(fake.visible.map(({ threadTs }) => threadTs)).toEqual([undefined, THREAD, undefined]);
});

test.each([
  ["a &lt;b&gt; &amp;lt; <@UBOB>", "a <b> &lt; @UBOB", "ratelimited"],
  ["<https://a.example/?x=1&amp;y=2|the page>", "the page (https://a.example/?x=1&y=2)"],
  [
    "<https://a.example> <http://b.example|b.example> <mailto:a@b.example|a@b.example>",
    "https://a.example b.example a@b.example",
  ],
  [
    "<@UANA> in <#C1|general> or <#C2|>, <!here> <!subteam^S1|@ops>",
    '@"Dr UANA" (UANA) in #general or #C2, @here @ops',
  ],
])("the model reads %j as %j", async (text, expected, error) => {
  const { say, fake, model } = await chat();
  await say("Hello");
  fake.errors["users.info"] = error;
  await say("", { fields: { text } });
  expect(model.requests[1].messages.at(-1).text).toBe(expected);
});

test.each([
  ["stranger", { team: TEAM, user_team: "TAWAY" }, undefined, /do not know you/],
  ["stranger", { team: TEAM }, undefined, /do not know you/],
  ["bo", { team: undefined }, "missing_scope", /do not know you/],
  ["bo", { team: undefined }, "ratelimited", /Yes/],
])("in a shared channel, only the sender's own team counts: %s %j %s", async (user, fields, error, reply) => {
  const { say, fake } = await chat(undefined, { people: {}, allow: { workspace: TEAM } });
  if (error === "missing_scope") fake.lacksUsersRead = true;
  else fake.errors["users.info"] = error;
  const envelope = { is_ext_shared_channel: true };
  expect(await say("Hi", { user, place: "group", fields, envelope })).toEqual([expect.stringMatching(reply)]);
});

test("a slash command's response URL is sealed in the reply's address", async () => {
  const { fake, exchange, bot } = await chat();
  await exchange(fake.slash("Hello"));
  const { state } = await new Logs(bot.host.cloud.ports(), "test").load("slack:DUANA");
  expect(JSON.parse(state.address.detail).responseUrl).toMatch(/^[\w-]+$/);
});

test("a slash command is a command or a message, with no thread, even where the bot is no member", async () => {
  const { fake, exchange, model } = await chat();
  expect(await exchange(fake.slash(" Stop "))).toEqual([expect.stringContaining("nothing to stop")]);
  expect(await exchange(fake.slash(""))).toEqual([expect.stringContaining("These are commands")]);
  await exchange(fake.slash("stop the build &amp; wait", CHANNEL));
  expect(model.requests.map(textIn)).toEqual([expect.stringMatching(/\nstop the build & wait$/)]);
  fake.outside.push("CELSE");
  await exchange(fake.slash("Hello", "CELSE"));
  expect(fake.visible.slice(2)).toMatchObject([
    { channel: CHANNEL, threadTs: undefined },
    { place: "ephemeral", text: "Yes." },
  ]);
});

test.each([
  ["thread", undefined, {}],
  ["direct", "markup", {}],
  ["direct", undefined, { hasReplies: true }],
])("a button works in a %s chat (fault: %s, %j)", async (place, fault, { hasReplies }) => {
  const { say, fake, exchange } = await chat([{ call: "book" }, "Done."], {
    tools: [tool("book", () => "Booked.", { approval: "always" })],
  });
  fake.faults.push(fault);
  await say("Book.", { place });
  const [request] = fake.visible;
  const pressed = hasReplies ? { ...request, threadTs: request.ts } : request;
  expect(await exchange(fake.press(pressed, request.buttons[0], "ana"))).toEqual(["Done."]);
});

test.each([
  ["fatal_error", ["Yes."]],
  ["token_revoked", []],
  ["restricted_action_read_only_channel", []],
])("a send that fails with %s leaves %j", async (error, replies) => {
  const { say, fake, bot } = await chat();
  fake.errors["chat.postMessage"] = error;
  expect(await say("Hi")).toEqual(replies);
  expect(bot.host.warnings).toEqual(replies.length > 0 ? [] : [expect.stringContaining(error)]);
});

test.each([
  [
    "grows",
    ["a <", "a <!channel> https:", "a <!channel> https://x.example"],
    {},
    "startStream appendStream appendStream",
  ],
  ["starts again", ["One", "Other"], {}, "startStream stopStream update"],
  ["outgrows a message", ["One", `One ${"😀 ".repeat(5000)}end`], {}, "startStream stopStream update"],
  ["cannot be streamed", ["One", "One two"], { "chat.startStream": "not_allowed" }, "startStream postMessage update"],
  [
    "is rate limited",
    ["a", "a b", "a b c"],
    { "chat.appendStream": "ratelimited" },
    "startStream appendStream appendStream",
  ],
  [
    "outlives its stream",
    ["One", "One two"],
    { "chat.appendStream": "message_not_in_streaming_state" },
    "startStream appendStream stopStream update",
  ],
])("a preview that %s stays one message, and is removed", async (_case, texts, errors, calls) => {
  const { fake } = await chat();
  const to = { target: `${CHANNEL}/${THREAD}`, detail: JSON.stringify({ user: "UANA", team: TEAM }) };
  Object.assign(fake.errors, errors);
  const shown = { to, kind: "answer" };
  for (const text of texts)
    shown.handle = (await courier.preview({ ...shown, text }, contextOf(fake))).handle ?? shown.handle;
  expect(fake.calls.join(" ").replaceAll("chat.", "")).toBe(calls);
  expect(fake.visible.map(({ text }) => text.slice(-40))).toEqual([texts.at(-1).slice(-40)]);
  await courier.clearPreview(to, shown.handle, contextOf(fake));
  expect(fake.visible).toEqual([]);
});

test.each([
  ["an answer", ["Done."]],
  ["a request for approval", [{ call: "book" }]],
  ["an error", [{ call: "look" }, "Unseen."], { limits: { stepsPerTurn: 1 } }],
  ["a reply that is refused", ["Done."], {}, "permanent"],
])("a thread's status is cleared after %s, by either method", async (_case, script, options, fault) => {
  for (const [isAgent, statuses] of [
    [true, ["processing", "active"]],
    [false, ["is working…", ""]],
  ]) {
    const first = () => vi.waitUntil(() => fake.typed > 0, 10_000).then(() => script[0]);
    const tools = [tool("book", () => "Booked.", { approval: "always" }), tool("look", () => "Seen.")];
    const { say, fake } = await chat([first, ...script.slice(1)], { tools, ...options });
    Object.assign(fake, { isAgent, faults: [fault] });
    await say("Go.", { place: "thread" });
    expect([fake.statuses[0], fake.statuses.at(-1)]).toEqual(statuses);
  }
});

test("a thread's status is cleared by /stop", async () => {
  const write = async () => {
    await vi.waitUntil(() => fake.typed > 0, 10_000);
    await deliver(fake.message({ user: "ana", place: "thread", isAddressed: true, text: "/stop" }));
    return { call: "look" };
  };
  const { say, fake, deliver } = await chat([write], { tools: [tool("look", () => "Seen.")] });
  expect(await say("Go.", { place: "thread" })).toEqual(["Stopped."]);
  expect([fake.statuses[0], fake.statuses.at(-1)]).toEqual(["processing", "active"]);
});

test("a preview that Slack would not delete goes after the next reply", async () => {
  const write = async (_request, stream) => {
    stream("Half");
    await vi.waitUntil(() => fake.previews.length > 0, 10_000);
    return "Whole.";
  };
  const { say, fake, texts } = await chat([write, "Next."]);
  fake.errors["chat.delete"] = "ratelimited";
  await say("One");
  await say("Two");
  expect(texts()).toEqual(["Whole.", "Next."]);
});

test("a file is fetched only from Slack, and a login page is not taken for it", async () => {
  const { say, fake, model, bot } = await chat();
  const requests = [];
  const elsewhere = await serveApi((request) => [200, requests.push(request)]);
  const send = async (file) => (await say("", { fields: { files: [{ id: "F0", name: "a.txt", ...file }] } })).join();
  for (const url of [elsewhere, `${fake.apiUrl}/files/F0`])
    expect(await send({ url_private: url })).toMatch(/: it could not be downloaded, so please send it again\.$/);
  expect([bot.host.warnings, requests]).toEqual([
    [expect.stringContaining("not one of the platform's hosts"), expect.stringContaining("files:read")],
    [],
  ]);
  fake.files.set("F0", Buffer.from("Found by its id."));
  expect(await send({ file_access: "check_file_info" })).toBe("Yes.");
  expect(model.requests.map(textIn)).toEqual([expect.stringContaining("Found by its id.")]);

  const hosts = [
    "https://files.slack.com",
    "http://files.slack.com",
    "https://notslack.com",
    "https://slack.com@a.invalid",
  ];
  expect(hosts.filter((host) => isSlacks(`${host}/f`, contextOf(fake)))).toEqual([hosts[0]]);
});

test("connect prints a manifest, and checks the token and its scopes", async () => {
  const fake = await platform.start();
  const manifestFor = (webhookUrl) => JSON.parse(/\{.*/s.exec(connector.prepare({ agentName: "loop", webhookUrl }))[0]);
  const url = "https://agent.invalid/webhooks/slack";
  expect(manifestFor(url)).toMatchObject({
    features: { slash_commands: [{ command: "/wakeloop", url }] },
    settings: { event_subscriptions: { request_url: url }, interactivity: { request_url: url } },
  });
  expect(manifestFor(undefined).settings).not.toHaveProperty("event_subscriptions");
  expect(await connector.check(contextOf(fake))).toMatch(/@loop.*workspace: "THOME".*lacks.*files:read/s);
  fake.scopes = manifestFor(url).oauth_config.scopes.bot.join();
  expect(await connector.check(contextOf(fake))).not.toContain("lacks");
  await expect(connector.check({ ...contextOf(fake), secrets: { token: "wrong" } })).rejects.toThrow("invalid_auth");
});

const samples = samplesOf("slack");

test.skipIf(!samples)("the published signature passes, and fails for another body", () => {
  const { secret, timestamp, body, signature } = JSON.parse(samples["signature-vector"]);
  const type = "application/x-www-form-urlencoded";
  const headers = { "content-type": type, "x-slack-request-timestamp": timestamp, "x-slack-signature": signature };
  expect(receive({ headers, body }, secret, timestamp * 1000).incoming).toMatchObject([
    { sender: { id: "U2CERLKJA" } },
  ]);
  expect(receive({ headers, body: `${body}0` }, secret, timestamp * 1000)).toBe("unauthorized");
});

test.skipIf(!samples)("each recorded body gives the right input, or none", async () => {
  const fake = await platform.start();
  const { "signature-vector": _, "block-actions": payload, "slash-command-fields": fields, ...events } = samples;
  const webhooks = {
    ...Object.fromEntries(Object.entries(events).map(([name, body]) => [name, fake.signed(body)])),
    "a press with no value": fake.form({ payload }),
    "a press": fake.form({ payload: payload.replace('"action_id"', '"value": "v", "action_id"') }),
    "a slash command": fake.form(JSON.parse(fields)),
  };
  const brief = ({ conversation, sender, group, text }) =>
    `${conversation} ${sender.id} ${sender.workspace} ${group?.addressed ?? "direct"}: ${text}`;
  const inputs = Object.entries(webhooks).map(([name, webhook]) => [name, receive(webhook).incoming.map(brief).join()]);
  expect(Object.fromEntries(inputs)).toEqual({
    "a press with no value": "",
    "a press": "C00FAKECHAN1/1767326125.870439 U00FAKEUSER1 T00FAKE00AA true: v",
    "a slash command": "C00FAKECHAN3 U00FAKEUSER2 T00FAKE00BB true: some arguments here",
    dm: "D0ACX51K95H U0ADXQT6CRW T0ADGE2G4EM direct: hello hello",
    mention: "C00FAKECHAN1/1767224888.280449 U00FAKEUSER1 T00FAKE00AA true: Hey",
    "message-changed": "",
    "own-bot-message": "",
    "reaction-added": "",
    "same-post-as-app-mention": "C00FAKECHAN1/1766458026.240809 U00FAKEUSER1 T00FAKE00AA true: 1",
    "same-post-as-message": "C00FAKECHAN1/1766458026.240809 U00FAKEUSER1 T00FAKE00AA true: 1",
    "thread-follow-up": "C00FAKECHAN1/1767224888.280449 U00FAKEUSER1 T00FAKE00AA if-involved: Hi",
  });
  expect(receive(webhooks["same-post-as-app-mention"])).toEqual(receive(webhooks["same-post-as-message"]));
});

test.each([
  [CHANNEL, "group"],
  ["DUANA", "direct"],
])("a follow-up under a heartbeat's alert in %s knows the alert, with no mention", async (channel, place) => {
  const heartbeats = [heartbeat({ name: "watch", every: "1d", prompt: "Look.", to: `slack:${channel}` })];
  const { bot, fake, say, model } = await chat(["The disk is full.", "On db-2."], { heartbeats });
  await bot.fire("watch");
  const fields = { thread_ts: fake.visible[0].ts, parent_user_id: BOT };
  expect(await say("Where?", { place, isAddressed: false, fields })).toEqual(["On db-2."]);
  expect(textIn(model.requests[1])).toMatch(/You wrote:\n> The disk is full\.\n\nWhere\?$/);
});

test("an added mention that arrives as two event types gets one reply", async () => {
  const { fake, exchange } = await chat();
  const changed = fake.edit(fake.message({ user: "ana", text: "why?", place: "group" }), {
    text: "why?",
    isAddressed: true,
  });
  const { message } = JSON.parse(changed.body).event;
  const mention = fake.message({ user: "ana", text: "", place: "group", fields: { ...message, type: "app_mention" } });
  expect([await exchange(mention), await exchange(changed)]).toEqual([["Yes."], []]);
});

test("a post that only gains a preview is no edit", async () => {
  const { fake, deliver, queued } = await chat();
  await deliver(fake.edit(fake.message({ user: "ana", text: "example.com" }), { text: "example.com" }));
  expect(queued()).toEqual([]);
});

test("an app's post in a thread is read from its blocks and fields", async () => {
  const { fake, say, model } = await chat();
  const mrkdwn = (text) => ({ type: "mrkdwn", text });
  fake.posts.push({
    ...{ channel: CHANNEL, ts: THREAD, bot_id: "B2", bot_profile: { name: "Pager" }, text: "Alert" },
    blocks: [{ type: "section", text: mrkdwn("Alert on <https://a.example|db-2>"), fields: [mrkdwn("Load &gt; 9")] }],
    attachments: [{ title: "Runbook", fields: [{ title: "Owner", value: "Bo" }] }],
    files: [{ id: "F1", name: "graph.png" }],
  });
  await say("why?", { place: "thread" });
  const lines = [
    "Alert on db-2 (https://a.example)",
    "Load > 9",
    "Runbook",
    "Owner: Bo",
    "[Attached, and not shown: graph.png]",
  ];
  expect(textIn(model.requests[0])).toContain(`"Pager" wrote:\n> ${lines.join("\n> ")}\n`);
});

test("a mention that was there before an edit starts no turn, and a message that its edit overtook starts no second", async () => {
  const { fake, exchange } = await chat();
  const six = { text: "Table for 6", isAddressed: true };
  const write = (isAddressed) => fake.message({ user: "ana", text: "Table for 4", place: "thread", isAddressed });
  expect(await exchange(fake.edit(write(true), six))).toEqual([]);
  const late = write(false);
  expect([await exchange(fake.edit(late, six)), await exchange(late)]).toEqual([["Yes."], []]);
});

test("the heading of a chat in the assistant's pane is no post", async () => {
  const { fake, say, model } = await chat();
  fake.posts.push({
    channel: "DUANA",
    ts: THREAD,
    user: BOT,
    subtype: "assistant_app_thread",
    text: "New Assistant Thread",
  });
  await say("Pay", { fields: { thread_ts: THREAD } });
  expect(textIn(model.requests[0])).toBe("Be of use.\nPay");
});

test("someone's post that is edited after it was shown comes again, once", async () => {
  const { fake, say, model } = await chat();
  await say("Table for 4", { place: "thread", user: "stranger", isAddressed: false });
  await say("Book that.", { place: "thread" });
  Object.assign(fake.posts[0], { text: "Table for 6", edited: {} });
  for (const text of ["For how many?", "Sure?"]) await say(text, { place: "thread" });
  expect(textIn(model.requests[2]).match(/> Table.*|For how many/g)).toEqual([
    "> Table for 4",
    "> Table for 6",
    "For how many",
  ]);
});
