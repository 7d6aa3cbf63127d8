// Peak resident memory while a tool yields more and more: of the tool function, and of the whole local host.
import { execFile } from "node:child_process";
import { mkdtempSync, readdirSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Cleanup } from "../../dist/infra/local/cleanup.js";
import { startCloud } from "../../dist/infra/local/cloud.js";
import { openDataFolder } from "../../dist/infra/local/data-folder.js";
import { settingsOf } from "../../dist/infra/settings.js";

process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = "true";
const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const LIMIT_MB = 200;
const CASES = [
  [1, 64],
  [100, 1],
  [100, 64],
  [100, 1024],
  [250, 64],
];

function node(args, env) {
  return new Promise((resolve) =>
    execFile(process.execPath, args, { env }, (_error, _stdout, stderr) => resolve(stderr)),
  );
}

async function toolFunction(data, input) {
  const [folder, cleanup] = [await openDataFolder(data), new Cleanup()];
  const options = { agentName: "bench", settings: settingsOf({ tools: [] }), folder, env: {}, secrets: new Map() };
  const { env } = await startCloud(options, cleanup);
  const stderr = await node([here("tool-function.js"), input], env);
  await cleanup.run().then(() => folder.level.close());
  return stderr;
}

function wholeHost(data, input) {
  const args = ["run", `flood ${input}`, "--agent", here("flood.js"), "--data", data];
  return node([here("../../dist/cli/main.js"), ...args], { OPENAI_API_KEY: "", OPENAI_BASE_URL: "" });
}

async function peakMb(run, megabytes, chunkKb) {
  const data = mkdtempSync(join(tmpdir(), "wakeloop-bench-"));
  const stderr = await run(data, JSON.stringify({ megabytes, chunkKb }));
  const files = readdirSync(data, { recursive: true }).filter((path) => path.includes("output"));
  const storedMb = files.reduce((total, path) => total + statSync(join(data, path)).size / 2 ** 20, 0);
  rmSync(data, { recursive: true });
  // Base64 of random bytes deflates to three quarters.
  if (storedMb < megabytes * 0.7) throw new Error(`Only ${storedMb} MB were stored:\n${stderr}`);
  return Math.round(Number(/peak (\d+)/.exec(stderr)[1]) / 1024);
}

const rows = [];
for (const [megabytes, chunkKb] of CASES) {
  const [tool, host] = [await peakMb(toolFunction, megabytes, chunkKb), await peakMb(wholeHost, megabytes, chunkKb)];
  const base = rows[0] ?? { tool, host };
  rows.push({
    megabytes,
    chunkKb,
    tool,
    toolRatio: (tool / base.tool).toFixed(2),
    host,
    hostRatio: (host / base.host).toFixed(2),
  });
}
console.table(rows);
if (rows.some(({ megabytes, tool, host }) => megabytes === 100 && Math.max(tool, host) >= LIMIT_MB)) {
  console.error(`A tool that yields 100 MB took a process to ${LIMIT_MB} MB or more.`);
  process.exitCode = 1;
}
