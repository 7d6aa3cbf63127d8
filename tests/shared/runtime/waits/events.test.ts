import { describe, expect, test } from "vitest";
import { runTool, toolReturn, waitFor } from "../../../../shared/index.ts";
import { collect, gate, resultsIn, textIn, tool } from "../../../support/agents.ts";
import { spansOf, timelineOf } from "../../inspect/support.ts";
import { CARD, mask, watchWrites } from "../hooks/support.ts";
import { scan } from "../operate/stored.ts";
import { countActions, DAY_MS, serving } from "./support.ts";

/** `build` waits for the key "build". `first` runs inside it, before it returns. */
function building({ first, wait = { key: "build", timeoutSeconds: 30 * 86_400 }, more, ...options } = {}) {
  const urls = [];
  const run = async (_input, ctx) => {
    urls.push(ctx.callbackUrl);
    await first?.(ctx);
    return waitFor(wait);
  };
  return { urls, ...serving({ tools: [tool("build", run, more), tool("quick", () => "ran")], ...options }) };
}

test("a wait of 30 days runs nothing, and the event's body is the call's result", async () => {
  const { bot, model, request, replies, status } = building();
  expect([await bot.send("Call build"), await status()]).toEqual([[], "event"]);
  const actions = countActions(bot);
  await bot.clock.advance(29 * DAY_MS);
  expect(actions).toEqual([]);

  expect(await request("/v1/events/build", '{"id": 12345678901234567890}')).toBe(202);
  await bot.run();
  expect(model.requests.at(-1).messages.at(-1)).toEqual({ role: "tool", text: '{"id": 12345678901234567890}' });
  expect([(await replies()).length, await status()]).toEqual([1, "idle"]);
  const [wait] = spansOf((await timelineOf(bot)).turns, "wait").filter(({ on }) => on === "event");
  expect([wait.text, Math.round((wait.endMs - wait.startMs) / DAY_MS)]).toEqual(["build: build", 29]);

  await bot.event("build", "second");
  await bot.clock.advance(2 * DAY_MS);
  expect(model.requests).toHaveLength(2);
});

test("a turn goes on at once if the step that took its event died before it queued the next call", async () => {
  const { bot, request, replies } = building({ script: [{ call: "build" }, { call: "quick" }, "Done."] });
  await bot.send("Go.");
  const faults = ["crash before"];
  bot.host.faultAt = ({ process, action }) => (process === "step" && action === "send work" ? faults.pop() : undefined);
  await request("/v1/events/build", "{}");
  await bot.clock.advance(600_000);
  expect([faults, await replies()]).toEqual([[], ["Done."]]);
});

test.each([2, 600, 30 * 86_400])(
  "a timeout of %i s tells the model, on time, and a later event does nothing",
  async (timeoutSeconds) => {
    const { bot, replies } = building({ wait: { key: "build", timeoutSeconds } });
    await bot.send("Call build");
    await bot.clock.advance(timeoutSeconds * 1000 - 1500);
    expect(await replies()).toEqual([]);
    await bot.clock.advance(3000);
    await bot.event("build", "late");
    expect(await replies()).toEqual([expect.stringContaining("The wait timed out")]);
  },
);

test("timeouts that come one after another do not multiply each other's timers", async () => {
  const { bot, model } = serving({ tools: [tool("wait", ({ seconds }) => waitFor({ timeoutSeconds: seconds }))] });
  await bot.send(Array.from({ length: 8 }, (_, index) => `Call wait {"seconds":${100 - 10 * index}}`).join("\n"));
  const actions = countActions(bot);
  await bot.clock.advance(101_000);
  expect(resultsIn(model.requests[1])).toEqual(Array(8).fill(expect.stringContaining("The wait timed out")));
  expect(actions.filter((action) => action === "send work").length).toBeLessThanOrEqual((8 * 7) / 2);
});

describe("an event that is early", () => {
  test.each(["key", "address"])(
    "ends the wait if it comes while the tool runs, by %s, and only the first counts",
    async (way) => {
      const held = gate();
      const { bot, urls, request, replies } = building({ first: () => held.opened });
      await bot.post("Call build");
      await bot.run(() => urls.length === 1);
      for (const body of [1, 2]) {
        expect(await request(way === "key" ? "/v1/events/build" : urls[0], body)).toBe(202);
        await bot.clock.advance(500);
      }
      held.open();
      await bot.run();
      expect(await replies()).toEqual(["Saw: 1"]);
    },
  );

  test.each([
    [59 * 60_000, ["Saw: 1"]],
    [61 * 60_000, []],
  ])("counts for an hour before the call: %i ms", async (earlyMs, expected) => {
    const { bot } = building();
    await bot.event("build", 1);
    await bot.clock.advance(earlyMs);
    expect(await bot.send("Call build")).toEqual(expected);
  });

  test("does not count where the key has been used before, since it was about the last time", async () => {
    const { bot, replies } = building();
    await bot.send("Call build");
    for (const body of ["first", "repeated"]) await bot.event("build", body);
    await bot.clock.advance(10);
    await bot.send("Call build");
    await bot.event("build", "second");
    expect(await replies()).toEqual(['Saw: "first"', 'Saw: "second"']);
  });
});

test("one event ends the waits of every session for its key, and no other", async () => {
  const wait = tool("wait", ({ key }) => waitFor({ key }));
  const { bot, request, status } = serving({ tools: [wait] });
  const keys = { a: "repo/main ü", b: "repo/main ü", c: "repo" };
  for (const [session, key] of Object.entries(keys))
    await bot.send(`Call wait ${JSON.stringify({ key })}`, { session });
  await request(`/v1/events/${encodeURI(keys.a)}`, "");
  await bot.run();
  expect(await Promise.all(Object.keys(keys).map(status))).toEqual(["idle", "idle", "event"]);
});

describe("meanwhile", () => {
  test.each(["ana", "bo"])("%s can talk to the agent, and the result comes in a turn of its own", async (user) => {
    const { bot, model, status, replies } = building();
    await bot.send("Call build", { user: "ana" });
    expect((await bot.send("How is it going?", { user })).at(-1)).toBe("Saw: How is it going?");
    expect(resultsIn(model.requests[1])).toEqual([expect.stringContaining("It is waiting for an event.")]);
    expect([await bot.send("Call quick", { user }), await status()]).toEqual([["Saw: ran"], "event"]);
    expect((await bot.send("/status"))[0]).toContain("build is waiting for an event.");
    await bot.event("build", { ok: true });
    expect([(await replies()).at(-1), await status()]).toEqual([
      expect.stringMatching(/build .* has ended.*\n\{"ok":true\}$/),
      "idle",
    ]);
  });

  test("its timeout still comes", async () => {
    const { bot, replies } = building();
    for (const text of ["Call build", "Hello."]) await bot.send(text);
    await bot.clock.advance(31 * DAY_MS);
    expect((await replies()).at(-1)).toContain("The wait timed out");
  });

  test("a round's other calls are waited for, and an approval beside it can be passed over", async () => {
    const tools = [tool("build", () => waitFor({ key: "build" })), tool("risky", () => "ran", { approval: "always" })];
    const { bot, replies, status } = serving({ tools });
    await bot.send("Call build\nCall risky");
    expect(await status()).toBe("approval");
    expect([await bot.send("Never mind."), await status()]).toEqual([["Saw: Never mind."], "event"]);
    await bot.event("build", 7);
    expect((await replies()).at(-1)).toMatch(/\n7$/);
  });

  test.each([
    ["/stop", []],
    ["/stop", ["Hello."]],
    ["/new", ["Hello."]],
  ])("%s ends it, after %j", async (command, before) => {
    const { bot, model, urls, status, request } = building();
    for (const text of ["Call build", ...before]) await bot.send(text);
    const asked = model.requests.length;
    expect([await bot.send(command), await status()]).toEqual([
      [expect.stringMatching(/^(Stopped|Started a new)/)],
      "idle",
    ]);
    await bot.event("build", 1);
    await bot.clock.advance(31 * DAY_MS);
    expect([model.requests.length, await request(urls[0], 1)]).toEqual([asked, 410]);
  });
});

describe("a call's own address", () => {
  test("needs no token, takes any text, and works once", async () => {
    const { bot, urls, request, replies } = building({ wait: {} });
    await bot.send("Call build");
    expect(await request(`${urls[0]}?from=ci`, "status=green", {})).toBe(202);
    await bot.run();
    expect([await request(urls[0], "status=red", {}), await replies()]).toEqual([410, ["Saw: status=green"]]);
  });

  test("cannot be guessed, nor made from another's", async () => {
    const { bot, urls, request, status } = building();
    for (const session of ["a", "b"]) await bot.send("Call build", { session });
    const [a, b] = urls.map((url) => url.split("/"));
    const forged = [4, 5, 6].map((at) => a.with(at, b[at]).join("/"));
    for (const url of [...forged, urls[0].slice(0, -1), `${urls[0]}0`, "/callbacks/none"])
      expect(await request(url, 1), url).toBe(404);
    await bot.run();
    expect([await status("a"), await status("b"), scan(bot.host.cloud).text.includes(a[6])]).toEqual([
      "event",
      "event",
      false,
    ]);
  });

  test("is the same when the call runs again after a crash", async () => {
    const { bot, urls, replies } = building({
      more: { idempotent: true },
      first: () => urls.length === 1 && gate().opened,
    });
    await bot.post("Call build");
    await bot.run(() => urls.length === 1);
    bot.crash();
    await bot.run();
    await bot.event(urls[0], 1);
    expect([urls[1], await replies()]).toEqual([urls[0], ["Saw: 1"]]);
  });
});

test.each([
  [401, "{}", {}],
  [401, "{}", { authorization: "Bearer wrong" }],
  [400, "{not json"],
  [400, `${"[".repeat(200)}${"]".repeat(200)}`],
  [413, JSON.stringify("x".repeat(300_000))],
])("a bad event gets %i, and ends nothing", async (code, body, headers) => {
  const { bot, urls, request, status } = building();
  await bot.send("Call build");
  expect(await request("/v1/events/build", body, headers)).toBe(code);
  if (code !== 401) expect(await request(urls[0], body, { "content-type": "application/json" })).toBe(code);
  await bot.run();
  expect(await status()).toBe("event");
});

test("what the tool yielded and changed before it waited is kept", async () => {
  const build = tool(
    "build",
    async function* (_input, { state }) {
      state.set("id", 7);
      yield toolReturn("Starting.", { category: "progress" });
      yield "Started build 7.";
      return waitFor({ key: "build" });
    },
    { promptPosition: "system", formatPrompt: ({ state }) => `Build: ${state.get("id")}` },
  );
  const { bot, model, replies } = serving({ tools: [build] });
  await bot.send("Call build");
  await bot.event("build", 1);
  expect([await replies(), textIn(model.requests[1]).includes("Build: 7")]).toEqual([
    ["Saw: Started build 7.\n\n1"],
    true,
  ]);
});

test("a large body is read in batches, can be reopened, and leaves no object that nothing would delete", async () => {
  const body = { log: `${"A line of the log. ".repeat(12_000)}The needle.` };
  const reopen = ({ messages }) => ({
    call: "read_result",
    input: { id: /call_\w+/.exec(messages.at(-1).text)[0], search: "needle" },
  });
  const { bot, model, forget } = building({ script: [{ call: "build" }, reopen, "Done."] });
  await bot.send("Go.");
  await bot.event("build", body);
  expect([
    model.requests.filter(({ purpose }) => purpose === "read").length > 1,
    resultsIn(model.requests.at(-1))[1],
  ]).toEqual([true, expect.stringContaining("The needle")]);
  await forget("http:test");
  expect([...bot.host.cloud.blobs.objects.keys()]).toEqual([]);
});

test("the body passes afterTool, and is as untrusted as its tool", async () => {
  const hooks = { afterTool: ({ value }) => ({ value: { card: mask(value.card) } }) };
  const { bot, urls, replies } = building({ hooks, more: { untrusted: true } });
  const written = watchWrites(bot);
  await bot.send("Call build");
  await bot.event(urls[0], { card: CARD });
  expect([await replies(), written().includes(CARD), written().includes('"tainted"')]).toEqual([
    ['Saw: {"card":"[card]"}'],
    false,
    true,
  ]);
});

test("a background call can wait too", async () => {
  const { bot, replies, status } = building({ more: { background: true } });
  await bot.send("Call build");
  expect(await status()).toBe("event");
  await bot.event("build", 1);
  expect((await replies()).at(-1)).toMatch(/has ended.*\n1$/);
});

test("a session that waits outlives its retention, and one that is forgotten does not come back", async () => {
  const { bot, urls, request, forget, status } = building({ retentionDays: 1 });
  await bot.send("Call build");
  await bot.clock.advance(4 * DAY_MS);
  expect(await status()).toBe("event");
  await forget("http:test");
  await bot.event("build", 1);
  expect([
    await request(urls[0], 1),
    (await bot.read()).messages,
    scan(bot.host.cloud).text.includes("http:test"),
  ]).toEqual([404, [], true]);
  expect(scan(bot.host.cloud).kinds).not.toContain("log#");
});

test("waitFor is checked, must be returned, and shows its terms to runTool", async () => {
  expect(() => waitFor({ key: 7 })).toThrow(/"key" is 7. It must be a string/);
  expect(() => waitFor({ timeout: 5 })).toThrow(/Did you mean "timeoutSeconds"/);
  const yielding = tool("build", function* () {
    yield waitFor({ key: "a" });
  });
  expect(await serving({ tools: [yielding] }).bot.send("Call build")).toEqual([
    expect.stringContaining("It must return that"),
  ]);
  expect(await collect(runTool(tool("build", () => waitFor({ key: "a" }))))).toMatchObject([{ origin: { key: "a" } }]);
});
