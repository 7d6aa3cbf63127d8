import { randomUUID } from "node:crypto";
import { revealAll } from "../agent/secret.ts";
import { WakeloopError } from "../errors.ts";
import type { Tool, ToolContext } from "./define-tool.ts";
import { asToolReturn, type ToolReturn } from "./tool-return.ts";

/**
 * Runs a tool alone, with no agent or storage: every value that it yields, and then the one that it returns.
 * Secrets come from the environment. Invalid input, or a throw in the tool, is thrown from the loop.
 */
export async function* runTool<Input>(tool: Tool<Input>, input?: Input): AsyncGenerator<ToolReturn, void> {
  const checked = await tool.parameters.check(input ?? {});
  if ("problem" in checked) throw new WakeloopError("E_TOOL_INPUT", `${tool.name} was given ${checked.problem}`);
  const secrets = await revealAll({ get: async (_kind, name) => process.env[name] || undefined }, "tool", tool.secrets);
  const signal = AbortSignal.timeout(Math.ceil(tool.timeoutSeconds * 1000));
  for await (const { part } of valuesOf(tool, checked.value, { signal, idempotencyKey: randomUUID(), secrets })) {
    yield part;
  }
}

/** Functions and generators, sync and async, as one kind of loop. `undefined` is no value. */
export async function* valuesOf(
  tool: Tool,
  input: unknown,
  ctx: ToolContext<string>,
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
