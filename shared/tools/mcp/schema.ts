import { unescape as percentDecoded } from "node:querystring";
import { isRecord } from "../../base/options.ts";

type Schema = Record<string, unknown>;

interface Walk {
  root: unknown;
  /** The schemas that enclose this one. */
  path: unknown[];
  budget: { nodes: number };
}

/** Past this no more references are followed, since each may double the size. */
const NODES_MAX = 1000;
const DEPTH_MAX = 32;

const TYPES = ["object", "array", "string", "number", "integer", "boolean", "null"];
const ALIASES = new Map(
  Object.entries({ dict: "object", list: "array", str: "string", float: "number", int: "integer", bool: "boolean" }),
);

const isString = (value: unknown): value is string => typeof value === "string";
const isCount = (value: unknown): boolean => Number.isInteger(value) && Number(value) >= 0;
const isFilled = (value: unknown): value is unknown[] => Array.isArray(value) && value.length > 0;

/** The keywords that hold no schema, each kept if its value passes. */
const PLAIN: Record<string, (value: unknown) => boolean> = {
  title: isString,
  description: isString,
  default: () => true,
  examples: isFilled,
  const: () => true,
  enum: isFilled,
  format: isString,
  pattern: isPattern,
  minLength: isCount,
  maxLength: isCount,
  minimum: Number.isFinite,
  maximum: Number.isFinite,
  exclusiveMinimum: Number.isFinite,
  exclusiveMaximum: Number.isFinite,
  multipleOf: (value) => Number.isFinite(value) && Number(value) > 0,
  minItems: isCount,
  maxItems: isCount,
  uniqueItems: (value) => value === true,
};

/**
 * A schema of any draft as plain 2020-12, with no references. What cannot be carried over is dropped, which lets more
 * through: the server still checks the arguments itself.
 */
export function repairSchema(root: unknown): Schema {
  if (!isRecord(root ?? {})) throw new Error("its input schema is not an object");
  const schema = repair(root, { root, path: [], budget: { nodes: NODES_MAX } });
  if (![schema.type ?? "object"].flat().includes("object")) throw new Error("its arguments are not an object");
  const { properties, required } = flatten(schema);
  const isCombined = "allOf" in schema || "anyOf" in schema;
  return defined({
    type: "object",
    description: schema.description,
    properties: { ...Object.fromEntries(required.map((name) => [name, {}])), ...properties },
    required: required.length > 0 ? required : undefined,
    additionalProperties: isCombined ? undefined : schema.additionalProperties,
  });
}

/** Providers refuse `allOf` and `anyOf` at the top, so the branches become one object. */
function flatten(schema: Schema): { properties: Schema; required: string[] } {
  const [all = [], any = []] = [schema.allOf, schema.anyOf].map((list) => ((list ?? []) as Schema[]).map(flatten));
  const own = { properties: (schema.properties ?? {}) as Schema, required: (schema.required ?? []) as string[] };
  const forms = [own, ...all, ...any].flatMap((part) => Object.entries(part.properties));
  const formOf = (name: string): unknown => {
    const texts = new Set(forms.filter(([key]) => key === name).map(([, form]) => JSON.stringify(form)));
    const anyOf = [...texts].map((text) => JSON.parse(text));
    return anyOf.length === 1 ? anyOf[0] : { anyOf };
  };
  const inEvery = any[0]?.required.filter((name) => any.every(({ required }) => required.includes(name))) ?? [];
  return {
    properties: Object.fromEntries(forms.map(([name]) => [name, formOf(name)])),
    required: [...new Set([...[own, ...all].flatMap(({ required }) => required), ...inEvery])],
  };
}

function repair(given: unknown, outer: Walk): Schema {
  if (isString(given)) return defined({ type: typeOf({ type: given }) });
  if (!isRecord(given) || outer.path.length > DEPTH_MAX) return {};
  outer.budget.nodes -= 1;
  const walk = { ...outer, path: [...outer.path, given] };
  if (isString(given.$ref)) return inline(given, walk);
  const each = (list: unknown): Schema[] | undefined =>
    isFilled(list) ? list.map((item) => repair(item, walk)) : undefined;
  const type = typeOf(given);
  const plain = Object.entries(withNumericBounds(given)).filter(
    ([key, value]) => Object.hasOwn(PLAIN, key) && PLAIN[key]?.(value),
  );
  const isTuple = Array.isArray(given.items);
  return defined({
    type,
    ...Object.fromEntries(plain),
    ...(given.nullable === true && isFilled(given.enum) && { enum: [...new Set([...given.enum, null])] }),
    ...objectKeywords(given, walk),
    ...([type].flat().includes("array") && {
      prefixItems: each(isTuple ? given.items : given.prefixItems),
      // Providers refuse an array with no `items`.
      items: repair(isTuple ? given.additionalItems : given.items, walk),
    }),
    allOf: each(given.allOf),
    // Once its branches are looser, a value may fit two, and `oneOf` would refuse it.
    anyOf: each(given.anyOf ?? given.oneOf),
  });
}

/** A reference that leads nowhere, to another document or back into itself is left open. */
function inline({ $ref, ...siblings }: Schema, walk: Walk): Schema {
  const target = resolve(String($ref), walk.root);
  if (!isRecord(target)) return repair(siblings, walk);
  if (walk.path.includes(target) || walk.budget.nodes <= 0) return repair({ type: target.type, ...siblings }, walk);
  const merged = { ...target, ...siblings };
  if (isRecord(target.properties) && isRecord(siblings.properties)) {
    merged.properties = { ...target.properties, ...siblings.properties };
  }
  return repair(merged, { ...walk, path: [...walk.path, target] });
}

function resolve(ref: string, root: unknown): unknown {
  if (!/^#(\/|$)/.test(ref)) return undefined;
  const keys = ref.split("/").slice(1);
  return keys.reduce((part, escaped) => {
    const key = percentDecoded(escaped).replaceAll("~1", "/").replaceAll("~0", "~");
    return typeof part === "object" && part !== null && Object.hasOwn(part, key) ? Reflect.get(part, key) : undefined;
  }, root);
}

function typeOf(given: Schema): string | string[] | undefined {
  const implied = "properties" in given ? "object" : ("items" in given || "prefixItems" in given) && "array";
  const isChoice = isFilled(given.enum) && given.enum.every(isString);
  const names = [given.type ?? (implied || (isChoice ? "string" : []))]
    .flat()
    .map((type) => (isString(type) ? type.toLowerCase() : JSON.stringify(type)));
  const types = names.map((name) => ALIASES.get(name) ?? name);
  if (types.length === 0 || !types.every((type) => TYPES.includes(type))) return undefined;
  const all = [...new Set(given.nullable === true ? [...types, "null"] : types)];
  return all.length === 1 ? all[0] : all;
}

function objectKeywords(given: Schema, walk: Walk): Schema {
  const fields = Object.entries(isRecord(given.properties) ? given.properties : {});
  // Draft 3 marks the property itself.
  const marked = fields.filter(([, field]) => isRecord(field) && field.required === true).map(([name]) => name);
  const required = [...new Set([...[given.required].flat().filter(isString), ...marked])];
  // With the patterns dropped, the keys that they match would count as additional.
  const others = "patternProperties" in given ? undefined : given.additionalProperties;
  return {
    properties:
      "properties" in given
        ? Object.fromEntries(fields.map(([name, field]) => [name, repair(field, walk)]))
        : undefined,
    required: required.length > 0 ? required : undefined,
    additionalProperties: isRecord(others) ? repair(others, walk) : typeof others === "boolean" ? others : undefined,
  };
}

/** In draft 4, `exclusiveMinimum` is a flag on `minimum`. */
function withNumericBounds(given: Schema): Schema {
  return {
    ...given,
    ...(given.exclusiveMinimum === true && { exclusiveMinimum: given.minimum, minimum: undefined }),
    ...(given.exclusiveMaximum === true && { exclusiveMaximum: given.maximum, maximum: undefined }),
  };
}

function isPattern(value: unknown): boolean {
  try {
    return isString(value) && Boolean(new RegExp(value, "u"));
  } catch {
    return false;
  }
}

function defined(schema: Schema): Schema {
  return Object.fromEntries(Object.entries(schema).filter(([, value]) => value !== undefined));
}
