import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { courier } from "../../../../shared/channels/whatsapp/courier.ts";
import { Logs } from "../../../../shared/storage/log.ts";
import { collect, textIn, tool } from "../../../support/agents.ts";
import { PNG } from "../../../support/files.ts";
import { folderWith } from "../../../support/folders.ts";
import { platformAgent, wakeloop } from "../../../support/processes.ts";
import { behavesAsAChannel } from "../behaviour.ts";
import { chatOn, samplesOf, serveApi } from "../harness.ts";
import { ACCOUNT, NUMBER, platform } from "./fake.ts";

behavesAsAChannel(platform);

const yes = () => "Yes.";

test.each([
  ["hub.mode=subscribe&hub.verify_token=verify-me", 200],
  ["hub.mode=subscribe&hub.verify_token=wrong", 401],
  ["hub.mode=subscribe", 401],
  ["hub.verify_token=verify-me", 401],
])("the handshake %s gets %i", async (query, status) => {
  const { deliver } = await chatOn(platform, []);
  const response = await deliver({ method: "GET", query: `?${query}&hub.challenge=<b>42` });
  const isEchoed = (await response.text()) === "<b>42" && response.headers.get("content-type") === "text/plain";
  expect([response.status, isEchoed]).toEqual([status, status === 200]);
});

test("a phone number in place of its id is refused", async () => {
  const fake = await platform.start();
  expect(() => fake.channel({ phoneNumberId: "+1 555 000 9999" })).toThrow(/phoneNumberId.*not the number itself/);
});

test.each([
  ["+1 555 000 1111", true],
  ["\u202a+1 (555) 000‑1111\u202c", true],
  ["001.555.000.1111", true],
  ["US.11", true],
  ["+1 555 000 1112", false],
  ["11", false],
])("%s in people is Ana: %s", async (id, isKnown) => {
  const { say } = await chatOn(platform, yes, { people: { ana: { ids: [`whatsapp:${id}`] } } });
  expect(await say("Hello")).toEqual([isKnown ? "Yes." : expect.stringContaining("I do not know you")]);
});

test("every message of a body is answered, by phone or by id, though one is broken", async () => {
  const { fake, exchange, bot } = await chatOn(platform, ({ messages }) => messages.at(-1).text.split("\n").at(-1), {
    allow: "anyone",
  });
  const [one, two, three] = ["ana", "bo", "stranger"].map((user) => fake.from(user, fake.words(`To ${user}`)));
  await exchange(
    fake.webhook(
      [fake.change({ messages: [{ type: "text" }, one, two] })],
      [fake.change({}), fake.change({ messages: [{ ...three, from_user_id: undefined }] })],
    ),
  );
  expect(fake.visible.map(({ to, text }) => `${text} ${to}`).sort()).toEqual([
    "To ana 15550001111",
    "To bo US.22",
    "To stranger 15550003333",
  ]);
  expect(bot.host.warnings).toEqual([expect.stringContaining("event was ignored")]);
});

test.each([
  ["an entry", (body) => body.entry.unshift(null)],
  ["a list of changes", (body) => body.entry.unshift({ changes: [null] })],
  ["a message", (_body, value) => value.messages.unshift(null)],
  ["a status", (_body, value) => Object.assign(value, { statuses: [{ status: "failed", errors: [null] }] })],
  ["an update", (_body, value) => Object.assign(value, { user_id_update: [null] })],
])("%s that cannot be read is logged, and costs the rest of its body nothing", async (_name, spoil) => {
  const { fake, exchange, bot } = await chatOn(platform, yes);
  const body = JSON.parse(fake.message({ user: "ana", text: "Hello" }).body);
  const { value } = body.entry[0].changes[0];
  value.contacts.unshift(null);
  spoil(body, value);
  const json = JSON.stringify(body);
  expect(await exchange({ ...fake.sign(json), body: json })).toEqual(["Yes."]);
  expect(bot.host.warnings).toEqual([expect.stringContaining("1 unreadable part")]);
});

test.each([
  ["user_id_update", { user_id_update: [{ user_id: { previous: "US.22", current: "US.99" } }] }],
  ["messages", { messages: [{ id: "s", type: "system", system: { user_id: "US.99", previous_user_id: "US.22" } }] }],
])("someone whose id changes keeps their session, when %s says so", async (field, value) => {
  const { fake, say, exchange, model } = await chatOn(platform, yes, { allow: "anyone" });
  await say("Before.", { user: "bo" });
  expect(await exchange(fake.webhook([fake.change(value, field)]))).toEqual([]);
  await say("After.", { user: "bo", fields: { from_user_id: "US.99" } });
  expect(textIn(model.requests[1])).toMatch(/Before\..*After\./s);
  expect(fake.visible.map(({ to }) => to)).toEqual(["US.22", "US.99"]);
});

test("someone who was known by their number alone keeps their session when they gain an id", async () => {
  const { fake, say, exchange, model } = await chatOn(platform, yes, { allow: "anyone" });
  const before = fake.from("ana", { ...fake.words("Before."), from_user_id: undefined });
  await exchange(fake.webhook([fake.change({ messages: [before] })]));
  const after = fake.message({ user: "ana", text: "After." });
  expect([await exchange(after), await exchange(after), await say("Later.")]).toEqual([["Yes."], [], ["Yes."]]);
  expect(textIn(model.requests[2])).toMatch(/Before\..*After\..*Later\./s);
});

test("a part that fails after it was accepted is recorded once in its session, and shown to the operator", async () => {
  const { fake, say, exchange, bot } = await chatOn(platform, [`${"a".repeat(4000)}\n\n${"b".repeat(4000)}`]);
  await say("Go.");
  const failed = fake.status(fake.visible[1], { status: "failed", errors: [{ code: 131026, title: "Undeliverable" }] });
  for (const webhook of [fake.status(fake.visible[1], { status: "sent" }), failed, failed])
    expect(await exchange(webhook)).toEqual([]);

  const logs = new Logs(bot.host.cloud.ports(), "test");
  const records = await collect(logs.records((await logs.load("whatsapp:US.11")).ref, 0));
  const events = records.flatMap((record) => record.events);
  const { reply } = events.find(({ kind }) => kind === "said");
  expect(events.filter(({ kind }) => kind === "undelivered")).toMatchObject([{ part: `${reply.id}_1` }]);
  expect(bot.host.warnings).toEqual([expect.stringMatching(/whatsapp:US\.11.*131026: Undeliverable/)]);
});

test("a reply more than a day after the person's last message is given up, and the operator is told why", async () => {
  const { fake, say, bot } = await chatOn(platform, [
    () => {
      fake.lastHeardMs.clear();
      return "Late.";
    },
  ]);
  expect([await say("Go."), bot.host.warnings]).toEqual([
    [],
    [expect.stringContaining("131047 (have the person write")],
  ]);
});

test.each([
  ...[130429, 131056, 80007, 131000, 131016].map((code) => [400, code, ["Yes."]]),
  ...[131026, 131047, 131030, 131031, 368, 190].map((code) => [500, code, []]),
  [503, 9999, ["Yes."]],
  [400, 9999, []],
])("after a %i with the code %i, what arrives is %j", async (status, code, texts) => {
  const { fake, say } = await chatOn(platform, yes);
  fake.faults.push([status, code]);
  expect(await say("Go.")).toEqual(texts);
});

test("pictures that are sent together are one turn", async () => {
  const { fake, deliver, bot, model, texts } = await chatOn(platform, ["Three dots."]);
  for (const text of ["Compare these.", "", ""]) {
    await deliver(fake.message({ user: "ana", text, files: [{ bytes: PNG, kind: "image" }] }));
    await bot.run(() => bot.host.cloud.queues.inbox.messages.size === 0);
    await bot.clock.advance(1000);
  }
  await bot.run();
  expect(model.requests[0].messages.map(({ images }) => images)).toEqual([undefined, 1, 1, 1]);
  expect(texts()).toEqual(["Three dots."]);
});

test.each([
  [undefined, [0, 2]],
  ["rate-limit", [0]],
])("a long request goes once, before its buttons, whose send meets the fault %s", async (fault, buttons) => {
  const tools = [tool("book", () => "Booked.", { approval: "always", input: { type: "object" } })];
  const { fake, say } = await chatOn(platform, [{ call: "book", input: { note: "n".repeat(1100) } }], { tools });
  fake.faults.push(undefined, fault);
  expect((await say("Book it."))[0]).toMatch(/n{1100}.*\/approve/s);
  expect(fake.visible.map((message) => message.buttons.length)).toEqual(buttons);
});

test("the token goes to no other host", async () => {
  const { bot, fake, say } = await chatOn(platform, []);
  const other = vi.fn(() => [200, PNG]);
  fake.filesUrl = await serveApi(other);
  expect(await say("", { files: [{ bytes: PNG, kind: "image" }] })).toEqual([
    expect.stringContaining("could not be downloaded"),
  ]);
  expect(bot.host.warnings.at(-1)).toContain("not one of the platform's hosts");
  expect(other).not.toHaveBeenCalled();
});

test.each([
  ["https://lookaside.fbsbx.com/a", true],
  ["http://lookaside.fbsbx.com/a", false],
  ["https://fbsbx.com.invalid/a", false],
])("%s is a place for files: %s", async (url, isFetched) => {
  const fetch = vi.spyOn(globalThis, "fetch").mockImplementation(async () => Response.json({ url }));
  onTestFinished(() => fetch.mockRestore());
  await courier.download("1", { secrets: {}, options: { apiUrl: "https://api.invalid" } }).catch(() => {});
  expect(fetch).toHaveBeenCalledTimes(isFetched ? 2 : 1);
});

const samples = samplesOf("whatsapp");

test.skipIf(!samples)("each recorded body gives the right input, or none", async () => {
  const { fake, receiver } = await chatOn(platform, []);
  const receive = (body) =>
    receiver.receive(
      { method: "POST", headers: new Headers(fake.sign(body).headers), body: Buffer.from(body) },
      {
        secrets: { appSecret: fake.secrets.WHATSAPP_APP_SECRET },
        options: { phoneNumberId: /"phone_number_id": ?"(\d+)"/.exec(body)[1] },
      },
    );
  const brief = ({ kind, conversation, sender, text, reason, attachments = [] }) =>
    [
      kind,
      conversation,
      sender?.aliases[0],
      text,
      reason,
      ...attachments.map(({ name, ref }) => `<${name} ${ref ?? "unread"}>`),
    ]
      .filter(Boolean)
      .join(" ");
  const id = "US.13491208655302741918";
  expect(
    Object.fromEntries(Object.entries(samples).map(([name, body]) => [name, receive(body).incoming.map(brief).join()])),
  ).toEqual({
    "callback-button-button": `press ${id} 972987654321 callback_data`,
    "message-document": `message ${id} 972987654321 <filename.pdf 1234567890987654321>`,
    "message-image": `message ${id} 972987654321 <the picture 65463453>`,
    "message-media-with-url": `message ${id} 972987654321 <the picture 65463453>`,
    "message-reaction": "",
    "message-reply": `message ${id} 972987654321 replied text`,
    "message-status-delivered": "",
    "message-status-failed": expect.stringMatching(`^undelivered ${id} .*130472.*part of an experiment`),
    "message-text": `message ${id} 972987654321 Body Text`,
    "message-unsupported": `message ${id} 972987654321 <that message unread>`,
    "message-voice": `message ${id} 972987654321 <the voice message 1234567890987654321>`,
    "text-bsuid": `message ${id} 15551234567 Hello from a username user`,
    "text-phone-only": "message 15550002222 15550002222 What is Vercel?",
  });
});

test("connect checks the token and the app secret, and makes both registrations", async () => {
  const fake = await platform.start();
  const secrets = { token: "WHATSAPP_TOKEN", appSecret: "WHATSAPP_APP_SECRET", verifyToken: "WHATSAPP_VERIFY_TOKEN" };
  const cwd = folderWith({
    "agent.ts": platformAgent("whatsapp", secrets, { apiUrl: fake.apiUrl, phoneNumberId: NUMBER }, "1"),
  });
  const connect = (...lines) =>
    wakeloop(["connect", "whatsapp", "--url", "https://agent.invalid"], { cwd, input: `${lines.join("\n")}\n` });
  const { WHATSAPP_TOKEN: token, WHATSAPP_APP_SECRET: appSecret } = fake.secrets;
  expect((await connect("wrong", appSecret)).stderr).toMatch(/190.*Nothing was saved/);
  expect((await connect(token, "wrong")).stderr).toMatch(/app secret was not accepted.*Nothing was saved/);

  expect(await connect(token, appSecret, ACCOUNT)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("+1 555 000 9999"),
  });
  expect(fake).toMatchObject({
    isSubscribed: true,
    subscription: { callback_url: "https://agent.invalid/webhooks/whatsapp", fields: "messages,user_id_update" },
  });
  expect(readFileSync(join(cwd, ".env"), "utf8")).toContain(`WHATSAPP_VERIFY_TOKEN=${fake.subscription.verify_token}`);

  fake.fields = ["messages"];
  expect([(await connect(ACCOUNT)).code, fake.subscription.fields]).toEqual([0, "messages"]);
});

test("a reply brings the person's own message that it answers, and otherwise says that it is one", async () => {
  const { say, model } = await chatOn(platform, () => "Yes.");
  await say("Der Zug fällt aus");
  await say("Translate this", { fields: { context: { id: "wamid.in0" } } });
  await say("Why?", { fields: { context: { id: "wamid.out0" } } });
  expect(model.requests.slice(1).map(({ messages }) => messages.at(-1).text)).toEqual([
    '[In reply to earlier words of "ana".]\n> Der Zug fällt aus\n\nTranslate this',
    expect.stringMatching(/^\[This is a reply to an earlier message.*\n\nWhy\?$/),
  ]);
});
