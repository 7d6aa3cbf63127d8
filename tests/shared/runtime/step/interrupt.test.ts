import { expect, test, vi } from "vitest";
import { spentToday } from "../../../../shared/storage/spend.ts";
import { requestStop } from "../../../../shared/storage/stop.ts";
import { setUp, tool } from "../../../support/agents.ts";
import { chatOn } from "../../channels/harness.ts";
import { platform as slack } from "../../channels/slack/fake.ts";
import { platform as telegram } from "../../channels/telegram/fake.ts";
import { calling, reply, setUpRaw } from "./raw-model.ts";

const textsOf = async (bot) => (await bot.read()).messages.map(({ text }) => text);
const never = () => new Promise(() => {});

test.each([
  ["/stop", (bot) => bot.post("/stop"), "Stopped."],
  ["/new", (bot) => bot.post(" /NEW "), "Started a new conversation."],
  ["the operator", (bot) => requestStop(bot.host.cloud.ports(), "test", "http:test"), "Stopped."],
])("%s ends a request that is under way within a second, and its prompt is counted", async (_who, stop, notice) => {
  const { bot, requests } = setUpRaw(never);
  await bot.post("Go.");
  await bot.clock.advance(30_100);
  await stop(bot);
  await bot.clock.advance(1000);
  expect((await textsOf(bot)).slice(2)).toEqual([notice]);
  expect(requests.map(({ signal }) => signal.aborted)).toEqual([true]);
  expect(await spentToday(bot.host.cloud.ports(), "test")).toBeGreaterThan(0);
});

test.each([reply("Too late."), calling("launch")])(
  "a reply that comes after a stop comes to nothing: %j",
  async (late) => {
    const run = vi.fn();
    const { bot } = setUpRaw(() => bot.post("/stop").then(() => late), { tools: [tool("launch", run)] });
    expect(await bot.send("Go.")).toEqual(["Stopped."]);
    expect(run).not.toHaveBeenCalled();
  },
);

test("a stop ends the requests of a reading", async () => {
  const { bot, requests } = setUpRaw(never, { readParallel: 3 });
  await bot.post("word ".repeat(20_000));
  await bot.clock.advance(100);
  await bot.post("/stop");
  await bot.clock.advance(1000);
  expect((await textsOf(bot)).at(-1)).toBe("Stopped.");
  expect(requests.map(({ signal }) => signal.aborted)).toEqual([true, true, true]);
});

test("an earlier stop, and words about one, end nothing", async () => {
  const { bot, model } = setUp([() => bot.post("What does /stop do?").then(() => "One."), "Two."]);
  await bot.send("/stop");
  expect(await bot.send("Go.")).toEqual(["One.", "Two."]);
  expect(model.requests).toHaveLength(2);
});

test("a stop that never arrives costs the turn some requests, and not its answer", async () => {
  const slowly = () => bot.host.clock.sleep(3000).then(() => reply("Fine."));
  const { bot, requests } = setUpRaw(slowly);
  await bot.post("Go.");
  await bot.clock.advance(100);
  vi.spyOn(bot.host.cloud.queues.inbox, "send").mockImplementationOnce(() => {});
  await bot.post("/stop");
  await bot.clock.advance(30_000);
  expect(await textsOf(bot)).toEqual(["Go.", "Fine."]);
  expect(requests.length).toBeLessThan(20);
});

test.each([telegram, slack])("on $name, a stranger's stop ends nothing, and hides no one else's", async (platform) => {
  const write = (user, text) => deliver(fake.message({ user, text, place: "thread", isAddressed: true }));
  const meanwhile =
    (...users) =>
    async () => {
      for (const user of users) await write(user, "/stop");
      return "Fine.";
    };
  const { fake, deliver, say } = await chatOn(platform, [meanwhile("stranger"), meanwhile("bo", "stranger")]);
  expect(await say("Go.", { place: "thread" })).toEqual(["Fine.", expect.stringContaining("do not know you")]);
  expect(await say("Again.", { place: "thread" })).toEqual(["Stopped."]);
});

test("a stop that was sent twice does not end the turn of someone who was still waiting then", async () => {
  const { bot } = setUpRaw((_request, number) => (number === 1 ? never() : reply("For Bo.")));
  await bot.post("Go.", { user: "ana" });
  await bot.post("And me?", { user: "bo" });
  await bot.clock.advance(100);
  for (const _ of [1, 2]) await bot.post("/stop", { user: "ana" });
  await bot.clock.advance(5000);
  expect((await textsOf(bot)).at(-1)).toBe("For Bo.");
});

test("a stop is not hidden by its sender's next message", async () => {
  const { bot, requests } = setUpRaw(never);
  await bot.post("Go.");
  await bot.clock.advance(100);
  await bot.post("/stop");
  await bot.post("I meant https://example.com/issues/new instead.");
  await bot.clock.advance(1000);
  expect(requests[0].signal.aborted).toBe(true);
});
