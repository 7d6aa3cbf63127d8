import { describe, expect, test, vi } from "vitest";
import { channel } from "../../../../shared/channels/index.ts";
import { defineAgent, heartbeat, secret } from "../../../../shared/index.ts";
import { SCHEDULED_TIME, scheduleInput } from "../../../../shared/storage/queue/timers.ts";
import { readHistory, resumeSchedule } from "../../../../shared/storage/runs.ts";
import { setUp, textIn, tool } from "../../../support/agents.ts";

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
const people = { ana: { ids: ["http:ana"], timezone: "Europe/Berlin", owner: true } };

function watching(script, options = {}, agentOptions = {}) {
  const timing = options.cron ? {} : { every: "30m" };
  const status = heartbeat({ name: "status", ...timing, prompt: "Explain what changed.", to: "http:test", ...options });
  const { bot, model } = setUp(script, { heartbeats: [status], people, ...agentOptions });
  const ports = bot.host.cloud.ports();
  return {
    ...{ bot, model, ports },
    said: async (session) => (await bot.read(session)).messages.map(({ text }) => text),
    records: () =>
      [...bot.host.cloud.table.partitions].flatMap(([pk, items]) => (pk.startsWith("log#") ? [...items] : [])).length,
    runs: async () => (await readHistory(ports, "test", "heartbeat/status")).runs,
    deliver: (atMs) =>
      ports.work.send(
        scheduleInput({ kind: "heartbeat", name: "status", at: SCHEDULED_TIME }).replace(
          SCHEDULED_TIME,
          new Date(atMs).toISOString(),
        ),
        {},
      ),
  };
}

const lastIn = (request) => request.messages.at(-1).text;

test("30 days with no change cost no request and no record, and one outage gives one alert and one recovery", async () => {
  let isUp = true;
  const check = vi.fn(() => (check.mock.calls.length % 2 ? { isUp, region: "eu" } : { region: "eu", isUp }));
  const { bot, model, said, records, runs } = watching(["NO_REPLY", "It is down.", "It is back."], { check });
  await bot.clock.advance(30 * MINUTE);
  const [requests, size] = [model.requests.length, records()];
  await bot.clock.advance(30 * DAY);
  expect([check.mock.calls.length, requests, model.requests.length, records()]).toEqual([1441, 1, 1, size]);

  for (isUp of [false, true]) await bot.clock.advance(DAY);
  expect(await said()).toEqual(["It is down.", "It is back."]);
  expect(lastIn(model.requests[0])).toMatch(/first result.*"isUp":true.*Explain what changed/s);
  expect(lastIn(model.requests[1])).toMatch(/<before>\n\{"isUp":true.*<now>\n\{"isUp":false/s);
  expect(await runs()).toMatchObject([
    { outcome: "silent" },
    { outcome: "answered", delivery: "sent" },
    { outcome: "answered", delivery: "sent" },
  ]);
});

test("a check that starts to fail, or recovers, is a change, and one that goes on failing is none", async () => {
  const results = ["fine", new Error("refused, with key hunter22"), new Error("refused again"), "fine"];
  const check = ({ secrets }) => {
    const result = results.shift();
    return typeof result === "string" ? result : Promise.reject(secrets.key && result);
  };
  const { bot, model } = watching(
    () => "NO_REPLY",
    { check, secrets: { key: secret("KEY") } },
    { secrets: { KEY: "hunter22" } },
  );
  await bot.clock.advance(2 * HOUR);
  expect(model.requests.map((request) => /<now>\n(.*)/.exec(lastIn(request))[1])).toEqual([
    "fine",
    "The check failed: refused, with key [secret]",
    "fine",
  ]);
});

test("a check that never returns has failed after a minute", async () => {
  const { bot, model } = watching(["NO_REPLY"], { check: () => new Promise(() => {}) });
  await bot.clock.advance(32 * MINUTE);
  expect(lastIn(model.requests[0])).toContain("it took over 60 s");
});

describe("silence", () => {
  test.each([
    "NO_REPLY",
    " no_reply. ",
    "**NO_REPLY**",
    "`NO_REPLY`",
    "```text\nNO_REPLY\n```",
    "> NO\\_REPLY!",
    "「NO_REPLY」。",
    "<b>NO_REPLY</b>",
    "- NO REPLY",
  ])("%j sends nothing, and adds nothing to later prompts", async (answer) => {
    const { bot, model, said } = watching(
      [{ call: "look" }, answer, "Hello."],
      {},
      { tools: [tool("look", () => "seen")] },
    );
    await bot.fire("status");
    await bot.send("Hi.");
    expect([await said(), textIn(model.requests[2])]).toEqual([["Hi.", "Hello."], "Be of use.\nHi."]);
  });

  test("an empty reply is silence, but not after words that would be lost with it", async () => {
    const { bot, said } = watching(["", ["The disk is full.", { call: "absent" }], "", "The disk is full!"]);
    await bot.fire("status");
    expect(await said()).toEqual([]);
    await bot.fire("status");
    expect(await said()).toEqual(["The disk is full!"]);
  });

  test("an alert that only mentions the word is sent, and a person's own turn is never silenced", async () => {
    const { bot, model, said } = watching(["NO_REPLY from the server since noon.", "No reply."]);
    await bot.fire("status");
    await bot.send("And from Bo?");
    expect(await said()).toEqual(["NO_REPLY from the server since noon.", "And from Bo?", "No reply."]);
    expect(textIn(model.requests[1])).toMatch(/Explain what changed.*since noon/s);
  });
});

describe("timing", () => {
  test("beats wait for a busy session, do not pile up, and close no approval", async () => {
    let level = 0;
    const book = tool("book", () => "Booked.", { approval: "always" });
    const { bot, model, said, runs } = watching(
      [{ call: "book" }, "Done.", "It rose."],
      { check: () => ++level },
      { tools: [book] },
    );
    await bot.send("Book it.");
    await bot.clock.advance(DAY);
    await bot.send("/approve");
    expect((await said()).slice(-2)).toEqual(["Done.", "It rose."]);
    expect([model.unused, lastIn(model.requests[2]), await runs()]).toEqual([
      0,
      expect.stringMatching(/<earlier>\n47.*<now>\n48/s),
      [expect.objectContaining({ outcome: "answered" })],
    ]);
  });

  test("/stop spares a beat that waits, and a message does not join a beat's turn", async () => {
    const book = tool("book", () => "Booked.", { approval: "always" });
    const speakMeanwhile = () => bot.post("Hi.").then(() => ({ call: "absent" }));
    const { bot, model, said } = watching(
      [{ call: "book" }, speakMeanwhile, "NO_REPLY", "Hello."],
      {},
      { tools: [book] },
    );
    await bot.send("Book it.");
    await bot.fire("status");
    await bot.send("/stop");
    expect((await said()).slice(-3)).toEqual(["Stopped.", "Hi.", "Hello."]);
    expect(textIn(model.requests[2])).not.toContain("Hi.");
  });

  test("one delivered twice runs once, and a stale one is dropped", async () => {
    const { bot, model, deliver } = watching(() => "Alert.", { cron: "0 0 1 6 *" });
    const atMs = bot.clock.now();
    await Promise.all([deliver(atMs), deliver(atMs)]);
    await bot.clock.advance(10 * MINUTE);
    await deliver(atMs);
    await bot.clock.advance(2 * HOUR);
    await deliver(atMs + MINUTE);
    await bot.run();
    expect(model.requests).toHaveLength(1);
  });

  test("one that is fired by hand and delivered again later does not swallow a change", async () => {
    let level = 0;
    const { bot, said, ports } = watching(({ messages }) => /<now>\n(.*)/.exec(messages.at(-1).text)[1], {
      check: () => level,
    });
    const byHand = scheduleInput({ kind: "heartbeat", name: "status", at: "", manualId: "once" });
    await ports.work.send(byHand, {});
    await bot.clock.advance(30 * MINUTE);
    level = 1;
    await ports.work.send(byHand, {});
    await bot.clock.advance(HOUR);
    expect(await said()).toEqual(["0", "1"]);
  });

  test("a beat that comes back from the dead letters does not have the last word over a later one", async () => {
    let state = "down";
    const { bot, said } = watching(({ messages }) => /<now>\n(.*)/.exec(messages.at(-1).text)[1], {
      check: () => state,
      every: "5m",
    });
    const { inbox } = bot.host.cloud.queues;
    vi.spyOn(inbox, "send").mockImplementationOnce((...args) => inbox.redrive.to.send(...args));
    await bot.clock.advance(5 * MINUTE);
    state = "up";
    await bot.clock.advance(HOUR);
    expect(await said()).toEqual(["up"]);
  });

  test("a beat that is stored and not sent is sent by the next, though nothing has changed", async () => {
    const { bot, said } = watching(["Alert."], { check: () => "down" });
    vi.spyOn(bot.host.cloud.queues.inbox, "send").mockImplementationOnce(() => bot.crash());
    await bot.clock.advance(45 * MINUTE);
    expect(await said()).toEqual([]);
    await bot.clock.advance(DAY);
    expect(await said()).toEqual(["Alert."]);
  });

  test.each([
    ["08:00-22:00", 28],
    ["22:00 – 6:00", 16],
  ])("active hours of %s, in the person's zone, leave %i beats a day", async (activeHours, beats) => {
    const { bot, model } = watching(() => "NO_REPLY", { activeHours, to: "ana" });
    await bot.clock.advance(DAY);
    expect(model.requests).toHaveLength(beats);
    expect(lastIn(model.requests[0])).toContain(beats === 28 ? "08:00 (Europe/Berlin)" : "01:30 (Europe/Berlin)");
  });
});

describe("failures", () => {
  const revoked = { fail: "Incorrect API key provided", status: 401 };

  test.each([undefined, () => "down"])(
    "with a revoked key, 21 days make five requests and one notice (check: %s)",
    async (check) => {
      let move = revoked;
      const { bot, model, said, ports } = watching(() => move, { check });
      await bot.clock.advance(21 * DAY);
      expect(model.requests.map((request) => /\d\d:\d\d/.exec(lastIn(request))[0])).toEqual([
        "00:30",
        "01:00",
        "01:30",
        "02:30",
        "04:30",
      ]);
      expect(await said()).toEqual([
        expect.stringMatching(/"status" has failed 5 times.*--resume status.*E_MODEL_KEY/s),
      ]);

      move = "It is down.";
      await resumeSchedule(ports, "test", "heartbeat/status");
      await bot.clock.advance(30 * MINUTE);
      expect((await said()).at(-1)).toBe("It is down.");
      expect(model.requests.at(-1).messages).toHaveLength(2);
    },
  );

  test("a result that nobody heard of is shown beside the last that they did", async () => {
    const results = ["none", "one", "one, two", "one, two, three"];
    const { bot, model } = watching(["NO_REPLY", revoked, "Two.", "Three."], { check: () => results.shift() });
    await bot.clock.advance(2 * HOUR);
    const shown = (request) =>
      [...lastIn(request).matchAll(/^<(\w+)>\n(.*)/gm)].map(([, tag, text]) => `${tag} ${text}`);
    expect(model.requests.slice(2).map(shown)).toEqual([
      ["before none", "earlier one", "now one, two"],
      ["before one, two", "now one, two, three"],
    ]);
  });

  test("failures that outlast the time between beats still end in one notice", async () => {
    const slowly = () => bot.host.clock.sleep(90_000).then(() => revoked);
    const { bot, said } = watching(slowly, { every: "1m" });
    await bot.clock.advance(8 * HOUR);
    expect(await said()).toEqual([expect.stringContaining("is paused")]);
  });

  test.each([
    ["refuses", { send: async () => ({ kind: "refused", reason: "never wrote to the bot" }) }],
    ["is down", { send: async () => ({ kind: "retry", reason: "502" }) }],
    ["cannot find the chat", { reach: () => Promise.reject(new Error("no such person")) }],
  ])("while the platform %s, tries grow rare, and then the alert arrives", async (_how, courier) => {
    const chat = channel({ name: "chat", module: "in memory" });
    const { bot, model } = watching(() => "Alert.", { every: "15m", to: "chat:ops" }, { channels: [chat] });
    bot.host.couriers = { chat: courier };
    await bot.clock.advance(12 * HOUR);
    expect(model.requests.length).toBeLessThan(8);

    const send = vi.fn(async () => ({ kind: "sent" }));
    Object.assign(courier, { send, reach: undefined });
    await bot.clock.advance(12 * HOUR);
    expect(send).toHaveBeenCalled();
  });

  test("a chat that is gone for good costs a daily heartbeat few tries in a year", async () => {
    const chat = channel({ name: "chat", module: "in memory" });
    const { bot, model, deliver } = watching(
      () => "Alert.",
      { cron: "0 0 29 2 *", to: "chat:ops" },
      { channels: [chat] },
    );
    bot.host.couriers = { chat: { send: async () => ({ kind: "refused", reason: "blocked" }) } };
    bot.host.cloud.scheduler.schedules.clear();
    for (let days = 0; days < 365; days++) await deliver(bot.clock.now()).then(() => bot.clock.advance(DAY));
    expect(model.requests.length).toBeLessThan(20);
  });

  test("firing it by hand gets past a pause, and ends it only by succeeding", async () => {
    const { bot, model, said } = watching([...Array(6).fill(revoked), "Fine.", "Still fine."]);
    await bot.clock.advance(DAY);
    await bot.fire("status");
    await bot.clock.advance(DAY);
    expect(model.requests).toHaveLength(6);
    await bot.fire("status");
    await bot.clock.advance(30 * MINUTE);
    expect(await said()).toEqual([expect.stringContaining("is paused"), "Fine.", "Still fine."]);
  });

  test("a delivery is recorded apart from the outcome, and an alert that did not arrive is tried again", async () => {
    const chat = channel({ name: "chat", module: "in memory" });
    const { bot, runs } = watching(() => "Alert.", { check: () => "down", to: "chat:ops" }, { channels: [chat] });
    const results = [
      { kind: "refused", reason: "blocked" },
      { kind: "retry", reason: "busy", afterMs: HOUR },
      { kind: "sent" },
    ];
    bot.host.couriers = { chat: { send: async () => results.shift() } };
    await bot.clock.advance(HOUR);
    expect(await runs()).toMatchObject([
      { outcome: "answered", delivery: "failed", problem: "blocked" },
      { outcome: "answered" },
    ]);
    expect((await runs())[1].delivery).toBeUndefined();
    await bot.clock.advance(DAY);
    expect((await runs()).map(({ delivery }) => delivery)).toEqual(["failed", "sent"]);
  });
});

test.each([
  [{ every: undefined }, /one of "every" and "cron"/],
  [{ cron: "0 9 * * *" }, /one of "every" and "cron"/],
  [{ every: "30" }, /not a span of time/],
  [{ every: "90s" }, /whole minutes/],
  [{ every: undefined, cron: "0 9 1 * MON" }, /both days of the month and weekdays/],
  [{ timezone: "Europe/Bärlin" }, /IANA name/],
  [{ timezone: "BST" }, /IANA name/],
  [{ activeHours: "9-5" }, /08:00-22:00/],
  [{ every: undefined, cron: "0 3 * * *", activeHours: "08:00-22:00" }, /never falls within/],
  [{ every: "1d", activeHours: "08:00-22:00" }, /may never fall within/],
  [{ every: "2h", activeHours: "23:30-00:30" }, /may never fall within/],
  [{ to: "anna" }, /neither in "people" nor a conversation/],
  [{ to: "slack:C1" }, /one of the agent's channels/],
  [{ to: undefined }, /nobody to tell/],
])("%j is refused at start", (options, problem) => {
  const define = () =>
    defineAgent({
      name: "a",
      heartbeats: [heartbeat({ name: "h", every: "1h", prompt: "Go.", to: "http:ops", ...options })],
    });
  expect(define).toThrow(problem);
  expect(define).toThrow('Heartbeat "h"');
});
