import { expect, test } from "vitest";
import { Logs } from "../../../../shared/storage/log.ts";
import { requestStop } from "../../../../shared/storage/stop.ts";
import { setUp, tool } from "../../../support/agents.ts";

const LIMITS = { stepsPerTurn: 100_000, hops: 100_000 };
const sending = (...sessions) =>
  tool("spin", (_, { neural }) => void sessions.map((session) => neural.send(session, "Again.")), {
    mergeContext: true,
  });
const eachTurn = ({ messages }) => (messages.at(-1).role === "user" ? { call: "spin" } : "Done.");

const RUNAWAYS = {
  "one endless turn": [() => ({ call: "spin" }), tool("spin", () => "Again.")],
  "messages to itself, which multiply": [eachTurn, sending("http:test", "http:test")],
  "background calls": [eachTurn, tool("spin", () => "Again.", { background: true })],
  "a game with another session": [eachTurn, sending("http:test", "http:other")],
};

test.each(Object.entries(RUNAWAYS))(
  "%s asks the model nothing once a stop is admitted",
  async (_name, [script, spin]) => {
    for (let moves = 4; moves < 24; moves++) {
      const { bot } = setUp(script, { tools: [spin], limits: LIMITS, window: 128_000 });
      const ports = bot.host.cloud.ports();
      const load = async () => (await new Logs(ports, "test").load("http:test")).state;
      await bot.post("Go.");
      let left = moves;
      await bot.run(() => left-- === 0);
      const id = await requestStop(ports, "test", "http:test");
      await bot.run(async () => (await bot.read()).messages.some((message) => message.id === id));
      const { used } = await load();
      await requestStop(ports, "test", "http:other");
      await bot.run();
      expect([(await load()).used, (await bot.read()).status], `after ${moves} moves`).toEqual([used, "idle"]);
    }
  },
);

test("a stopped session still answers a person, and a chain that begins later", async () => {
  const script = ({ messages }) => (messages.at(-1).text === "Tell." ? { call: "spin" } : "Done.");
  const { bot } = setUp(script, { tools: [sending("http:test")] });
  await bot.send("Hello.");
  await requestStop(bot.host.cloud.ports(), "test", "http:test");
  await bot.clock.advance(1000);
  await bot.send("Tell.", { session: "other" });
  expect((await bot.read()).messages.slice(-2).map(({ text }) => text)).toEqual(["Again.", "Done."]);
  expect(await bot.send("Hello.")).toEqual(["Done."]);
});
