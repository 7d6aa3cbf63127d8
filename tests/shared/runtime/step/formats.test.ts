import { expect, test } from "vitest";
import { heartbeat } from "../../../../shared/index.ts";
import { requestStop } from "../../../../shared/storage/stop.ts";
import { setUp, tool } from "../../../support/agents.ts";
import { chatOn } from "../../channels/harness.ts";
import { platform as telegram } from "../../channels/telegram/fake.ts";

// What the first release could do must leave a session that it can read.

const formatsOf = ({ host }) => [
  ...new Set(
    [...host.cloud.table.partitions.values()].flatMap((items) =>
      [...items.values()].flatMap(({ format }) => format ?? []),
    ),
  ),
];

test("a tool's message that is delivered to a chat needs no newer format", async () => {
  let session = "";
  const tools = [tool("tell", (_input, { neural }) => neural.send(session, "Red."), { mergeContext: true })];
  const script = ({ messages }) => (messages.at(-1).text === "Tell." ? { call: "tell" } : "Fine.");
  const { bot, deliver, fake, queued, texts } = await chatOn(telegram, script, { tools });
  await deliver(fake.message({ user: "ana", text: "Hello." }));
  [{ session }] = queued();
  await bot.run();
  await bot.send("Tell.");
  expect([texts(), formatsOf(bot)]).toEqual([["Fine.", "Fine."], [1]]);
});

test.each([
  ["the operator", (bot) => requestStop(bot.host.cloud.ports(), "test", "http:test")],
  ["a heartbeat", (bot) => bot.fire("beat")],
])("nor does the /stop of a person who is alone but for %s", async (_who, visit) => {
  const heartbeats = [heartbeat({ name: "beat", every: "1h", to: "http:test", prompt: "Look." })];
  const { bot } = setUp(() => "Fine.", { heartbeats });
  await bot.send("Hello.");
  await visit(bot);
  await bot.send("/stop");
  await bot.send("/new");
  expect(formatsOf(bot)).toEqual([1]);
});
