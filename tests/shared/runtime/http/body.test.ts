import { expect, test } from "vitest";
import { BODY_VALUES_MAX, checkShape } from "../../../../shared/runtime/http/body.ts";

test("a body may have values up to the limit, and commas in its text are none", () => {
  const listOf = (length) => JSON.stringify(Array(length).fill('",['));
  // The list is a value too.
  expect(() => checkShape(listOf(BODY_VALUES_MAX - 1))).not.toThrow();
  expect(() => checkShape(listOf(BODY_VALUES_MAX))).toThrow(/E_BODY_TOO_LARGE.*500,000 JSON values/);
});
