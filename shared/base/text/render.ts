import { inspect } from "node:util";
import { bytesIn, isNumbers, isSource, showBytes, tagOf } from "./bytes.ts";

/** Any value as well-formed text for a model. It never throws. `texts` are those of the sources and bytes in it. */
export function render(value: unknown, texts?: ReadonlyMap<unknown, string | undefined>): string {
  if (typeof value === "string") return value.toWellFormed();
  if (value === undefined) return "";
  try {
    const text = textOfBytes(value, texts?.get(value));
    if (text !== undefined) return text;
    if (value instanceof Error) return withCauses(value).toWellFormed();
    if (typeof value !== "object") return String(value).toWellFormed();
    return stringify(value, (each) => textOfBytes(each, texts?.get(each)));
  } catch {
    return renderGraph(value);
  }
}

/** The bytes and sources that the value is, or that its JSON would hold. Those behind a cycle, as a socket's are, are not data. */
export function binariesIn(value: unknown): unknown[] {
  const isBinary = (each: unknown): boolean => isSource(each) || bytesIn(each) !== undefined;
  if (isBinary(value)) return [value];
  if (typeof value !== "object" || value instanceof Error) return [];
  const found = new Set<unknown>();
  try {
    stringify(value, (each) => (isBinary(each) && found.add(each) ? "" : undefined));
    return [...found];
  } catch {
    return [];
  }
}

function textOfBytes(value: unknown, text: string | undefined): string | undefined {
  const bytes = bytesIn(value);
  if (bytes !== undefined) return showBytes(bytes, Buffer.isBuffer(value) ? "Buffer" : tagOf(value), text);
  if (!isSource(value)) return undefined;
  return text ?? `[${Symbol.asyncIterator in value ? "stream" : tagOf(value)}, not read]`;
}

/** `replace` sees each value before its own `toJSON` does, which would make a list of numbers of a Buffer. */
function stringify(value: unknown, replace: (each: unknown) => string | undefined): string {
  function replacer(this: Record<string, unknown>, key: string, json: unknown): unknown {
    return typeof json === "object" ? (replace(this[key]) ?? replace(json) ?? toJson(json)) : toJson(json);
  }
  return JSON.stringify(value, replacer) ?? "";
}

/** "fetch failed" says nothing without its cause. */
function withCauses(error: Error, depth = 3): string {
  const own = String(error.message || error.name);
  const cause = error.cause instanceof Error && depth > 0 ? withCauses(error.cause, depth - 1) : "";
  return own.includes(cause) ? own : `${own} (${cause})`;
}

function toJson(value: unknown): unknown {
  if (typeof value === "bigint") return value.toString();
  if (value instanceof Map || value instanceof Set || isNumbers(value)) return [...value];
  if (typeof value === "object" && tagOf(value) === "FormData") return [...(value as FormData)];
  if (value instanceof Error) return { name: value.name, message: value.message };
  return value;
}

/** For what JSON cannot hold: cycles, and getters that throw. */
function renderGraph(value: unknown): string {
  try {
    const whole = { depth: 32, maxArrayLength: null, maxStringLength: null, customInspect: false };
    return inspect(value, whole).toWellFormed();
  } catch {
    return "[a value that cannot be shown as text]";
  }
}
