// Peak resident memory of the whole local host, storage included, while a tool yields more and more.
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const LIMIT_MB = 200;

function peakMb(megabytes, chunkKb) {
  const data = mkdtempSync(join(tmpdir(), "wakeloop-bench-"));
  const args = ["run", `flood ${JSON.stringify({ megabytes, chunkKb })}`, "--agent", here("flood.ts"), "--data", data];
  const env = { PATH: process.env.PATH, OPENAI_API_KEY: "", OPENAI_BASE_URL: "" };
  const { stderr, status } = spawnSync(process.execPath, [here("../../dist/cli/main.js"), ...args], {
    env,
    encoding: "utf8",
  });
  rmSync(data, { recursive: true });
  const chunks = Math.ceil((megabytes * 1024) / chunkKb);
  // Reading stops at the token limit, and the notice shows that every chunk was stored.
  const isStored = status === 0 ? megabytes <= 1 : stderr.includes(` of ${chunks.toLocaleString("en-US")} chunks`);
  if (!isStored) throw new Error(`The turn did not go as planned:\n${stderr}`);
  return Number(/peak (\d+)/.exec(stderr)[1]) / 1024;
}

const base = peakMb(1, 64);
const cases = [
  [1, 64],
  [10, 64],
  [100, 1],
  [100, 64],
  [100, 1024],
  [250, 64],
];
const rows = cases.map(([megabytes, chunkKb]) => {
  const peak = megabytes === 1 ? base : peakMb(megabytes, chunkKb);
  return {
    "yielded MB": megabytes,
    "chunk KB": chunkKb,
    "peak MB": Math.round(peak),
    "times the 1 MB run": (peak / base).toFixed(2),
  };
});
console.table(rows);
if (rows.some((row) => row["yielded MB"] === 100 && row["peak MB"] >= LIMIT_MB)) {
  console.error(`A tool that yields 100 MB took the host to ${LIMIT_MB} MB or more.`);
  process.exitCode = 1;
}
