import { Readable } from "node:stream";
import { expect, test, vi } from "vitest";
import * as z from "zod";
import * as mini from "zod/mini";
import { secret, toolReturn } from "../../../../shared/index.ts";
import { gate, resultOf, resultsIn, setUp, textIn, tool } from "../../../support/agents.ts";

test.each([
  ["zod", z.object({ day: z.string() })],
  ["zod/mini", mini.object({ day: mini.string() })],
  ["a JSON Schema", { type: "object", properties: { day: { type: "string" } }, required: ["day"] }],
])("arguments that fail %s go back to the model, and nothing runs", async (_kind, input) => {
  const run = vi.fn(({ day }) => day);
  const logs = tool("logs", run, { input });
  expect(await resultOf(logs, { day: 1 })).toMatch(/^Error: Invalid arguments for logs: day: /);
  expect(await resultOf(logs, '{"day": ')).toMatch(/not valid JSON/);
  expect(await resultOf(logs, "[]")).toMatch(/must be a JSON object/);
  expect(run).not.toHaveBeenCalled();
  expect(await resultOf(logs, { day: "Monday" })).toBe("Monday");
});

test("an unknown tool is answered with the known ones, beside a call that does run", async () => {
  const { bot, model } = setUp([[{ call: "absent" }, { call: "here", input: "" }], "Done."], {
    tools: [tool("here", () => "ran")],
  });
  expect(await bot.send("Go.")).toEqual(["Done."]);
  expect(resultsIn(model.requests[1])).toEqual(['Error: There is no tool named "absent". Use one of: here.', "ran"]);
});

test("after a throw, the model gets what was yielded and then the error", async () => {
  const failing = tool("t", function* () {
    yield "first";
    yield toolReturn("second", { category: "map" });
    yield { third: 3 };
    throw new Error("the disk is gone");
  });
  expect(await resultOf(failing)).toBe('first\n\nsecond\n\n{"third":3}\n\nError: the disk is gone');
});

const circular = {};
circular.self = circular;

test.each([
  ["returns an empty string", () => "", /no output/],
  ["returns only spaces", () => " \n", /no output/],
  ["returns undefined", () => {}, /no output/],
  ["returns a circular object", () => circular, /Circular/],
  ["returns a BigInt", () => 2n ** 64n, /^18446744073709551616$/],
  ["returns half a character", () => "😀"[0], /^\ufffd$/],
  ["returns 5 MB", () => "😀".repeat(1_250_000), /read_result.*\n\n(😀)+\n.*2,500,000 characters/u],
  ["returns a Response", () => new Response("one\ntwo"), /^one\n+two$/],
  [
    "returns a stream of single bytes",
    () => Readable.from([...Buffer.from("中文😀")].map((byte) => Buffer.of(byte))),
    /^中文😀$/,
  ],
  ["returns an ArrayBuffer", () => new TextEncoder().encode("text").buffer, /^text$/],
  ["wraps a promise", () => toolReturn(Promise.resolve("later")), /^later$/],
  [
    "throws with a cause",
    () => Promise.reject(new Error("failed", { cause: new Error("refused") })),
    /failed \(refused\)/,
  ],
  ["throws a string", () => Promise.reject("no"), /^Error: no$/],
  ["throws an object", () => Promise.reject({ code: 7 }), /^Error: \{"code":7\}$/],
  ["throws undefined", () => Promise.reject(), /failed without a message/],
  ["throws 5 MB", () => Promise.reject(new Error("x".repeat(5e6))), /more characters\]$/],
])("a tool that %s gives the model a usable result", async (_case, run, result) => {
  expect(await resultOf(tool("t", run))).toMatch(result);
});

test("a tool gets its secrets, and a missing one is that call's error", async () => {
  const spy = tool("t", (_, ctx) => ctx.secrets.key, { secrets: { key: secret("KEY") } });
  expect(await resultOf(spy, {}, { secrets: { KEY: "open" } })).toBe("open");
  expect(await resultOf(spy)).toMatch(/^(?!.*KEY).*E_SECRET_MISSING: t lacks a secret/);
});

test("the person sees progress, and the model never does", async () => {
  const finish = gate();
  const slow = tool("slow", async function* () {
    yield toolReturn("half\nway", { category: "progress" });
    await finish.opened;
    return "all of it";
  });
  const { bot, model } = setUp([{ call: "slow" }, "Done."], { tools: [slow] });
  await bot.post("Go.");
  await bot.clock.advance(1500);
  expect(await bot.read()).toMatchObject({ status: "working", progress: "slow half way" });
  finish.open();
  await bot.run();
  expect(textIn(model.requests[1])).not.toContain("half");
  expect(await bot.read()).toMatchObject({ status: "idle", progress: undefined });
});

test.each([
  ["heeds its signal", (signal) => new Promise((_, reject) => signal.addEventListener("abort", reject))],
  ["ignores its signal", () => new Promise(() => {})],
])("a tool that %s times out, and what it yielded is kept", async (_case, wait) => {
  const run = async function* (_, ctx) {
    yield "so far";
    await wait(ctx.signal);
  };
  const { bot, model } = setUp([{ call: "slow" }, "Done."], { tools: [tool("slow", run, { timeoutSeconds: 30 })] });
  await bot.post("Go.");
  await bot.clock.advance(29_000);
  expect(model.requests).toHaveLength(1);
  await bot.clock.advance(4000);
  expect(resultsIn(model.requests[1])[0]).toMatch(/^so far\n\nslow timed out after 30 s/);
});

test("a call that kills every worker is given up, even if it is idempotent", async () => {
  const run = vi.fn(() => {
    bot.crash();
  });
  const { bot, model } = setUp([{ call: "fatal" }, "Done."], { tools: [tool("fatal", run, { idempotent: true })] });
  await bot.send("Go.");
  expect(run).toHaveBeenCalledTimes(5);
  expect(resultsIn(model.requests[1])[0]).toMatch(/outcome is unknown/);
});

test("a malformed call with an emoji leaves no half of a character in the history", async () => {
  expect(
    (
      await resultOf(
        tool("t", () => ""),
        '{"text": 😀}',
      )
    ).isWellFormed(),
  ).toBe(true);
});

test("what a tool returns comes last and whole, however much it yielded", async () => {
  const closing = `FINAL ${"word ".repeat(1800)}END`;
  for (const category of ["result", "map"]) {
    const verbose = tool("t", function* () {
      for (let index = 0; index < 5000; index++) yield toolReturn(`test ${index} passed`, { category });
      return closing;
    });
    expect((await resultOf(verbose)).slice(-closing.length)).toBe(closing);
  }
});

test("many long errors at once all go back to the model", async () => {
  const failing = tool("t", () => Promise.reject(new Error("Bad gateway. ".repeat(2000))));
  const { bot, model } = setUp([Array(20).fill({ call: "t" }), "Done."], { tools: [failing] });
  expect(await bot.send("Go.")).toEqual(["Done."]);
  expect(resultsIn(model.requests[1])).toEqual(Array(20).fill(expect.stringContaining("Bad gateway.")));
});

test("an outcome outlives a failed write of it", async () => {
  const order = tool("order", () => {
    vi.spyOn(bot.host.cloud.table, "put").mockRejectedValueOnce(new Error("throttled"));
    return "placed";
  });
  const { bot, model } = setUp([{ call: "order" }, "Done."], { tools: [order] });
  await bot.send("Go.");
  expect(resultsIn(model.requests[1])).toEqual(["placed"]);
});

test("null stands for an optional argument that is left out", async () => {
  const input = z.object({ day: z.string(), seats: z.number().default(2) });
  expect(
    await resultOf(
      tool("t", (given) => given, { input }),
      { day: "Mon", seats: null },
    ),
  ).toBe('{"day":"Mon","seats":2}');
});

test("a schema whose check never ends fails its call, and not the step", async () => {
  const input = z.object({}).refine(() => new Promise(() => {}));
  const { bot, model } = setUp([{ call: "t" }, "Done."], { tools: [tool("t", () => "", { input })] });
  await bot.post("Go.");
  await bot.clock.advance(5001);
  expect(resultsIn(model.requests[1])[0]).toMatch(/their check failed \(it took over 5 s\)/);
});

test.each([
  ["nothing", undefined],
  ["progress", toolReturn("busy", { category: "progress" })],
])("a generator that only ever yields %s times out", async (_case, value) => {
  function* run() {
    for (;;) yield value;
  }
  expect(await resultOf(tool("t", run, { timeoutSeconds: 0.02 }))).toMatch(/timed out/);
});

test("a cursor that does not advance is resumed once", async () => {
  const run = vi.fn(async function* (_, { signal }) {
    yield toolReturn("again", { cursor: "same" });
    await new Promise((resolve) => signal.addEventListener("abort", resolve));
  });
  expect(await resultOf(tool("t", (...args) => run(...args), { idempotent: true, timeoutSeconds: 0.02 }))).toMatch(
    /timed out/,
  );
  expect(run).toHaveBeenCalledTimes(2);
});

test.each([
  [{ type: "str" }, /"str" is not a type/],
  [{ $ref: "#/$defs/absent" }, /leads nowhere/],
  [{ type: "string", pattern: "(" }, /regular expression/],
  [{ type: "string", required: true }, /take lists/],
])("the JSON Schema %j is refused at start", (day, problem) => {
  const define = (field) =>
    tool("t", () => "", { input: { type: "object", properties: { type: field }, $defs: { day: {} } } });
  expect(() => define(day)).toThrow(problem);
  expect(define({ $ref: "#/$defs/day" }).name).toBe("t");
});
