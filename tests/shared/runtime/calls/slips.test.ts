import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import * as z from "zod";
import { asTool } from "../../../../shared/agent/define-tool.ts";
import { systemClock } from "../../../../shared/base/time/clock.ts";
import { checkCall } from "../../../../shared/runtime/calls/check-call.ts";
import { repairSchema } from "../../../../shared/tools/mcp/schema.ts";
import { resultsIn, setUp, tool } from "../../../support/agents.ts";

/** What the tool gets for its one field, or the problem. */
async function given(input, x) {
  const tools = [asTool(tool("t", () => "", { input }))];
  const checked = await checkCall(systemClock, tools, { tool: "t", arguments: JSON.stringify({ x }) });
  return checked.input ?? checked.problem;
}

const [number, text, flag] = [z.number(), z.string(), z.boolean()];
const guest = z.object({ age: number, note: text.optional(), vip: flag.nullish() });
const tree = z.object({
  n: number,
  get kids() {
    return z.array(tree).optional();
  },
});
const shape = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("id"), value: text }),
  z.object({ kind: z.literal("count"), value: number }),
]);

describe.each([
  ["zod", (x) => z.object({ x })],
  ["a JSON Schema", (x) => JSON.parse(JSON.stringify(z.toJSONSchema(z.object({ x }), { io: "input" })))],
  ["an MCP server's draft 7", (x) => repairSchema(z.toJSONSchema(z.object({ x }), { io: "input", target: "draft-7" }))],
])("with %s", (_kind, schemaOf) => {
  test.each([
    ["4", 4, number],
    [" -0.25 ", -0.25, number],
    ["19.90", 19.9, number],
    ["48.858", 48.858, number],
    ["1e3", 1000, number],
    ["4.0", 4, z.int()],
    ["true", true, flag],
    ["False", false, flag],
    ["2", 2, z.literal([1, 2])],
    ["4", 4, number.nullable()],
    ["null", null, number.nullable()],
    ["4", 4, z.union([z.literal("auto"), number])],
    ['["4", 5]', [4, 5], z.array(number)],
    ['["4"]', ["4"], z.array(text)],
    [JSON.stringify("[4]"), [4], z.array(number)],
    [["4", "4", "true"], ["4", 4, true], z.tuple([text, number], flag)],
    [{ a: "1" }, { a: 1 }, z.record(text, number)],
    ['{"age":"4"}', { age: 4 }, guest.nullable()],
    [[{ age: 4, note: null, vip: null }], [{ age: 4, vip: null }], z.array(guest)],
    [{ age: "4", note: "4" }, { age: 4, note: "4" }, guest],
    [{ a: "1", b: "2" }, { a: 1, b: 2 }, z.intersection(z.object({ a: number }), z.object({ b: number }))],
    [{ kind: "count", value: "4" }, { kind: "count", value: 4 }, shape],
    [[{ kind: "id", value: "4" }, "4"], [{ kind: "id", value: "4" }, 4], z.tuple([shape, number])],
    [["4", "4"], ["4", 4], z.tuple([z.union([number, text]), number])],
    [
      { a: { b: "4" } },
      { a: { b: 4 } },
      z.object({ a: z.object({ b: number }).meta({ id: "In" }) }).meta({ id: "Out" }),
    ],
  ])("%j is mended to %j", async (slip, x, field) => {
    expect(await given(schemaOf(field), slip)).toEqual({ x });
  });

  test.each([
    ...["four", "1,000", "1.000", "", " ", "007", "0x10", "4 seats", "Infinity", "1e999", "1e-999"].map((x) => [
      x,
      number,
    ]),
    ...["9007199254740993", "0.12345678901234567890123", "true", "[4]", null, true].map((x) => [x, number]),
    ...["yes", "1", 1, ""].map((x) => [x, flag]),
    ...["a", "a,b", "['a']", '["a"'].map((x) => [x, z.array(text)]),
    ["4.5", z.int()],
    ["11", number.max(10)],
    ["[9007199254740993]", z.array(number)],
    [1.1, text],
    ["4", z.union([z.email(), number])],
    [[1, null], z.array(number)],
    [{ a: null }, z.record(text, number)],
    [{ a: "1", b: "2" }, z.union([z.object({ a: number, b: text }), z.object({ a: text, b: number })])],
  ])("%j is refused (%#)", async (slip, field) => {
    expect(await given(schemaOf(field), slip)).toMatch(/^Invalid arguments for t: x/);
  });

  test("a field that takes anything keeps what it is given, beside one that is mended", async () => {
    const input = schemaOf(z.object({ any: z.unknown(), n: number }));
    const values = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.json({ maxDepth: 2 }));
    const property = fc.asyncProperty(values, async (any) => {
      expect(JSON.stringify(await given(input, { any, n: "4" }))).toBe(JSON.stringify({ x: { any, n: 4 } }));
    });
    await fc.assert(property, { seed: 1, numRuns: 40 });
  });
});

test("a JSON Schema that refers to itself is followed", async () => {
  const input = JSON.parse(JSON.stringify(z.toJSONSchema(z.object({ x: tree }))));
  expect(await given(input, { n: "1", kids: '[{"n":"2"}]' })).toEqual({ x: { n: 1, kids: [{ n: 2 }] } });
});

test("the model is told only of what could not be mended", async () => {
  expect(await given(z.object({ x: z.tuple([number, number]) }), ["4", "four"])).toMatch(/for t: x\.1: [^;]+$/);
});

test("a union that refers to itself is mended 50 levels down, and a string cannot hide a deeper nesting", async () => {
  const node = z.lazy(() =>
    z.discriminatedUnion(
      "op",
      ["and", "or"].map((op) => z.object({ op: z.literal(op), n: number, of: z.array(node) })),
    ),
  );
  const nested = (depth, n) => ({ op: "or", n, of: depth === 0 ? [] : [nested(depth - 1, n)] });
  expect(await given(z.object({ x: node }), nested(50, "1"))).toEqual({ x: nested(50, 1) });
  const deep = "[".repeat(50_000) + "]".repeat(50_000);
  expect(await given(z.object({ x: z.array(z.unknown()) }), deep)).toMatch(/expected array/);
});

function booking(move, names = ["book_table"]) {
  const run = vi.fn(() => "Booked.");
  const input = z.object({ seats: number, note: text.optional() });
  return {
    run,
    ...setUp([move, "Done."], { tools: names.map((name) => tool(name, run, { input, approval: "always" })) }),
  };
}

test.each([
  ["book_table", { seats: "4", note: null }],
  ["book_table", JSON.stringify('{"seats":"4"}')],
  ...["Book_Table", "bookTable", "book-table", " book_table\n", "functions.book_table", "functions.book_table:0"].map(
    (name) => [name, { seats: 4 }],
  ),
  ["functions.book_table<|channel|>commentary", { seats: 4 }],
])("for %j with %j, the approval shows what the tool then gets", async (call, input) => {
  const { bot, run } = booking({ call, input });
  expect(await bot.send("Go.")).toEqual([expect.stringContaining('\nbook_table\n```json\n{"seats":4}\n```')]);
  expect(await bot.send("/approve")).toEqual(["Done."]);
  expect(run.mock.calls.map(([got]) => got)).toEqual([{ seats: 4 }]);
});

test.each(["Book_Table", "book_tables", "other.book_table"])(
  "%s, which could be two tools or none, is refused",
  async (call) => {
    const { bot, model } = booking({ call, input: { seats: 4 } }, ["book_table", "bookTable"]);
    expect(await bot.send("Go.")).toEqual(["Done."]);
    expect(resultsIn(model.requests[1])).toEqual([expect.stringContaining("There is no tool named")]);
  },
);

test("a tool that is called by a mended name is still untrusted", async () => {
  const tools = [
    tool("read", () => "page", { untrusted: true }),
    tool("send", () => "", { approval: "after-untrusted" }),
  ];
  const { bot } = setUp([{ call: "functions.Read" }, { call: "send" }], { tools });
  expect(await bot.send("Go.")).toEqual([expect.stringContaining("May I run this?")]);
});
