import { readFileSync, writeFileSync } from "node:fs";
import { availableParallelism, cpus, loadavg, type } from "node:os";
import { chart } from "./chart.ts";

const [PAGE, CHART] = ["md", "svg"].map(
  (kind) => new URL(`../../../docs/internals/performance.${kind}`, import.meta.url),
);

/** The load says how far to trust a time. The benchmark itself makes it 1 to 2. */
export function conditions() {
  const machine = `${type()}, ${availableParallelism()} cores of ${cpus()[0].model.trim()}`;
  return `Node ${process.versions.node}, ${machine}, at a load of ${loadavg()[0].toFixed(1)}`;
}

/** Replaces what is between `<!-- bench NAME -->` and the next `<!-- end -->`. */
export function writeBlock(name, text) {
  const [page, block] = [readFileSync(PAGE, "utf8"), new RegExp(`(<!-- bench ${name} -->).*?(<!-- end -->)`, "s")];
  if (!block.test(page)) throw new Error(`docs/internals/performance.md has no block named ${name}.`);
  writeFileSync(
    PAGE,
    page.replace(block, (_all, start, end) => [start, text, end].join("\n\n")),
  );
}

export const writeChart = (results) => writeFileSync(CHART, chart(results));
