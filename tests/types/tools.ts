// Checked by tsc, against the built package, and never run.
import { expectTypeOf } from "vitest";
import { defineAgent, defineTool, runTool, secret, type Tool } from "wakeloop";
import * as z from "zod";

const typed = defineTool({
  name: "typed",
  description: "",
  input: z.object({ day: z.string(), seats: z.number().default(2) }),
  state: z.object({ ticket: z.string() }),
  secrets: { token: secret("TOKEN") },
  approval: (input) => expectTypeOf(input.seats).toEqualTypeOf<number>(),
  promptPosition: ["system"],
  formatPrompt({ state }) {
    // @ts-expect-error A section cannot change the state.
    state.set("ticket", "");
    return state.get("ticket");
  },
  on: { closed: (_payload, { state }) => state.delete("ticket") },
  prepare: (ctx) => expectTypeOf(ctx.state.get("ticket")).toEqualTypeOf<string | undefined>(),
  run(input, ctx) {
    expectTypeOf(input).toEqualTypeOf<{ day: string; seats: number }>();
    expectTypeOf(ctx.secrets).toEqualTypeOf<{ readonly token: string }>();
    expectTypeOf(ctx).not.toHaveProperty("intermediate");
    expectTypeOf(ctx).not.toHaveProperty("neural");
    expectTypeOf(ctx).not.toHaveProperty("toolCallId");
    // @ts-expect-error The value must match the schema.
    ctx.state.set("ticket", 1);
    // @ts-expect-error So must the key.
    ctx.state.get("other");
  },
});

const merged = defineTool({
  name: "merged",
  description: "",
  mergeContext: true,
  async *run(input, ctx) {
    expectTypeOf(input).toEqualTypeOf<Record<string, unknown>>();
    expectTypeOf(ctx.toolCallId).toEqualTypeOf<string>();
    expectTypeOf(ctx.intermediate.person.owner).toEqualTypeOf<boolean>();
    expectTypeOf(ctx.neural.send).parameters.toEqualTypeOf<[string, string]>();
    yield ctx.state.get("anything");
  },
});

defineTool({
  name: "plain",
  description: "",
  input: { type: "object", properties: { day: { type: "string" } } },
  mergeContext: false,
  // @ts-expect-error There are four positions.
  promptPosition: ["top"],
  run: (_input, ctx) => expectTypeOf(ctx).not.toHaveProperty("neural"),
});

runTool(typed, { day: "Monday" });
// @ts-expect-error The input must match the schema.
runTool(typed, { day: 1 });

const tools: Tool[] = [typed, merged];
defineAgent({ name: "typed", tools });
