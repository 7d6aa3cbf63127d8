import { Webhook } from "standardwebhooks";
import { describe, expect, test } from "vitest";
import { defineAgent, secret, trigger, waitFor } from "../../../../shared/index.ts";
import { readCost } from "../../../../shared/inspect/cost.ts";
import { gate, textIn, tool } from "../../../support/agents.ts";
import { chatOn } from "../../channels/harness.ts";
import { CHANNEL, platform as slack } from "../../channels/slack/fake.ts";
import { portsOf } from "../../inspect/support.ts";
import { obedient, serving } from "./support.ts";

const KEY = `whsec_${Buffer.from("a key of at least 24 bytes").toString("base64")}`;
const BEARER = { authorization: `Bearer ${KEY}` };
const alerts = (options) =>
  trigger({ name: "alerts", secret: secret("KEY"), to: "http:ops", prompt: (event) => event.title, ...options });
const alarmed = ({ more, ...options } = {}) => serving({ triggers: [alerts(more)], secrets: { KEY }, ...options });

/** By the standard's own library. */
function signed(id, atMs, body, key = KEY) {
  const at = new Date(atMs);
  return {
    "webhook-id": id,
    "webhook-timestamp": String(Math.floor(atMs / 1000)),
    "webhook-signature": new Webhook(key).sign(id, at, body),
  };
}

describe("its address", () => {
  const BODY = '{"title": "Disk füll"}';

  test.each([
    ["a bearer token", () => ({ ...BEARER, "idempotency-key": "e1" })],
    ["a signature", (nowMs) => signed("e1", nowMs, BODY)],
    [
      "one of several signatures",
      (nowMs) => ({
        ...signed("e1", nowMs, BODY),
        "webhook-signature": `v1,b2xk ${signed("e1", nowMs, BODY)["webhook-signature"]}`,
      }),
    ],
  ])("takes %s, and an event that is sent again starts one turn", async (_how, headersAt) => {
    const { bot, model, request, replies } = alarmed();
    for (const pauseMs of [0, 3_600_000, 0]) {
      expect(await request("/triggers/alerts", BODY, headersAt(bot.clock.now()))).toBe(202);
      await bot.clock.advance(pauseMs);
    }
    await bot.run();
    expect([model.requests.length, await replies("ops")]).toEqual([1, [expect.stringContaining("Disk füll")]]);
  });

  test.each([
    [401, () => ({})],
    [401, () => ({ authorization: "Bearer right" })],
    [401, (nowMs) => signed("e1", nowMs - 301_000, BODY)],
    [401, (nowMs) => signed("e1", nowMs + 302_000, BODY)],
    [401, (nowMs) => signed("e1", nowMs, "{}")],
    [401, (nowMs) => ({ ...signed("e1", nowMs, BODY), "webhook-id": "e2" })],
    [401, (nowMs) => signed("e1", nowMs, BODY, "whsec_b3RoZXI=")],
    [400, () => BEARER, "{title"],
    [400, () => BEARER, ""],
    [400, () => BEARER, "null"],
    [400, () => ({ ...BEARER, "webhook-id": "x".repeat(2000) })],
    [413, () => BEARER, JSON.stringify({ title: "x".repeat(300_000) })],
    [404, () => BEARER, BODY, "other"],
  ])("answers %i, and starts nothing: %#", async (code, headersAt, body = BODY, name = "alerts") => {
    const { bot, request } = alarmed();
    expect(await request(`/triggers/${name}`, body, headersAt(bot.clock.now()))).toBe(code);
    expect(Object.values(bot.host.cloud.queues).map(({ messages }) => messages.size)).toEqual([0, 0]);
  });
});

test("a test cannot fire an event that the rule would never deliver", async () => {
  const { bot } = alarmed({ more: { secret: undefined, eventPattern: { source: ["aws.s3"] } } });
  await expect(bot.trigger("alerts", { source: "other" })).rejects.toThrow(/does not match the pattern.*source/);
});

test("an event that prompt drops costs no request and no record, and those with no id are each new", async () => {
  const { bot, model } = alarmed();
  await bot.trigger("alerts", {});
  const listed = [...bot.host.cloud.table.partitions.keys()].filter((pk) => pk.startsWith("active#"));
  expect([model.requests, listed]).toEqual([[], []]);
  for (const _ of [1, 2]) await bot.trigger("alerts", { title: "Down." });
  expect(model.requests).toHaveLength(2);
});

test("`to` may follow from the event, a string prompt gets its JSON, and the cost names the trigger", async () => {
  const { bot, agent, replies } = alarmed({ more: { to: ({ team }) => `http:${team}`, prompt: "Look into this." } });
  await bot.trigger("alerts", { team: "db" });
  expect(await replies("db")).toEqual([expect.stringContaining('Look into this.\n{"team":"db"}')]);
  expect((await readCost(portsOf(bot), agent, { days: 1 })).rows).toMatchObject([{ cause: "trigger alerts" }]);
});

test("an event on which the trigger's code fails stays queued, and is handled once that is mended", async () => {
  const { bot, agent, request, replies } = alarmed({ more: { prompt: (event) => event.alarm.title } });
  await request("/triggers/alerts", { title: "Down." }, BEARER);
  await bot.clock.advance(3_600_000);
  expect(bot.host.warnings[0]).toContain('The code of the trigger "alerts" failed');
  bot.host.agent = { ...agent, triggers: [alerts()] };
  await bot.clock.advance(3_600_000);
  expect(await replies("ops")).toEqual([expect.stringContaining("Down.")]);
});

test("the model may be silent, and its failure is not", async () => {
  const { bot, replies } = alarmed({ script: ["NO_REPLY", { fail: "No credit.", status: 402 }] });
  for (const title of ["Fine.", "Down."]) await bot.trigger("alerts", { title });
  expect(await replies("ops")).toEqual([
    expect.stringMatching(/^I could not finish my work on 1 event .*E_MODEL_CREDIT/s),
  ]);
});

describe("a storm", () => {
  test("says once what repeats, and counts what does not fit", async () => {
    const held = gate();
    const { bot, model, request } = alarmed({ script: [() => held.opened, "Seen."], window: 200_000 });
    await request("/triggers/alerts", { title: "First." }, BEARER);
    await bot.clock.advance(10);
    const titles = [
      ...Array(30).fill("Down."),
      ...Array.from({ length: 10 }, (_, index) => `${index} ${"word ".repeat(2000)}`),
    ];
    for (const title of titles) await request("/triggers/alerts", { title }, BEARER);
    await bot.clock.advance(10);
    held.open("Seen.");
    await bot.run();
    const all = model.requests.map(({ messages }) => messages.at(-1).text).join("\n");
    expect([
      model.requests.length,
      /\[30 times:\] Down\./.test(all),
      /\[4 further events did not fit/.test(all),
    ]).toEqual([2, true, true]);
  });

  test("holds up no person, and is over after five quiet minutes", async () => {
    const { bot, model, request } = alarmed();
    for (let index = 0; index < 12; index++) await bot.trigger("alerts", { title: `Down ${index}.` });
    await request("/triggers/alerts", { title: "Late." }, BEARER);
    await bot.post("Hello.", { session: "ops" });
    await bot.clock.advance(1000);
    expect(model.requests.at(-1).messages.at(-1).text).toBe("Hello.");
    await bot.clock.advance(7 * 60_000);
    await request("/triggers/alerts", { title: "New." }, BEARER);
    await bot.clock.advance(100);
    expect(model.requests.at(-1).messages.at(-1).text).toContain("New.");
  });
});

describe("its turn", () => {
  const restarting = (options) => {
    const ran = [];
    const restart = tool("restart", () => ran.push(1) && waitFor({ key: "fixed" }), { approval: "after-untrusted" });
    return { ran, ...alarmed({ tools: [restart], ...options }) };
  };

  test("is untrusted, and its approval outlasts talk and further alarms", async () => {
    const { bot, ran, replies, status } = restarting();
    await bot.trigger("alerts", { title: "Call restart" });
    expect([await replies("ops"), await status("ops")]).toEqual([
      [expect.stringContaining("May I run this?")],
      "approval",
    ]);
    await bot.trigger("alerts", { title: "Another alarm." });
    expect((await replies("ops")).at(-1)).toContain("Another alarm.");
    await bot.send("What is going on?", { session: "ops", user: "ana" });
    await bot.send("/approve", { session: "ops", user: "ana" });
    expect([ran, await status("ops")]).toEqual([[1], "event"]);
    await bot.event("fixed", "Up again.");
    expect((await replies("ops")).at(-1)).toContain("Up again.");
  });

  test("tells of a failure also where its result came in a later turn", async () => {
    const script = (request) =>
      textIn(request).includes("Up again") ? { fail: "No.", status: 400 } : obedient(request);
    const { bot, replies } = restarting({ script });
    await bot.trigger("alerts", { title: "Call restart" });
    for (const text of ["Why?", "/approve"]) await bot.send(text, { session: "ops", user: "ana" });
    await bot.event("fixed", "Up again.");
    expect((await replies("ops")).at(-1)).toContain("I could not finish my work");
  });

  test.each([
    [{}, "bo", "idle"],
    [{ olga: { ids: ["http:olga"], owner: true } }, "olga", "idle"],
    [{ olga: { ids: ["http:olga"], owner: true } }, "bo", "approval"],
  ])("what it has left waiting is stopped by those who could approve it: %j, %s", async (people, user, after) => {
    const { bot, status } = restarting({ people });
    for (const title of ["Call restart", "Another alarm."]) await bot.trigger("alerts", { title });
    await bot.send("/stop", { session: "ops", user });
    expect(await status("ops")).toBe(after);
  });

  test("is for an owner to approve, where there is one", async () => {
    const { bot, ran } = restarting({ people: { olga: { ids: ["http:olga"], owner: true } } });
    await bot.trigger("alerts", { title: "Call restart" });
    expect(await bot.send("/approve", { session: "ops", user: "bo" })).toEqual([expect.stringContaining("not yours")]);
    await bot.send("/approve", { session: "ops", user: "olga" });
    expect(ran).toEqual([1]);
  });

  test.each([`slack:${CHANNEL}`, "bo"])("answers in a chat: %s", async (to) => {
    const { bot, texts, model } = await chatOn(slack, () => "Looking.", { triggers: [alerts({ to })] });
    for (const title of ["One.", "Two."]) await bot.trigger("alerts", { title });
    expect([texts(), textIn(model.requests[1]).includes("One.")]).toEqual([["Looking.", "Looking."], true]);
  });
});

test.each([
  [{ secret: undefined }, /give one of "secret" and "eventPattern"/],
  [{ eventPattern: { source: ["a"] } }, /give one of/],
  [{ secret: "abc" }, /"secret" is not valid/],
  [{ prompt: undefined }, /"prompt" is missing/],
  [{ to: "ops" }, /"to" is "ops", which is neither/],
  [{ to: undefined }, /it has nobody to tell/],
])("a bad trigger is refused at start: %#", (options, problem) => {
  expect(() => defineAgent({ name: "test", triggers: [alerts(options)] })).toThrow(problem);
});
