import { expect, onTestFinished, test, vi } from "vitest";
import { heartbeat } from "../../../shared/index.ts";
import { platform as discord } from "./discord/fake.ts";
import { platform as feishu } from "./feishu/fake.ts";
import { platform as github } from "./github/fake.ts";
import { chatOn } from "./harness.ts";
import { CHANNEL, platform as slack, THREAD } from "./slack/fake.ts";
import { platform as telegram } from "./telegram/fake.ts";
import { platform as whatsapp } from "./whatsapp/fake.ts";

const PLATFORMS = { telegram, slack, discord, feishu, whatsapp, github };
const watching = (to) => ({ heartbeats: [heartbeat({ name: "watch", every: "1d", prompt: "Look.", to })] });
const chatAt = (session) => chatOn(PLATFORMS[session.split(":")[0]], () => "News.", watching(session));

test.each([
  ["telegram:11", {}, { chatId: 11 }],
  ["telegram:-1001", { place: "group" }, { place: "group" }],
  ["telegram:-1001/7", { place: "thread" }, { place: "thread" }],
  ["slack:DUANA", {}, { channel: "DUANA", threadTs: undefined }],
  [`slack:DUANA/${THREAD}`, { fields: { thread_ts: THREAD } }, { channel: "DUANA", threadTs: THREAD }],
  [`slack:${CHANNEL}`, (fake) => fake.slash("Hi", CHANNEL), { channel: CHANNEL, threadTs: undefined }],
  [`slack:${CHANNEL}/${THREAD}`, { place: "thread" }, { channel: CHANNEL, threadTs: THREAD }],
  ["discord:71033044521375764531", {}, { place: "direct" }],
  ["discord:801", { place: "group" }, { place: "group" }],
  ["discord:802", { place: "thread" }, { place: "thread" }],
  ["feishu:oc_ana", {}, { chatId: "oc_ana" }],
  ["feishu:oc_group", { place: "group" }, { place: "group" }],
  ["feishu:oc_group/omt_1", { place: "thread" }, { place: "thread" }],
  ["whatsapp:US.11", {}, { to: "US.11" }],
  ["whatsapp:15550004444", { fields: { from: "15550004444", from_user_id: undefined } }, { to: "15550004444" }],
  ["github:5/2", { place: "thread" }, { path: "issues/2" }],
])("%s, as its receiver names it, is reached by that name alone", async (session, post, place) => {
  const { fake, bot, deliver, queued } = await chatAt(session);
  await deliver(
    typeof post === "function" ? post(fake) : fake.message({ user: "ana", isAddressed: true, text: "Hi", ...post }),
  );
  expect(queued()).toMatchObject([{ session }]);
  bot.host.cloud.queues.inbox.messages.clear();
  await bot.fire("watch");
  expect([fake.visible, bot.host.warnings]).toMatchObject([[{ text: "News.", ...place }], []]);
});

test.each([
  ...["telegram:@news", "telegram:-1001/general", "telegram:-5"],
  ...["slack:CNONE", `slack:${CHANNEL}/1.2`, `slack:${CHANNEL}/general`],
  ...["discord:general", "discord:999", "feishu:ou_ana", "whatsapp:ana", "github:5/9", "github:6/1", "github:site"],
])("%s cannot be reached, which is known before any turn", async (session) => {
  const { bot, model } = await chatAt(session);
  await bot.fire("watch");
  expect([model.requests, bot.host.warnings]).toEqual([[], [expect.stringContaining("cannot be reached")]]);
});

test("a Slack channel that lacks the bot cannot be reached", async () => {
  const { bot, fake, model } = await chatAt(`slack:${CHANNEL}`);
  fake.outside.push(CHANNEL);
  await bot.fire("watch");
  expect([model.requests, bot.host.warnings]).toEqual([[], [expect.stringContaining("invite the bot")]]);
});

test.each([
  ["telegram:-1001", /getChat$/],
  [`slack:${CHANNEL}`, /conversations\./],
  ["discord:801", /channels\/801$/],
  ["feishu:oc_group/omt_1", /container_id/],
  ["github:5/1", /issues\/1$/],
])("%s is written to although it cannot be looked up", async (session, lookup) => {
  const { bot, texts } = await chatAt(session);
  const real = fetch;
  const spy = vi
    .spyOn(globalThis, "fetch")
    .mockImplementation(async (url, init) => (lookup.test(url) ? new Response("", { status: 500 }) : real(url, init)));
  onTestFinished(() => spy.mockRestore());
  await bot.fire("watch");
  expect(texts()).toEqual(["News."]);
});

test("an answer in a Slack thread where nobody has written is previewed without a stream", async () => {
  const { courier } = await import("../../../shared/channels/slack/courier.ts");
  const { fake } = await chatOn(slack, []);
  const ctx = { secrets: { token: fake.secrets.SLACK_TOKEN }, options: { apiUrl: fake.apiUrl } };
  await courier.preview({ to: { target: `${CHANNEL}/${THREAD}` }, kind: "answer", text: "Half" }, ctx);
  expect(fake.previews).toEqual(["Half"]);
});
