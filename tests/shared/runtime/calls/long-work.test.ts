import { describe, expect, test, vi } from "vitest";
import { defineAgent, toolReturn } from "../../../../shared/index.ts";
import { gate, readings, resultsIn, setUp, textIn, tool } from "../../../support/agents.ts";

const NEVER = new Promise(() => {});
const marksIn = (text) => [...text.matchAll(/<(\d+)>/g)].map((match) => Number(match[1]));

describe("cursors", () => {
  test("1,000 chunks, killed three times and cut by the deadline twice, are read once and in order", async () => {
    const mishaps = new Map([
      [130, "kill"],
      [310, "stall"],
      [555, "kill"],
      [556, "kill"],
      [900, "stall"],
    ]);
    const starts = [];
    const run = async function* (_, { cursor, state }) {
      starts.push(cursor);
      for (let index = Number(cursor ?? -1) + 1; index < 1000; index++) {
        const mishap = mishaps.get(index);
        mishaps.delete(index);
        if (mishap === "kill") bot.crash();
        if (mishap !== undefined) await NEVER;
        state.set("count", (state.get("count") ?? 0) + 1);
        yield toolReturn(`<${index}> ${"text ".repeat(100)}`, { category: "map", cursor: `${index}` });
      }
      return `Counted ${state.get("count")}.`;
    };
    const { bot, model } = setUp([{ call: "scan" }, "Done."], {
      tools: [tool("scan", run, { idempotent: true, timeoutSeconds: 20 })],
    });
    await bot.post("Go.");
    await bot.clock.advance(600_000);

    expect((await bot.read()).messages.map(({ text }) => text)).toEqual(["Go.", "Done."]);
    expect(readings(model).flatMap((request) => marksIn(textIn(request)))).toEqual([...Array(1000).keys()]);
    expect(resultsIn(model.requests.at(-1))[0]).toMatch(/Counted 1000\.$/);
    expect(starts).toHaveLength(6);
    // A deadline loses nothing, and a kill at most an eighth of the attempt's work.
    expect([starts[2], starts[5]]).toEqual(["309", "899"]);
    expect(Number(starts[1])).toBeGreaterThanOrEqual(113);
  });

  /** Each attempt yields one cursor and then stalls. */
  const crawler = (options) => {
    const run = vi.fn(async function* (_, { cursor = 0, signal }) {
      yield toolReturn(`<${cursor}>`, { cursor: cursor + 1 });
      await new Promise((stop) => signal.addEventListener("abort", stop));
    });
    return { run, tools: [tool("crawl", run, { idempotent: true, timeoutSeconds: 840, ...options })] };
  };

  test("a call resumes for hours, past the queue's limit on deliveries, and then ends at its own", async () => {
    const { run, tools } = crawler();
    const { bot, model } = setUp([{ call: "crawl" }, "Done."], { tools });
    await bot.post("Go.");
    await bot.clock.advance(13 * 3_600_000);
    expect(run).toHaveBeenCalledTimes(52);
    expect(resultsIn(model.requests[1])[0]).toMatch(/^<0>.*<51>\n\ncrawl was stopped at .*12 hours/s);
    expect((await bot.read()).messages[1].text).toMatch(/E_TOOL_LIMIT.*12 hours/);
  });

  test("a tool that is not idempotent is not resumed, and a new version starts again", async () => {
    const once = crawler({ idempotent: false, timeoutSeconds: 0.02 });
    await setUp([{ call: "crawl" }, "Done."], { tools: once.tools }).bot.send("Go.");
    expect(once.run).toHaveBeenCalledOnce();

    const [old, current] = [crawler({ version: "1", timeoutSeconds: 5 }), crawler({ version: "2", timeoutSeconds: 5 })];
    const { bot } = setUp([{ call: "crawl" }], { tools: old.tools });
    await bot.post("Go.");
    await bot.clock.advance(7000);
    bot.host.agent = defineAgent({ name: "test", tools: current.tools });
    await bot.clock.advance(5000);
    expect([old, current].map(({ run }) => run.mock.calls.map(([, ctx]) => ctx.cursor))).toEqual([
      [undefined, 1],
      [undefined],
    ]);
    await bot.post("/stop");
    await bot.clock.advance(60_000);
    expect(current.run).toHaveBeenCalledOnce();
    expect((await bot.read()).messages.at(-1).text).toBe("Stopped.");
  });
});

describe("an endless generator ends at a stated limit, and both the model and the person are told", () => {
  test.each([
    ["large values", "x".repeat(2 ** 23), {}, /256 MB or 1,000,000 values/],
    [
      "progress alone",
      toolReturn("working", { category: "progress" }),
      { timeoutSeconds: 0.1 },
      /timed out after 0.1 s/,
    ],
  ])("%s", async (_case, value, options, limit) => {
    const run = async function* () {
      for (;;) yield await new Promise((resolve) => setImmediate(resolve, value));
    };
    const { bot, model } = setUp([{ call: "endless" }, "Done."], { tools: [tool("endless", run, options)] });
    expect(await bot.send("Go.")).toEqual([expect.stringMatching(limit), "Done."]);
    expect(resultsIn(model.requests[1])[0]).toMatch(limit);
  });
});

describe("a background tool", () => {
  function background(script, options = {}) {
    const finish = gate();
    const run = vi.fn(async function* (_, { state, signal }) {
      yield toolReturn("at step 3", { category: "progress" });
      state.set("built", true);
      signal.addEventListener("abort", () => finish.open([]));
      yield* await finish.opened;
    });
    const formatPrompt = ({ state }) => state.get("built") && "It is built.";
    const tools = [tool("build", run, { background: true, promptPosition: "system", formatPrompt })];
    return {
      finish,
      run,
      ...setUp([{ call: "build", input: { target: "all" } }, "On it.", ...script], { tools, ...options }),
    };
  }
  const texts = async (bot) => (await bot.read()).messages.map(({ text }) => text);

  test("is answered at once, lets the conversation go on, and reports in a turn of its own", async () => {
    const { bot, model, finish } = background(["Fine.", "The build passed."]);
    await bot.post("Build it.");
    await bot.clock.advance(1500);
    await bot.post("How are you?");
    await bot.clock.advance(10);
    expect(resultsIn(model.requests[1])).toEqual([expect.stringMatching(/^Started/)]);
    expect(await bot.read()).toMatchObject({ status: "idle", progress: "build at step 3 in the background" });

    finish.open(["passed"]);
    await bot.run();
    expect(await texts(bot)).toEqual(["Build it.", "On it.", "How are you?", "Fine.", "The build passed."]);
    expect(model.requests[3].messages.at(-1)).toEqual({
      role: "user",
      text: expect.stringMatching(/build \{"target":"all"\} has ended.*\npassed$/),
    });
    expect(model.requests.map((request) => textIn(request).includes("It is built."))).toEqual([
      false,
      false,
      false,
      true,
    ]);
  });

  test("has a large result read like any other", async () => {
    const { bot, model, finish } = background(["Summed up."]);
    finish.open(
      [...Array(50).keys()].map((index) => toolReturn(`<${index}> ${"log ".repeat(300)}`, { category: "map" })),
    );
    expect(await bot.send("Build it.")).toEqual(["On it.", "Summed up."]);
    expect(readings(model).flatMap((request) => marksIn(textIn(request)))).toEqual([...Array(50).keys()]);
    expect(textIn(readings(model)[0])).toContain("Build it.");
  });

  test.each([
    ["/stop", "Stopped.", /build .* has ended.*stopped the turn/s],
    ["/new", "Started a new conversation.", /^Be of use\.\nWell\?$/],
  ])("is cancelled by %s, and wakes nobody", async (command, reply, prompt) => {
    const { bot, model, run } = background(["Gone."]);
    await bot.post("Build it.");
    await bot.clock.advance(10);
    await bot.post(command);
    await bot.clock.advance(2000);
    expect(run.mock.calls[0][1].signal.aborted).toBe(true);
    expect(await texts(bot)).toEqual(["Build it.", "On it.", command, reply]);
    await bot.send("Well?");
    expect(textIn(model.requests[2])).toMatch(prompt);
  });

  test("that starts another for ever stops at the hop limit", async () => {
    const run = vi.fn(() => "again");
    const script = ({ messages }) => (messages.at(-1).role === "tool" ? "Waiting." : { call: "poll" });
    const { bot } = setUp(script, { tools: [tool("poll", run, { background: true })], limits: { hops: 3 } });
    expect(await bot.send("Go.")).toContainEqual(expect.stringMatching(/poll was not started.*limits\.hops/));
    expect(run).toHaveBeenCalledTimes(3);
  });
});
