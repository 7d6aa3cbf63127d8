import { messageOf, WakeloopError } from "./errors.ts";
import { count } from "./text/cut.ts";
import { isTooDeep, NESTING_MAX } from "./text/nesting.ts";

export const VALUE_BYTES_MAX = 256 * 1024;
/** Half of what DynamoDB allows a sort key. */
const KEY_BYTES_MAX = 512;

/** For a key that a tool stores. `what` names the place, as in "ctx.store". */
export function checkKey(what: string, key: string): string {
  if (typeof key === "string" && key.isWellFormed() && Buffer.byteLength(key) <= KEY_BYTES_MAX) return key;
  throw new WakeloopError(
    "E_VALUE",
    `${what} takes a string of up to ${KEY_BYTES_MAX} bytes as a key. Hash a longer one.`,
  );
}

/** For a value that a tool stores. */
export function toJson(what: string, key: string, value: unknown, bytesMax = VALUE_BYTES_MAX): string {
  const refuse = (problem: string): WakeloopError =>
    new WakeloopError("E_VALUE", `${what} cannot keep "${key}": ${problem}`);
  const tooDeep = `it is nested more than ${NESTING_MAX} levels deep. Flatten it.`;
  let json: string | undefined;
  try {
    json = JSON.stringify(value, refuseLoss);
  } catch (error) {
    if (error instanceof RangeError && error.message.includes("call stack")) throw refuse(tooDeep);
    throw refuse(`${messageOf(error).split("\n")[0]}. Use plain JSON values.`);
  }
  if (json === undefined) throw refuse("it has no JSON form. Use plain JSON values.");
  if (Buffer.byteLength(json) > bytesMax) throw refuse(`it is over ${count(bytesMax, "byte")}. Split it.`);
  if (isTooDeep(json)) throw refuse(tooDeep);
  return json;
}

/** JSON would turn these into `{}` or null without a word. */
function refuseLoss(_key: string, value: unknown): unknown {
  if (value instanceof Map || value instanceof Set || value instanceof Promise)
    throw new Error(`it holds a ${value.constructor.name}`);
  if (typeof value === "number" && !Number.isFinite(value)) throw new Error(`it holds ${value}`);
  return value;
}

/** Undefined for text that is not JSON. */
export function parseOrUndefined(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
