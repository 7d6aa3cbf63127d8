import { expect, test } from "vitest";
import { isLate } from "../../../../shared/runtime/operate/late.ts";

test.each([
  ["answer", false],
  ["status", false],
  ["verdict", false],
  ["unreachable", false],
  ["relay", true],
])("by a clock that is behind, the errand %s to a session that was forgotten is late: %s", (kind, late) => {
  const message = { kind: "input", session: "http:a", input: { kind: "message", atMs: 1, errand: { kind } } };
  expect(isLate(message, { exists: true, deletion: { epoch: 1, atMs: 2, isForgotten: true } })).toBe(late);
});
