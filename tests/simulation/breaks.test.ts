import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { CHECKOUT, folderWith } from "../support/folders.ts";
import { BREAKS } from "./breaks.js";
import { bundleSimulation, withBreak } from "./bundle.js";

// `npm run simulate -- --break` runs them, which takes minutes. This only keeps them from going stale.

test("each of the rules 1 to 10 and 12 to 17 has a break that fits one place in the code", async () => {
  expect([...new Set(BREAKS.map(({ rule }) => rule))].sort((a, b) => a - b)).toEqual([
    1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 13, 14, 15, 16, 17,
  ]);
  const outfile = join(folderWith(), "broken.mjs");
  for (const { file, change, what } of BREAKS) {
    const source = readFileSync(join(CHECKOUT, file), "utf8");
    expect(withBreak(source, { file, change }) === source, what).toBe(false);
  }
  await bundleSimulation(CHECKOUT, outfile, BREAKS.at(-1));
  const stale = { ...BREAKS[0], change: ["no such text", ""] };
  await expect(bundleSimulation(CHECKOUT, outfile, stale)).rejects.toThrow(/no longer holds/);
  expect(() => withBreak("no such text, no such text", stale)).toThrow(/exactly one place/);
});
