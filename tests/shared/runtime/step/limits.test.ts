import { describe, expect, test, vi } from "vitest";
import { channel } from "../../../../shared/channels/index.ts";
import { turnConfig } from "../../../../shared/engine/config.ts";
import { promptTokens } from "../../../../shared/engine/prompt/budget.ts";
import { choose } from "../../../../shared/engine/prompt/models.ts";
import { NEW_SESSION } from "../../../../shared/engine/state.ts";
import { defineAgent } from "../../../../shared/index.ts";
import { pauseKey } from "../../../../shared/storage/keys.ts";
import { pause, resume } from "../../../../shared/storage/pause.ts";
import { sendToInbox } from "../../../../shared/storage/queue/send.ts";
import { spentToday } from "../../../../shared/storage/spend.ts";
import { setUp, textIn, tool } from "../../../support/agents.ts";
import { calling, failing, reply, setUpRaw } from "./raw-model.ts";

const tools = [tool("quick", () => "ran")];
const usage = { inputTokens: 90, outputTokens: 10 };
const spent = (bot) => spentToday(bot.host.cloud.ports(), "test");

describe.each(["tokensPerTurn", "tokensPerDay", "tokensPerPersonPerDay"])("%s", (name) => {
  test.each([usage, undefined, { inputTokens: 0, outputTokens: 0 }])(
    "stops a model that always calls a tool and reports %j, with one message",
    async (usage) => {
      const { bot, requests } = setUpRaw(() => calling("quick", { usage }), { tools, limits: { [name]: 950 } });
      const told = [expect.stringMatching(new RegExp(`limit of 950 tokens.*raise limits\\.${name}\\.$`))];
      expect(await bot.send("Go.")).toEqual(told);
      expect(bot.host.warnings).toEqual(told);
      expect(requests.length).toBeLessThanOrEqual(10);
      expect(await spent(bot)).toBeGreaterThanOrEqual(950);
    },
  );
});

test.each([
  ["tokensPerDay", expect.stringContaining("the agent's daily limit")],
  ["tokensPerPersonPerDay", "Fine."],
])("%s holds across sessions until midnight", async (name, toOthers) => {
  const people = { ana: { ids: ["http:ana", "http:ana2"] } };
  const { bot } = setUpRaw(() => reply("Fine.", { usage }), { people, limits: { [name]: 100 } });
  expect(await bot.send("Go.", { user: "ana" })).toEqual(["Fine."]);
  expect(await bot.send("Go.", { user: "ana2", session: "b" })).toEqual([expect.stringContaining(name)]);
  expect(await bot.send("Go.", { user: "bo" })).toEqual([toOthers]);
  await bot.clock.advance(86_400_000);
  expect(await bot.send("Go.", { user: "ana" })).toEqual(["Fine."]);
});

test("asking, reading, compacting and failing all count", async () => {
  const { bot, requests } = setUpRaw((_request, count) =>
    count % 4 === 0 ? failing("garbled", { usage }) : reply("Fine.", { usage }),
  );
  for (const words of [10_000, 1500, 1500, 1500, 1500]) await bot.send("word ".repeat(words));
  expect(new Set(requests.map(({ purpose }) => purpose)).size).toBe(3);
  expect(await spent(bot)).toBe(100 * requests.length);
});

test.each([
  ["that was refused costs nothing", () => failing("busy"), 0],
  ["that broke off costs its prompt", () => failing("busy", { wasStarted: true }), 7],
  ["whose step died costs its prompt", (bot) => bot.crash() ?? reply("Never seen."), 3],
])("a request %s", async (_name, answer, prompts) => {
  const { bot } = setUpRaw(() => answer(bot));
  await bot.send("word ".repeat(3500));
  expect(Math.floor((await spent(bot)) / 5000)).toBe(prompts);
});

test("a request is counted although its step loses its race", async () => {
  const { bot } = setUpRaw((_request, count) => {
    if (count === 1) vi.spyOn(bot.host.cloud.table, "put").mockResolvedValueOnce(false);
    return reply("Fine.", { usage });
  });
  expect([await bot.send("Go."), await spent(bot)]).toEqual([["Fine."], 200]);
});

describe("a step that is delivered again", () => {
  const LONG = "word ".repeat(6000);
  /** What is counted, over what the model was sent. `upset` may fail any action. */
  async function chargedOverUsed({ upset = () => {}, dies = () => false }) {
    let used = 0;
    const { bot } = setUpRaw(
      (request, count) => {
        const inputTokens = promptTokens(request);
        used += inputTokens;
        if (dies(count)) bot.crash();
        return reply("Fine.", { usage: { inputTokens, outputTokens: 0 } });
      },
      { readParallel: 8 },
    );
    const { cloud } = bot.host;
    const ports = cloud.ports.bind(cloud);
    cloud.ports = (around = (_action, perform) => perform()) =>
      ports(async (action, perform) => upset(action, used) ?? around(action, perform));
    expect(await bot.send(LONG)).toEqual(["Fine."]);
    return (await spent(bot)) / used;
  }
  const outage = (wanted, times, when = () => true) => {
    let left = times;
    return (action, used) =>
      action === wanted && when(used) && left-- > 0 ? Promise.reject(new Error("Down.")) : undefined;
  };

  test("after it died while reading is charged the batches that it had sent", async () => {
    expect(await chargedOverUsed({ dies: (count) => count === 3 })).toBe(1);
  });

  test("after it failed before its reading began is charged nothing", async () => {
    let reads = 0;
    expect(await chargedOverUsed({ upset: outage("get control", 5, () => ++reads > 1) })).toBe(1);
  });

  test("five times, since its record cannot be written, is charged for a lost request once", async () => {
    const ratio = await chargedOverUsed({ upset: outage("put log", 5, (used) => used > 0) });
    expect(ratio).toBeGreaterThan(1);
    expect(ratio).toBeLessThan(1.5);
  });
});

test("where anyone may write, someone unlisted gets a tenth of the day, unless the agent says otherwise", async () => {
  for (const [sender, allow, limits, answers] of [
    ["eve", "anyone", {}, 2],
    ["eve", "anyone", { tokensPerPersonPerDay: 500 }, 5],
    ["eve", ["eve"], {}, 20],
    ["ana", "anyone", {}, 20],
  ]) {
    const { bot, requests } = setUpRaw(() => reply("Fine.", { usage }), {
      channels: [channel({ name: "chat", module: "unused", allow })],
      people: { ana: { ids: ["chat:ana"] } },
      limits: { tokensPerDay: 2000, ...limits },
    });
    bot.host.couriers.chat = { send: async () => ({ kind: "sent" }) };
    for (let index = 0; index < 22; index++) {
      const [conversation, atMs] = [`${index}`, bot.clock.now()];
      const incoming = {
        kind: "message",
        id: "m",
        conversation,
        sender: { id: sender },
        text: "Go.",
        target: conversation,
      };
      await sendToInbox(bot.host.cloud.ports(), "test", {
        kind: "incoming",
        session: `chat:${index}`,
        channel: "chat",
        incoming,
        atMs,
      });
      await bot.run();
    }
    expect(requests, `${sender} by ${allow}`).toHaveLength(answers);
  }
});

test("a person's day follows their ids through a new name, and a newcomer to their name has a day of their own", async () => {
  const limits = { tokensPerPersonPerDay: 100 };
  const { bot } = setUpRaw(() => reply("Fine.", { usage }), { people: { ana: { ids: ["http:1"] } }, limits });
  await bot.send("Go.", { user: "1" });
  bot.host.agent = defineAgent({
    name: "test",
    people: { anna: { ids: ["http:1"] }, ana: { ids: ["http:2"] } },
    limits,
  });
  expect(await bot.send("Go.", { user: "1" })).toEqual([expect.stringContaining("your daily limit")]);
  expect(await bot.send("Go.", { user: "2" })).toEqual(["Fine."]);
});

describe("the pause switch", () => {
  test("keeps messages at no cost, lets /stop through, and answers the rest on resume", async () => {
    const { bot, model } = setUp(() => "Back.");
    const ports = bot.host.cloud.ports();
    expect([await pause(ports, "test"), await pause(ports, "test")]).toEqual([true, false]);
    for (const session of ["a", "a", "b", "c"]) expect(await bot.send(`To ${session}.`, { session })).toEqual([]);
    expect(await bot.send("/stop", { session: "c" })).toEqual(["Stopped."]);
    await bot.clock.advance(30 * 86_400_000);
    expect(await bot.read("a")).toMatchObject({ status: "working", progress: "paused" });
    expect(model.requests).toEqual([]);

    expect([await resume(ports, "test"), await resume(ports, "test")]).toEqual([3, 0]);
    await bot.run();
    expect(model.requests.map(textIn).sort()).toEqual(["Be of use.\nTo a.\nTo a.", "Be of use.\nTo b."]);
    expect((await bot.read("a")).messages.at(-1).text).toBe("Back.");
  });

  test("holds a running turn before its next request", async () => {
    const callAndPause = () => pause(bot.host.cloud.ports(), "test").then(() => ({ call: "quick" }));
    const { bot } = setUp([callAndPause, "Done."], { tools });
    expect(await bot.send("Go.")).toEqual([]);
    await resume(bot.host.cloud.ports(), "test");
    await bot.run();
    expect((await bot.read()).messages.at(-1).text).toBe("Done.");
  });

  test("a slow resume does not forget a session that a newer pause holds", async () => {
    const { bot } = setUp(["Back."]);
    const ports = bot.host.cloud.ports();
    const slow = bot.host.cloud.ports(async (action, perform) => {
      if (action === "query held") await pause(ports, "test").then(() => bot.send("Go."));
      const result = await perform();
      // A wake that is sent now is spent in vain, just before a second resume throws the switch.
      if (action === "send inbox") await bot.run().then(() => ports.table.delete(pauseKey("test")));
      return result;
    });
    await resume(slow, "test");
    await resume(ports, "test");
    await bot.run();
    expect((await bot.read()).messages.at(-1).text).toBe("Back.");
  });
});

test.each([16, 4000, 4001, 8000, 16_000])(
  "a prompt leaves a window of 32,000 room for a cap of %i",
  (maxOutputTokens) => {
    const agent = defineAgent({ name: "test", model: { contextTokens: 32_000, maxOutputTokens } });
    const spare =
      32_000 -
      Math.max(4000, maxOutputTokens) -
      choose(turnConfig(agent, NEW_SESSION), NEW_SESSION).budget.promptTokens;
    expect(spare >= 0 && spare < 500, `${spare}`).toBe(true);
  },
);
