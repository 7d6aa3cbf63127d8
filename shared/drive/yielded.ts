import type { ToolContext } from "./context.ts";
import type { Tool } from "./define-tool.ts";
import { asToolReturn, type ToolReturn, toolReturn } from "./tool-return.ts";

/** `part` is undefined for a bare `yield` or `return`. */
export type Yielded = AsyncGenerator<{ part: ToolReturn | undefined; returned: boolean }, void>;

const LINE_CHARS_MAX = 256 * 1024;

/** Functions, generators and streams, sync and async, as one kind of loop. */
export async function* valuesOf(
  tool: Tool,
  input: unknown,
  ctx: ToolContext<Record<string, unknown>, string>,
): Yielded {
  const value = await tool.run(input, ctx);
  const iterator = iteratorOf(value) ?? { next: () => ({ done: true, value }) };
  let finished = false;
  try {
    while (!finished) {
      const next = await iterator.next();
      finished = next.done === true;
      const given = await next.value;
      yield { part: given === undefined ? undefined : await settled(asToolReturn(given)), returned: finished };
    }
  } finally {
    if (!finished) await iterator.return?.();
  }
}

async function settled(part: ToolReturn): Promise<ToolReturn> {
  const { origin, ...options } = part;
  return origin instanceof Promise ? toolReturn(await origin, options) : part;
}

/** Arrays and strings can be iterated too, but a tool that returns one means it as a single value. */
function iteratorOf(value: unknown): Iterator<unknown> | AsyncIterator<unknown> | undefined {
  if (typeof value !== "object" || value === null) return undefined;
  if (Object.prototype.toString.call(value) === "[object Response]") return textOf((value as Response).body ?? []);
  if (!(Symbol.asyncIterator in value))
    return Symbol.iterator in value && "next" in value ? (value as IterableIterator<unknown>) : undefined;
  const iterable = value as AsyncIterable<unknown>;
  return "pipe" in value || "getReader" in value ? textOf(iterable) : iterable[Symbol.asyncIterator]();
}

/** A stream's bytes break anywhere, inside a character too. They become text that breaks at line ends. */
async function* textOf(stream: AsyncIterable<unknown> | Iterable<unknown>): AsyncGenerator<unknown, void> {
  const decoder = new TextDecoder();
  let rest = "";
  for await (const chunk of stream) {
    if (!(chunk instanceof Uint8Array)) {
      yield chunk;
      continue;
    }
    rest += decoder.decode(chunk, { stream: true });
    const end = rest.lastIndexOf("\n") + 1 || (rest.length > LINE_CHARS_MAX ? rest.length : 0);
    yield rest.slice(0, end) || undefined;
    rest = rest.slice(end);
  }
  yield rest + decoder.decode() || undefined;
}
