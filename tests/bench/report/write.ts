import { readFileSync, writeFileSync } from "node:fs";
import { availableParallelism, cpus, loadavg, type } from "node:os";
import { chart } from "./chart.ts";

const inDocs = (file) => new URL(`../../../docs/internals/${file}`, import.meta.url);

/** The load says how far to trust a time. The benchmark itself makes it 1 to 2. */
export function conditions() {
  const machine = `${type()}, ${availableParallelism()} cores of ${cpus()[0].model.trim()}`;
  return `Node ${process.versions.node}, ${machine}, at a load of ${loadavg()[0].toFixed(1)}`;
}

/** Replaces what is between `<!-- bench NAME -->` and the next `<!-- end -->`. */
export function writeBlock(name, text, pageName = "performance") {
  const file = inDocs(`${pageName}.md`);
  const [page, block] = [readFileSync(file, "utf8"), new RegExp(`(<!-- bench ${name} -->).*?(<!-- end -->)`, "s")];
  if (!block.test(page)) throw new Error(`docs/internals/${pageName}.md has no block named ${name}.`);
  writeFileSync(
    file,
    page.replace(block, (_all, start, end) => [start, text, end].join("\n\n")),
  );
}

export const writeChart = (results) => writeFileSync(inDocs("performance.svg"), chart(results));
