import { dereference, type Schema } from "@cfworker/json-schema";
import { isRecord } from "../base/options.ts";
import { isTooDeep, NESTING_MAX } from "../base/text/nesting.ts";
import type { JsonSchema } from "./schema.ts";

/** A value as one schema reads it. Only its shape counts: lengths, ranges and patterns are left to the validator. */
interface Reading {
  value: unknown;
  fits: boolean;
}

type Part = Schema | boolean | undefined;
type Read = (part: Part, value: unknown) => Reading;

/** Arguments with each slip mended that has only one reading. It returns the very same value if there is none. */
export function mendSlips(json: JsonSchema, input: unknown): unknown {
  const root = structuredClone(json) as Schema;
  const targets = dereference(root);
  // Without it, a union that refers to itself would take exponential time.
  const known = new Map<Schema, Map<unknown, Reading>>();

  function read(part: Part, given: unknown, depth: number): Reading {
    const unfit = { value: given, fits: false };
    if (typeof part !== "object") return { value: given, fits: part !== false };
    if (depth > NESTING_MAX) return unfit;
    const readings = known.get(part) ?? new Map<unknown, Reading>();
    const earlier = readings.get(given);
    if (earlier !== undefined) return earlier;
    // A reference that leads back here finds this.
    known.set(part, readings.set(given, unfit));

    const here: Read = (other, value) => read(other, value, depth);
    let reading = readOwn(part, given, (inner, value) => read(inner, value, depth + 1));
    const then = ({ value, fits }: Reading): Reading => ({ value, fits: fits && reading.fits });
    for (const other of [targets[part.__absolute_ref__ ?? ""], ...(part.allOf ?? [])])
      reading = then(here(other, reading.value));
    for (const union of [part.anyOf, part.oneOf]) if (union) reading = then(readUnion(union, reading.value, here));
    readings.set(given, reading);
    return reading;
  }
  return read(root, input, 0).value;
}

function readUnion(branches: readonly Part[], given: unknown, read: Read): Reading {
  const values = branches.map((branch) => read(branch, given)).flatMap(({ value, fits }) => (fits ? [value] : []));
  if (values.includes(given)) return { value: given, fits: true };
  const isClear = values.length === 1 || new Set(values.map((value) => JSON.stringify(value))).size === 1;
  // With two readings it still fits, or a union further out would take some third reading for the only one.
  return { value: isClear ? values[0] : given, fits: values.length > 0 };
}

function readOwn(schema: Schema, given: unknown, read: Read): Reading {
  const value = typeof given === "string" && !takes(schema, given) ? unquoted(given) : given;
  if (value === undefined || !takes(schema, value)) return { value: given, fits: false };
  if (Array.isArray(value)) return readList(schema, value, read);
  return isRecord(value) ? readObject(schema, value, read) : { value, fits: true };
}

function takes(schema: Schema, value: unknown): boolean {
  const type = value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
  const types: string[] = [schema.type ?? type].flat();
  if (!types.includes(type) && !(types.includes("integer") && Number.isInteger(value))) return false;
  const choices: unknown[] | undefined = "const" in schema ? [schema.const] : schema.enum;
  const isNested = (each: unknown): boolean => typeof each === "object" && each !== null;
  return choices === undefined || (isNested(value) ? choices.some(isNested) : choices.includes(value));
}

function readList({ prefixItems, items, additionalItems }: Schema, list: unknown[], read: Read): Reading {
  const [first = [], rest] = Array.isArray(items) ? [items, additionalItems] : [prefixItems, items];
  const readings = list.map((item, index) => read(first[index] ?? rest, item));
  const isSame = readings.every(({ value }, index) => value === list[index]);
  return { value: isSame ? list : readings.map(({ value }) => value), fits: readings.every(({ fits }) => fits) };
}

function readObject(schema: Schema, object: Record<string, unknown>, read: Read): Reading {
  const { properties = {}, patternProperties = {}, additionalProperties, required = [] } = schema;
  const patterns = Object.entries(patternProperties).map(([source, part]) => ({ key: new RegExp(source, "u"), part }));
  const fields = Object.entries(object).flatMap(([key, given]) => {
    const isDeclared = Object.hasOwn(properties, key);
    const part = isDeclared
      ? properties[key]
      : (patterns.find((each) => each.key.test(key))?.part ?? additionalProperties);
    const reading = read(part, given);
    // Many models write null for a field that they mean to leave out. In a record it could also mean "delete".
    const isLeftOut = given === null && !reading.fits && !required.includes(key) && (isDeclared || part === false);
    return isLeftOut ? [] : { key, ...reading };
  });
  const isSame =
    fields.length === Object.keys(object).length && fields.every(({ key, value }) => value === object[key]);
  return {
    value: isSame ? object : Object.fromEntries(fields.map(({ key, value }) => [key, value])),
    fits: fields.every(({ fits }) => fits) && required.every((key) => Object.hasOwn(object, key)),
  };
}

/** The value that a string spells in JSON, if it spells exactly one. */
function unquoted(given: string): unknown {
  const text = given.trim();
  if (/^(?:true|false)$/i.test(text)) return text.toLowerCase() === "true";
  if (text === "null") return null;
  if (/^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:e[+-]?\d+)?$/i.test(text)) return isPlainNumber(text) ? Number(text) : undefined;
  if (!/^[[{"]/.test(text) || isTooDeep(text)) return undefined;
  try {
    const value: unknown = JSON.parse(text, (_key, each) => {
      if (typeof each === "number" && Math.abs(each) > Number.MAX_SAFE_INTEGER) throw new RangeError("It is rounded.");
      return each;
    });
    if (typeof value !== "string") return value;
    return /^\s*[[{]/.test(value) ? unquoted(value) : undefined;
  } catch {
    return undefined;
  }
}

/** Whether a number keeps every digit of this text, and every reader takes it to mean that. */
function isPlainNumber(text: string): boolean {
  // Much of the world writes two thousand five hundred as "2.500".
  if (text.length > 40 || /^-?[1-9]\d{0,2}\.\d\d0$/.test(text)) return false;
  const digitsOf = (number: string): string => number.replace(/e.*|\D/gi, "").replace(/^0+|0+$/g, "");
  return Math.abs(Number(text)) <= Number.MAX_SAFE_INTEGER && digitsOf(String(Number(text))) === digitsOf(text);
}
