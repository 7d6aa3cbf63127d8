import type { Move } from "./script.ts";

const TABLE = /^\[(?:The text of (.{1,255}\.(?:csv|tsv|xlsx))|(.{1,255}) is a table of \d[^\n]*)\]$/im;

/** The one analysis that the demo knows: a table's last column of numbers, summed by its column of the fewest labels. */
export function onTable(text: string, tools: readonly string[]): Move | undefined {
  const [, whole, previewed] = TABLE.exec(text) ?? [];
  const name = whole ?? previewed;
  if (name === undefined || !tools.includes("run_code") || text.includes("run_code {")) return undefined;
  const code = `const rows = await files.rows(${JSON.stringify(name)});
const columns = Object.keys(rows[0] ?? {});
const isNumeric = (column) => rows.some((row) => typeof row[column] === "number");
const variety = (column) => new Set(rows.map((row) => row[column])).size;
const amount = columns.filter(isNumeric).pop();
const [label] = columns.filter((column) => !isNumeric(column)).sort((a, b) => variety(a) - variety(b));
if (amount === undefined || label === undefined) return "The demo needs a column of labels and one of numbers.";
const sums = new Map();
for (const row of rows) sums.set(row[label], (sums.get(row[label]) ?? 0) + row[amount]);
const totals = [...sums].map(([key, sum]) => [key, Math.round(sum * 100) / 100]).sort((a, b) => b[1] - a[1]);
const top = totals.slice(0, 12);
files.write("totals.csv", totals, { columns: [label, amount] });
await chart("totals.png", { type: "bar", title: amount + " by " + label, labels: top.map(([key]) => key), series: [{ values: top.map(([, sum]) => sum) }] });
return top.map(([key, sum]) => key + ": " + sum.toLocaleString()).join("\\n");`;
  return { tool: "run_code", arguments: JSON.stringify({ code }) };
}
