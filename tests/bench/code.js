// The time and peak memory of code that sums a CSV file, at a usual size and at ten times that. Each has a process.
import { equal } from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { DEFAULT_LIMITS, MB } from "../../dist/shared/tools/sandbox/limits.js";
import { runScript } from "../../dist/shared/tools/sandbox/sandbox.js";
import { cpuMsSince, peakMb } from "../system/limits/cost.js";

const TIMED_RUNS = 3;
const REGIONS = ["North", "South", "East", "West"];
const SUM = `let cents = 0;
for (const row of await files.rows("sales.csv")) cents += Math.round(row.amount * 100);
return cents;`;
const CHART = `await chart("a.png", { type: "bar", labels: ["a", "b"], series: [{ values: [1, 2] }] }); return 0;`;
const CASES = {
  Nothing: ["return 0;", 0],
  "A chart": [CHART, 0],
  "A sum of 50,000 rows": [SUM, 50_000],
  "A sum of 500,000 rows": [SUM, 500_000],
};

async function measure(code, rows) {
  let [text, cents] = ["id,day,region,product,amount\n", 0];
  for (let row = 0; row < rows; row++) {
    const amount = (row * 7919) % 100_000;
    text += `${row},2026-01-${10 + (row % 20)},${REGIONS[row % 4]},P-${row % 997},${(amount / 100).toFixed(2)}\n`;
    cents += amount;
  }
  const bytes = Buffer.from(text);
  const files = [{ name: "sales.csv", type: "text/csv", size: bytes.length, read: async () => bytes }];
  const script = { code, seed: "", nowMs: 0, tools: [], files, rounds: [], limits: DEFAULT_LIMITS };
  const runs = [];
  for (let run = 0; run < TIMED_RUNS; run++) {
    const [before, startMs] = [process.cpuUsage(), performance.now()];
    const ran = await runScript({ ...script, signal: new AbortController().signal });
    equal(ran.problem ?? ran.text, String(cents));
    runs.push({ ms: performance.now() - startMs, cpuMs: cpuMsSince(before) });
  }
  const least = (key) => Math.min(...runs.map((run) => run[key]));
  return { fileMb: bytes.length / MB, ms: least("ms"), cpuMs: least("cpuMs"), peakMb: peakMb() };
}

function report() {
  console.log("| Code | File, MB | Time, ms | CPU time, ms | Peak memory, MB |\n| --- | --- | --- | --- | --- |");
  const [rest, , usual, tenfold] = Object.keys(CASES).map((name) => {
    const result = JSON.parse(execFileSync(process.execPath, [fileURLToPath(import.meta.url), name]));
    const { fileMb, ms, cpuMs, peakMb } = result;
    console.log(`| ${[name, fileMb.toFixed(1), ...[ms, cpuMs, peakMb].map(Math.round)].join(" | ")} |`);
    return result;
  });
  const ratio = (startMs) => ((tenfold.cpuMs - startMs) / (usual.cpuMs - startMs)).toFixed(1);
  console.log(
    `\nTen times the rows take ${ratio(0)} times the CPU time, or ${ratio(rest.cpuMs)} without the thread's start.`,
  );
}

const [name] = process.argv.slice(2);
if (name === undefined) report();
else console.log(JSON.stringify(await measure(...CASES[name])));
