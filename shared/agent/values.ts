import * as z from "zod/mini";
import { WakeloopError } from "../base/errors.ts";
import { checkKey, toJson, VALUE_BYTES_MAX } from "../base/json.ts";
import { isRecord } from "../base/options.ts";
import { count } from "../base/text/cut.ts";
import { sum } from "../base/text/tokens.ts";
import { describeIssue, isStandardSchema, type StandardSchema } from "./schema.ts";
import type { Values } from "./tool-context.ts";

/** Values that keep a list of their changes. `what` names them in errors, as in "ctx.state". */
export function trackedValues(
  what: string,
  pairs: readonly Pair[],
  schema?: StandardSchema,
  earlierChanges: readonly Pair[] = [],
): { values: Values; changes(): Pair[] } {
  const current = new Map(withChanges(pairs, earlierChanges).map(({ key, value }) => [key, value]));
  const changed = new Map(earlierChanges.map((pair) => [pair.key, pair]));
  const bytesOf = (key: string): number => (current.has(key) ? pairBytes(key, current.get(key)) : 0);
  // Kept up to date, or each `set` would cost as much as all the values together.
  let bytes = 1 + sum([...current.keys()], bytesOf);

  const values: Values = {
    get: (key) => (current.has(key) ? structuredClone(current.get(key)) : defaultOf(schema, key)),
    set(key, given) {
      if (given === undefined) return values.delete(key);
      const value: unknown = JSON.parse(toJson(what, checkKey(what, key), given));
      const nextBytes = bytes - bytesOf(key) + pairBytes(key, value);
      if (nextBytes > VALUE_BYTES_MAX) {
        const limit = count(VALUE_BYTES_MAX, "byte");
        throw new WakeloopError(
          "E_VALUE",
          `${what} would hold more than ${limit}. Keep large values in ctx.store or ctx.cache.`,
        );
      }
      if (schema !== undefined) checkSchema(what, schema, new Map(current).set(key, value), key);
      bytes = nextBytes;
      current.set(key, value);
      changed.set(key, { key, value });
    },
    delete(key) {
      bytes -= bytesOf(checkKey(what, key));
      current.delete(key);
      changed.set(key, { key });
    },
  };
  return { values, changes: () => [...changed.values()] };
}

/** With the comma that follows it in a list. */
function pairBytes(key: string, value: unknown): number {
  return Buffer.byteLength(JSON.stringify([key, value])) + 1;
}

/** State fills up key by key, so only what the schema says of this key counts. */
function checkSchema(what: string, schema: StandardSchema, all: Map<string, unknown>, key: string): void {
  const checked = schema["~standard"].validate(Object.fromEntries(all));
  if (checked instanceof Promise) {
    checked.catch(() => {});
    throw new WakeloopError("E_VALUE", `${what} cannot use a schema with an async check. Remove that check.`);
  }
  const issue = checked.issues?.find(
    ({ path: [first] = [] }) => (typeof first === "object" ? first.key : first) === key,
  );
  if (issue !== undefined)
    throw new WakeloopError("E_VALUE", `${what} was given ${describeIssue(issue)}. Match the "state" schema.`);
}

/** A zod object keeps each key's schema in `shape`, and one with a default turns nothing into a value. */
function defaultOf(schema: StandardSchema | undefined, key: string): unknown {
  const own = schema !== undefined && "shape" in schema && isRecord(schema.shape) ? schema.shape[key] : undefined;
  const checked = isStandardSchema(own) ? own["~standard"].validate(undefined) : undefined;
  return checked !== undefined && "value" in checked && !checked.issues ? checked.value : undefined;
}

/** A key and its JSON value. In a list of changes, one with no value is a deletion. */
export const Pair = z.object({ key: z.string(), value: z.optional(z.unknown()) });

export type Pair = z.infer<typeof Pair>;

export function withChanges(pairs: readonly Pair[], changes: readonly Pair[]): Pair[] {
  const merged = new Map([...pairs, ...changes].map((pair) => [pair.key, pair]));
  return [...merged.values()].filter(({ value }) => value !== undefined);
}
