import { isUtf8 } from "node:buffer";
import { inspect } from "node:util";
import { count } from "./cut.ts";

/** Any value as well-formed text for a model. It never throws. */
export function render(value: unknown): string {
  if (typeof value === "string") return value.toWellFormed();
  if (value === undefined) return "";
  try {
    if (value instanceof Uint8Array) {
      return isUtf8(value) ? Buffer.from(value).toString() : `[binary data, ${count(value.length, "byte")}]`;
    }
    if (value instanceof ArrayBuffer) return render(new Uint8Array(value));
    if (value instanceof Error) return withCauses(value).toWellFormed();
    if (typeof value !== "object") return String(value).toWellFormed();
    return JSON.stringify(value, toJson) ?? "";
  } catch {
    return renderGraph(value);
  }
}

/** "fetch failed" says nothing without its cause. */
function withCauses(error: Error, depth = 3): string {
  const own = String(error.message || error.name);
  const cause = error.cause instanceof Error && depth > 0 ? withCauses(error.cause, depth - 1) : "";
  return own.includes(cause) ? own : `${own} (${cause})`;
}

function toJson(_key: string, value: unknown): unknown {
  if (typeof value === "bigint") return value.toString();
  if (value instanceof Map || value instanceof Set) return [...value];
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
