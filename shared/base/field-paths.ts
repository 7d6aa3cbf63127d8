import { isRecord } from "./options.ts";

// A path such as "payee.account" names a field. It passes through lists, and covers all that the field holds.

/** A value with nothing inside it, and the name of the field that it is in. */
export interface Leaf {
  field: string;
  value: string | number | boolean;
}

export function segmentsOf(path: string): string[] {
  return path.replaceAll("[]", "").split(".");
}

/** What JSON holds at a path. With no segments, that is all of it. A key that `isField` does not know is a value too. */
export function leavesAt(
  json: unknown,
  segments: readonly string[],
  isField: (key: string) => boolean,
  field = "",
): Leaf[] {
  if (Array.isArray(json)) return json.flatMap((item) => leavesAt(item, segments, isField, field));
  const [next, ...rest] = segments;
  if (!isRecord(json))
    return json === null || json === undefined || json === "" ? [] : [{ field, value: json as Leaf["value"] }];
  if (next !== undefined) return Object.hasOwn(json, next) ? leavesAt(json[next], rest, isField, next) : [];
  return Object.entries(json).flatMap(([key, value]) =>
    isField(key) ? leavesAt(value, [], isField, key) : [{ field, value: key }, ...leavesAt(value, [], isField, field)],
  );
}

/** One line for each value, which begins with its field's name, so that a short id can be told by that. */
export function linesOf(json: unknown, field = ""): string[] {
  if (Array.isArray(json)) return json.flatMap((item) => linesOf(item, field));
  if (isRecord(json)) return Object.entries(json).flatMap(([key, value]) => [key, ...linesOf(value, key)]);
  return json === null || json === undefined ? [] : [`${field}: ${json}`];
}

/** The fields themselves, whole. */
export function fieldsAt(json: unknown, [next, ...rest]: readonly string[]): unknown[] {
  if (next === undefined) return [json];
  if (Array.isArray(json)) return json.flatMap((item) => fieldsAt(item, [next, ...rest]));
  return isRecord(json) && Object.hasOwn(json, next) ? fieldsAt(json[next], rest) : [];
}
