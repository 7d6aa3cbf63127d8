import { readFileSync, writeFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { count, SECONDS, TURNS_PER_SECOND } from "./count.ts";
import { LOADS } from "./loads.ts";
import { RATES } from "./meter.ts";

const PAGE = new URL("../../../docs/internals/scale.md", import.meta.url);

const { values } = parseArgs({
  options: {
    full: { type: "boolean" },
    only: { type: "string" },
    write: { type: "boolean" },
  },
});
const loads = LOADS.filter(({ name }) => (values.only ?? name) === name);
if (loads.length === 0) throw new Error(`--only takes one of: ${LOADS.map(({ name }) => name).join(", ")}.`);
if (values.only && values.write) throw new Error("The page shows every load. Leave out --only or --write.");

const turns = TURNS_PER_SECOND * (values.full ? SECONDS : 1);
const rows = [];
for (const load of loads) rows.push(...(await count(load, turns)));

const shown = (number = 0) => number.toLocaleString("en-US");
const table = (...lines) =>
  [lines[0], lines[0].map(() => "---"), ...lines.slice(1)].map((cells) => `| ${cells.join(" | ")} |`).join("\n");

const isKey = ({ unit }) => unit.endsWith("units");
const hottest = rows
  .sort((a, b) => b.share - a.share)
  .filter((row) => (isKey(row) ? row.share >= 0.04 : row.share > 0))
  .filter((row, index, all) => {
    const isSame = ({ kind, unit }) => unit === row.unit && (kind === row.kind || !isKey(row));
    return all.findIndex(isSame) === index;
  });
const NEEDS = {
  "`webhook` at once": ["seconds running", "webhook"],
  "`step` at once": ["seconds running", "step"],
  "`tool` at once": ["seconds running", "tool"],
  "Write units": ["write units in the table", "table"],
  "Read units": ["read units in the table", "table"],
  "Sends to the inbox": ["calls in the inbox", "SendMessage"],
};
const need = (name, [unit, kind]) => rows.find((row) => row.load === name && row.unit === unit && row.kind === kind);

const blocks = {
  keys: table(
    ["Key or call", "Counted in", "A second", "AWS allows", "Share", "Worst load"],
    ...hottest.map(({ kind, unit, perSecond, share, load }) => [
      ...[`\`${kind}\``, unit, shown(perSecond), shown(RATES[unit])],
      ...[`${Math.round(share * 100)}%`, load],
    ]),
  ),
  needs: table(
    ["Load", ...Object.keys(NEEDS)],
    ...loads.map(({ name }) => [name, ...Object.values(NEEDS).map((each) => shown(need(name, each)?.perSecond))]),
  ),
};
for (const [name, text] of Object.entries(blocks)) {
  console.log(`${text}\n`);
  const block = new RegExp(`(?<=<!-- count ${name} -->).*?(?=<!-- end -->)`, "s");
  if (values.write) writeFileSync(PAGE, readFileSync(PAGE, "utf8").replace(block, `\n\n${text}\n\n`));
}
