import { randomUUID } from "node:crypto";
import { defineAgent } from "../agent/define-agent.ts";
import { revealAll } from "../agent/secret.ts";
import { WakeloopError } from "../errors.ts";
import { MemoryBlobs, MemoryTable } from "../storage/memory.ts";
import { systemClock } from "../time/clock.ts";
import type { ToolContext } from "./context.ts";
import { asTool, type DefinedTool, type Tool } from "./define-tool.ts";
import { toolRuntime } from "./runtime.ts";
import { asToolReturn, type ToolReturn } from "./tool-return.ts";

/**
 * Runs a tool alone: every value that it yields, and then the one that it returns. Its state, store and cache
 * start empty and are not kept, its secrets come from the environment, and no approval is asked for.
 * Invalid input, or a throw in the tool, is thrown from the loop.
 */
export async function* runTool<Input>(
  defined: DefinedTool<Input>,
  input?: NoInfer<Input>,
): AsyncGenerator<ToolReturn, void> {
  const tool = asTool(defined);
  const checked = await tool.parameters.check(input ?? {});
  if ("problem" in checked) throw new WakeloopError("E_TOOL_INPUT", `${tool.name} was given ${checked.problem}`);
  const { ctx } = toolRuntime(tool, {
    agent: defineAgent({ name: "alone" }),
    storage: { table: new MemoryTable(), blobs: new MemoryBlobs(), clock: systemClock, randomId: randomUUID },
    ref: { agent: "alone", session: "http:alone", epoch: 1 },
    id: randomUUID(),
    surroundings: { origin: { sender: { id: "http:" }, replyTo: null, hops: 0 }, windowTokens: 0, state: [] },
    secrets: await revealAll({ get: async (_kind, name) => process.env[name] || undefined }, "tool", tool.secrets),
    signal: AbortSignal.timeout(Math.ceil(tool.timeoutSeconds * 1000)),
  });
  for await (const { part } of valuesOf(tool, checked.value, ctx)) yield part;
}

/** Functions and generators, sync and async, as one kind of loop. `undefined` is no value. */
export async function* valuesOf(
  tool: Tool,
  input: unknown,
  ctx: ToolContext<Record<string, unknown>, string>,
): AsyncGenerator<{ part: ToolReturn; returned: boolean }, void> {
  const value = await tool.run(input, ctx);
  const iterator = iteratorOf(value) ?? { next: () => ({ done: true, value }) };
  let finished = false;
  try {
    while (!finished) {
      const next = await iterator.next();
      finished = next.done === true;
      const part = await next.value;
      if (part !== undefined) yield { part: asToolReturn(part), returned: finished };
    }
  } finally {
    if (!finished) await iterator.return?.();
  }
}

/** Arrays and strings can be iterated too, but a tool that returns one means it as a single value. */
function iteratorOf(value: unknown): Iterator<unknown> | AsyncIterator<unknown> | undefined {
  if (typeof value !== "object" || value === null) return undefined;
  if (Symbol.asyncIterator in value) return (value as AsyncIterable<unknown>)[Symbol.asyncIterator]();
  return Symbol.iterator in value && "next" in value ? (value as IterableIterator<unknown>) : undefined;
}
