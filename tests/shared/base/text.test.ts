import fc from "fast-check";
import { expect, test } from "vitest";
import { abridge, head, headLines } from "../../../shared/base/text/cut.ts";
import { render } from "../../../shared/base/text/render.ts";
import { estimateTokens } from "../../../shared/base/text/tokens.ts";

const CHARACTERS = ["a", " ", "\n", "中", "😀", "👩‍👩‍👧", "e\u0301", "🇩🇪"];
const characters = fc.array(fc.constantFrom(...CHARACTERS), { maxLength: 200, size: "max" });

test("a cut keeps within its budget, and splits no character", () => {
  const property = fc.property(characters, fc.nat(200), (parts, tokens) => {
    const starts = parts.map((_, index) => parts.slice(0, index).join("")).concat(parts.join(""));
    for (const cut of [head, headLines]) {
      const start = cut(parts.join(""), tokens);
      expect(starts).toContain(start);
      expect(estimateTokens(start)).toBeLessThanOrEqual(tokens);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test("a cut by lines ends at a line end where there is one, and an abridged text says what is missing", () => {
  expect(headLines("one\ntwo\nthree and more\n", 4)).toBe("one\ntwo\n");
  expect(headLines("a".repeat(100), 2)).toBe("a".repeat(7));
  expect(abridge("a".repeat(100), 2)).toBe("aaaaaaa… [93 more characters]");
});

test("a Chinese character is estimated at a token or more", () => {
  expect(estimateTokens("中".repeat(1000))).toBeGreaterThanOrEqual(1000);
  expect(estimateTokens("a".repeat(1000))).toBe(286);
});

const circular = { name: "loop" };
circular.self = circular;
const hostile = Object.defineProperty({}, "a", { enumerable: true, get: () => JSON.parse("{") });

test.each([
  [{ a: 1n, b: new Set([1]), c: new Map([["k", "v"]]) }, '{"a":"1","b":[1],"c":[["k","v"]]}'],
  [12n, "12"],
  [null, "null"],
  [circular, "<ref *1> { name: 'loop', self: [Circular *1] }"],
  [hostile, "{ a: [Getter] }"],
  ["a\ud83d", "a\ufffd"],
  [Buffer.from("文本"), "文本"],
  [Buffer.from([0xff, 0xfe, 0]), "[binary data, not shown: Buffer, 3 bytes]"],
  [{ file: new Blob(["a"]) }, '{"file":"[Blob, not read]"}'],
])("value %# is rendered as text", (value, text) => {
  expect(render(value)).toBe(text);
});
