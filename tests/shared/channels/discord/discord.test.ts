import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { courier } from "../../../../shared/channels/discord/courier.ts";
import { toolReturn } from "../../../../shared/index.ts";
import { Logs } from "../../../../shared/storage/log.ts";
import { collect, gate, tool } from "../../../support/agents.ts";
import { folderWith } from "../../../support/folders.ts";
import { platformAgent, wakeloop } from "../../../support/processes.ts";
import { behavesAsAChannel } from "../behaviour.ts";
import { chatOn, samplesOf, serveApi } from "../harness.ts";
import { platform } from "./fake.ts";

behavesAsAChannel(platform);

test("a command in a DM between two people is not taken for a one-to-one chat", async () => {
  const { fake, deliver, queued } = await chatOn(platform, []);
  const body = JSON.stringify({ ...JSON.parse(fake.message({ user: "ana", text: "Hi" }).body), context: 2 });
  await deliver({ body, ...fake.sign(body) });
  expect(queued()[0].incoming.group).toEqual({ addressed: true });
});

test("a turn's first message is not overwritten, however many commands come before its second", async () => {
  const tools = [tool("book", () => "Booked.", { approval: "always" })];
  const { say, texts } = await chatOn(platform, [{ call: "book" }, "Done."], { tools });
  await say("Book it.");
  for (let count = 0; count < 64; count++) await say("/status");
  await say("/approve");
  expect([texts()[0], texts().at(-1)]).toEqual([expect.stringContaining("May I run this?"), "Done."]);
});

const MINUTE_MS = 60_000;
const book = tool("book", () => "Booked.", { approval: "always" });
const ask = (fake, text = "Go.") => fake.message({ user: "ana", text });
const routes = (fake) => fake.visible.map(({ via }) => via);

test.each([
  [0, 200],
  [-6 * MINUTE_MS, 401],
  [6 * MINUTE_MS, 401],
])("a ping signed %i ms from now gets %i", async (offsetMs, status) => {
  const { fake, deliver } = await chatOn(platform, []);
  const body = '{"type":1}';
  const response = await deliver({ body, ...fake.sign(body, {}, fake.now() + offsetMs) });
  expect([response.status, (await response.json()).type]).toEqual([status, status === 200 ? 1 : undefined]);
});

test.each(["", "not hex", "00".repeat(32)])("with the public key %j, nothing is accepted", async (publicKey) => {
  const { fake, receiver } = await chatOn(platform, []);
  const { headers, body } = ask(fake);
  const request = { headers: new Headers(headers), body: Buffer.from(body) };
  expect(receiver.receive(request, { secrets: { publicKey }, nowMs: fake.now() })).toBe("unauthorized");
});

test("what cannot be stored is answered with a request to send it again", async () => {
  const { fake, deliver } = await chatOn(platform, []);
  await deliver(ask(fake), (action, perform) =>
    action === "send inbox" ? Promise.reject(new Error("down")) : perform(),
  );
  expect([fake.notes, fake.thinking()]).toEqual([[{ text: expect.stringContaining("send it again") }], 0]);
});

test("nothing is left thinking by a stranger, an approval, or a stop with another message waiting", async () => {
  const hang = tool("hang", (_, { signal }) => new Promise((end) => signal.addEventListener("abort", end)));
  const script = [{ call: "book" }, "Done.", { call: "hang" }];
  const { fake, say, deliver, bot, model, texts } = await chatOn(platform, script, { tools: [book, hang] });
  for (const text of ["Hello", "Hello?", "/stop"]) await say(text, { user: "stranger" });
  expect([fake.notes, fake.thinking()]).toEqual([[], 0]);

  await say("Book it.");
  expect(await say("/approve")).toEqual(["Done."]);
  await deliver(ask(fake));
  await bot.run(() => model.requests.length === 3);
  for (const text of ["And this.", " /STOP "]) await deliver(ask(fake, text));
  await bot.run();
  expect([texts().slice(-2), fake.notes.length, fake.thinking()]).toEqual([["Stopped.", "Stopped."], 2, 0]);
});

test("progress never overwrites a part that has been sent", async () => {
  const slow = async function* () {
    yield toolReturn("half way", { category: "progress" });
    await finish.opened;
  };
  const [finish, preview] = [gate(), vi.spyOn(courier, "preview")];
  onTestFinished(() => preview.mockRestore());
  const tools = [tool("slow", slow, { approval: "always" })];
  const { fake, say, deliver, bot, texts } = await chatOn(platform, [{ call: "slow" }, "Done."], { tools });
  await say("Go.");
  await deliver(fake.press(fake.visible[0], fake.visible[0].buttons[0], "ana"));
  await bot.run(() => preview.mock.calls.length > 0);
  finish.open();
  await bot.run();
  expect([texts(), fake.previews]).toEqual([[expect.stringContaining("May I run this?"), "Done."], []]);
});

test("a reply after the token's 15 minutes arrives through the channel, once", async () => {
  const { fake, say, bot } = await chatOn(platform, [{ call: "book" }, "Done."], { tools: [book] });
  await say("Book it.");
  await bot.clock.advance(16 * MINUTE_MS);
  fake.faults.push("lost-reply");
  expect(await say("/approve")).toEqual(["Done."]);
  expect(routes(fake)).toEqual(["original", "channel"]);
});

test("parts past the limit on follow-ups arrive through the channel, in order", async () => {
  const parts = [..."abcdefgh"].map((letter) => letter.repeat(1500));
  const { fake, say } = await chatOn(platform, [parts.join("\n\n")]);
  fake.followUpsMax = 5;
  expect(await say("Go.")).toEqual(parts);
  expect(routes(fake)).toEqual(["original", ...Array(5).fill("follow-up"), "channel", "channel"]);
});

test.each([
  ["a reply", 5, "ana"],
  ["a word to a stranger", 1, "stranger"],
])("%s waits for Discord to take the response", async (_case, lag, user) => {
  const { fake, say } = await chatOn(platform, () => "Yes.");
  fake.lag = lag;
  await say("Go.", { user });
  expect([routes(fake), fake.thinking()]).toEqual([["original"], 0]);
});

test("if Discord never took the response, the reply arrives through the channel", async () => {
  const { fake, say } = await chatOn(platform, ["Yes."]);
  fake.interactions.set = () => {};
  expect([await say("Go."), routes(fake)]).toEqual([["Yes."], ["channel"]]);
});

test("the interaction's token is in neither the log nor a tool's message, and dies with the bot's token", async () => {
  const { fake, deliver, bot } = await chatOn(platform, [{ call: "look" }, "Done."], {
    tools: [tool("look", () => "Seen.")],
  });
  const toTool = vi.spyOn(bot.host.cloud.queues.work, "send");
  await deliver(ask(fake));
  await bot.run();
  const logs = new Logs(bot.host.cloud.ports(), "test");
  const { ref, state } = await logs.load(`discord:7${fake.users.ana}`);
  const [token] = fake.interactions.keys();
  for (const held of [await collect(logs.records(ref, 0)), toTool.mock.calls]) {
    expect(JSON.stringify(held)).toContain("appId");
    expect(JSON.stringify(held)).not.toContain(token);
  }

  fake.secrets.DISCORD_TOKEN = "another";
  const part = { to: { ...state.address, isFirst: false }, text: "Later.", buttons: [], idempotencyKey: "k" };
  await courier.send(part, { secrets: { token: "another" }, options: { apiUrl: fake.apiUrl }, nowMs: fake.now() });
  expect(routes(fake)).toEqual(["original", "channel"]);
});

test("a file is fetched from no other host, even by a redirect", async () => {
  const { bot, fake, exchange } = await chatOn(platform, []);
  const other = vi.fn(() => [200, Buffer.from("Text")]);
  const elsewhere = await serveApi(other);
  fake.files.set("/moved", [302, {}, { location: elsewhere }]);
  for (const url of [elsewhere, `${fake.apiUrl}/moved`]) {
    const webhook = fake.message({ user: "ana", text: "", files: [{ name: "a.txt", url }] });
    expect(await exchange(webhook)).toEqual([expect.stringContaining("could not be downloaded")]);
  }
  expect(bot.host.warnings.at(-1)).toContain("not one of the platform's hosts");
  expect(other).not.toHaveBeenCalled();
});

test.each([
  ["https://cdn.discordapp.com/a", true],
  ["https://media.discordapp.net/a", true],
  ["http://cdn.discordapp.com/a", false],
  ["https://cdn.discordapp.com.invalid/a", false],
])("%s is a place for files: %s", async (url, isFetched) => {
  const fetch = vi.spyOn(globalThis, "fetch").mockResolvedValue(new Response(""));
  onTestFinished(() => fetch.mockRestore());
  await courier.download(url, { options: { apiUrl: "https://api.invalid" } }).catch(() => {});
  expect(fetch.mock.calls.length > 0).toBe(isFetched);
});

test.each([
  [{ name: "approve", options: [{ type: 4, name: "number", value: 2 }] }, "/approve 2"],
  [
    { name: "deploy", options: [{ type: 1, name: "web", options: [{ type: 5, name: "force", value: false }] }] },
    "/deploy web\nforce: false",
  ],
])("a command's options become its text (%#)", async (data, text) => {
  const { fake, deliver, queued } = await chatOn(platform, []);
  await deliver(fake.interact(2, { type: 1, ...data }));
  expect(queued()).toMatchObject([{ incoming: { text } }]);
});

const samples = samplesOf("discord");

test.skipIf(!samples)("each recorded interaction gives the right response and input, or none", async () => {
  const { fake, deliver, queued } = await chatOn(platform, []);
  const seen = {};
  for (const [name, body] of Object.entries(samples)) {
    const count = queued().length;
    const { type } = await (await deliver({ body, ...fake.sign(body) })).json();
    const { kind, conversation, sender, group, text } = queued()[count]?.incoming ?? {};
    seen[name] = [type, kind, conversation, sender?.id, group && sender.workspace, text].filter(Boolean).join(" ");
  }
  expect(seen).toEqual({
    "button-in-dm": "6 press DM_CHANNEL_123 1033044521375764530 dm-action",
    "button-in-guild": "6 press 1457536551830421524 1033044521375764530 1457468924290662599 hello",
    "message-command":
      "5 message 772908445358620702 167348773423415296 772904309264089089 context-menu-message-2, about that message.",
    "slash-command":
      "5 message 645027906669510667 53908232506183680 290926798626357999 /cardsearch\ncardname: The Gitrog Monster",
    "user-command": "4",
  });
});

test("connect checks both secrets, registers the address and the commands, and keeps the app's others", async () => {
  const fake = await platform.start();
  const secrets = { token: "DISCORD_TOKEN", publicKey: "DISCORD_PUBLIC_KEY" };
  const cwd = folderWith({ "agent.ts": platformAgent("discord", secrets, { apiUrl: fake.apiUrl }, "1") });
  const connect = (...lines) =>
    wakeloop(["connect", "discord", "--url", "https://agent.invalid"], { cwd, input: `${lines.join("\n")}\n` });
  const { DISCORD_TOKEN: token, DISCORD_PUBLIC_KEY: key } = fake.secrets;
  expect((await connect("wrong", key)).stderr).toMatch(/Unauthorized.*Nothing was saved/);
  expect((await connect(token, "ab".repeat(32))).stderr).toContain("the public key is not that of Loop");

  fake.commands = [
    { type: 3, name: "Summarise" },
    { type: 1, name: "ask", description: "Old" },
  ];
  expect(await connect(token, key)).toMatchObject({ code: 0, stdout: expect.stringContaining("client_id=900") });
  expect(fake.app.interactions_endpoint_url).toBe("https://agent.invalid/webhooks/discord");
  expect(fake.commands.map(({ name }) => name).join(" ")).toBe("ask stop new status help approve deny Summarise");
  expect(readFileSync(join(cwd, ".env"), "utf8")).toContain(`DISCORD_PUBLIC_KEY=${key}`);
});
