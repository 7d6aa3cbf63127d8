import { isUtf8 } from "node:buffer";
import { StringDecoder } from "node:string_decoder";
import type { Tool } from "../../agent/define-tool.ts";
import type { ToolContext } from "../../agent/tool-context.ts";
import { asToolReturn, type ToolReturn, toolReturn } from "../../agent/tool-return.ts";
import { parksOf } from "../../base/hidden.ts";
import { isSource, type Source } from "../../base/text/bytes.ts";
import { binariesIn } from "../../base/text/render.ts";
import { bytesOf } from "./binaries.ts";
import { read, renderDecoded } from "./sources.ts";

/** `part` is undefined for a bare `yield` or `return`. */
export type Yielded = AsyncGenerator<{ part: ToolReturn | undefined; returned: boolean }, void>;

type Given = AsyncGenerator<{ given: unknown; returned: boolean }, void>;

/** A value is held in memory whole. */
const NESTED_CHARS_MAX = 32 * 1024 * 1024;
const JOINED_BYTES_MAX = 1024 * 1024;

/** Functions, generators and streams, sync and async, as one kind of loop. */
export async function* valuesOf(
  tool: Tool,
  input: unknown,
  ctx: ToolContext<Record<string, unknown>, string>,
): Yielded {
  for await (const { given, returned } of rejoined(givenBy(await tool.run(input, ctx)))) {
    yield* partsOf(given, returned, ctx.signal);
  }
}

async function* givenBy(value: unknown): Given {
  const iterator = iteratorOf(value) ?? { next: () => ({ done: true, value }) };
  let finished = false;
  try {
    while (!finished) {
      const next = await iterator.next();
      finished = next.done === true;
      yield { given: await next.value, returned: finished };
    }
  } finally {
    if (!finished) await iterator.return?.();
  }
}

/** Arrays and strings can be iterated too, but a tool that returns one means it as a single value. */
function iteratorOf(value: unknown): Iterator<unknown> | AsyncIterator<unknown> | undefined {
  if (typeof value !== "object" || value === null || isSource(value)) return undefined;
  if (Symbol.asyncIterator in value) return (value as AsyncIterable<unknown>)[Symbol.asyncIterator]();
  return Symbol.iterator in value && "next" in value ? (value as IterableIterator<unknown>) : undefined;
}

/** A generator that hands on a stream's chunks may break them inside a character. Such chunks become one value. */
async function* rejoined(values: Given): Given {
  let held: Uint8Array | undefined;
  try {
    for await (const value of values) {
      const [earlier, { given, returned }] = [held, value];
      held = undefined;
      const goesOn = earlier && given instanceof Uint8Array && ((given[0] ?? 0) & 0xc0) === 0x80;
      if (earlier && !goesOn) yield { given: earlier, returned: false };
      const whole = goesOn ? Buffer.concat([earlier, given]) : given;
      if (!returned && whole instanceof Uint8Array && endsInsideCharacter(whole)) held = Buffer.from(whole);
      else yield { given: whole, returned };
    }
  } catch (error) {
    if (held) yield { given: held, returned: false };
    throw error;
  }
}

function endsInsideCharacter(bytes: Uint8Array): boolean {
  // A long run of them is given up at the cost of one character, or it would be copied again for each chunk.
  if (bytes.length >= JOINED_BYTES_MAX || isUtf8(bytes)) return false;
  const finished = Buffer.from(new StringDecoder().write(bytes));
  return finished.equals(bytes.subarray(0, finished.length));
}

async function* partsOf(given: unknown, returned: boolean, signal: AbortSignal): Yielded {
  if (given === undefined) return yield { part: undefined, returned };
  const part = asToolReturn(given);
  const { origin: promised, ...options } = part;
  const origin = await promised;
  if (parksOf(origin) && !returned)
    throw new Error("The tool yielded waitFor(). It must return that, as its last act.");
  if (part.category === "image" || part.category === "file")
    return yield { part: toolReturn(await bytesOf(origin, part.category), options), returned };
  if (!isSource(origin)) {
    const whole = await withSourcesRead(origin, signal);
    return yield { part: whole === promised ? part : toolReturn(whole, options), returned };
  }
  const { cursor, ...each } = options;
  if (returned && each.category === "progress") each.category = "result";
  let isFirst = true;
  for await (const { value, isLast } of read(origin, signal)) {
    const own = asToolReturn(value) === value ? value : toolReturn(value, isLast ? { ...each, cursor } : each);
    const isWhole = isFirst && isLast === true;
    yield* partsOf(own, returned && isWhole, signal);
    if (isWhole) return;
    isFirst = false;
  }
  yield { part: undefined, returned };
}

/** A value that has a Response, a Blob or a stream somewhere in it becomes its JSON, with their text in their places. */
async function withSourcesRead(value: unknown, signal: AbortSignal): Promise<unknown> {
  const texts = new Map<Source, string>();
  let chars = 0;
  for (const source of binariesIn(value).filter(isSource)) {
    let text = "";
    for await (const each of read(source, signal)) {
      const more = typeof each.value === "string" ? each.value : `${await renderDecoded(each.value)}\n`;
      [text, chars] = [text + more, chars + more.length];
      if (chars > NESTED_CHARS_MAX) {
        throw new Error("The tool gave an object that holds over 32 MB of streams. It must yield them on their own.");
      }
    }
    texts.set(source, text);
  }
  return texts.size === 0 ? value : renderDecoded(value, texts);
}
