import { describe, expect, test, vi } from "vitest";
import { pause, resume } from "../../shared/control/pause.ts";
import { spentToday } from "../../shared/control/spend.ts";
import { pauseKey } from "../../shared/storage/keys.ts";
import { setUp, textIn, tool } from "../support/agents.ts";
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

describe("a turn's tokens", () => {
  const watched = (script, options) => {
    const { bot } = setUpRaw(script, { tools, ...options });
    const add = vi.spyOn(bot.host.cloud.table, "add");
    return { bot, added: () => add.mock.calls.map(([_key, tokens]) => tokens) };
  };
  const twoCalls = (_request, count) => (count < 3 ? calling("quick", { usage }) : reply("Fine.", { usage }));

  test.each([
    [1_000_000, [300]],
    [15_000, [200, 100]],
    [5000, [100, 100, 100]],
  ])("wait to be counted only while they are a hundredth of what is left of %i", async (tokensPerDay, additions) => {
    const { bot, added } = watched(twoCalls, { limits: { tokensPerDay } });
    expect(await bot.send("Go.")).toEqual(["Fine."]);
    expect(added()).toEqual(additions);
  });

  test.each([
    ["waits for an approval", { tools: [tool("quick", () => "ran", { approval: "always" })] }],
    ["ends without another request", { limits: { stepsPerTurn: 1 } }],
  ])("are counted when it %s", async (_name, options) => {
    const { bot, added } = watched(twoCalls, options);
    await bot.send("Go.");
    expect(added()).toEqual([100]);
  });

  test("are counted when their step loses its race", async () => {
    const { bot } = watched((request, count) => {
      if (count === 1) vi.spyOn(bot.host.cloud.table, "put").mockResolvedValueOnce(false);
      return twoCalls(request, count);
    });
    expect(await bot.send("Go.")).toEqual(["Fine."]);
    expect(await spent(bot)).toBe(300);
  });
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
