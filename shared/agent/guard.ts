import { segmentsOf } from "../base/field-paths.ts";
import { badOption, isRecord } from "../base/options.ts";
import type { JsonSchema } from "./schema.ts";

/** A path that leads nowhere would guard nothing, and so let every call run unasked. */
export function checkGuard(owner: string, guard: readonly string[], approval: unknown, schema: JsonSchema): void {
  if (approval !== "after-untrusted" && approval !== "always")
    throw badOption(owner, '"guard" says when "after-untrusted" asks. Add approval: "after-untrusted", or remove it.');
  for (const path of guard) {
    let parts = [schema];
    for (const segment of segmentsOf(path)) {
      const fields = parts.flatMap((part) => fieldsOf(schema, part));
      parts = fields.flatMap(([name, part]) => (name === segment ? [part] : []));
      if (parts.length > 0) continue;
      const names = [...new Set(fields.map(([name]) => name))].join(", ");
      throw badOption(
        owner,
        `"guard" names "${path}", and the input has no "${segment}" there. It has ${names || "no fields"}.`,
      );
    }
  }
}

/** The schemas that a path leads to. */
export function schemasAt(schema: JsonSchema, path: string): JsonSchema[] {
  return segmentsOf(path).reduce(
    (parts, segment) =>
      parts.flatMap((part) => fieldsOf(schema, part).flatMap(([name, own]) => (name === segment ? [own] : []))),
    [schema],
  );
}

/** Through lists, unions and references. */
function fieldsOf(root: JsonSchema, part: unknown, seen = new Set<unknown>()): [string, JsonSchema][] {
  if (!isRecord(part) || seen.has(part)) return [];
  seen.add(part);
  const target =
    typeof part.$ref === "string" &&
    part.$ref
      .split("/")
      .slice(1)
      .reduce<unknown>((at, key) => (isRecord(at) ? at[key] : undefined), root);
  const inner = [target, part.items, part.prefixItems, part.anyOf, part.oneOf, part.allOf].flat();
  const own = Object.entries(isRecord(part.properties) ? part.properties : {});
  return [
    ...own.map(([name, field]): [string, JsonSchema] => [name, isRecord(field) ? field : {}]),
    ...inner.flatMap((each) => fieldsOf(root, each, seen)),
  ];
}
