// Starts the benchmark on the Node that Lambda runs, which can also load its TypeScript as it is.
import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";

const isNode24 = (path) => spawnSync(path, ["--version"], { encoding: "utf8" }).stdout?.startsWith("v24.");
const node = [process.env.WAKELOOP_TEST_NODE24, process.execPath].filter(Boolean).find(isNode24);
if (node === undefined) {
  console.error(`The benchmark needs Node 24, and neither WAKELOOP_TEST_NODE24 nor this Node is that. To get it:
  micromamba create --prefix ~/node24 --override-channels --channel conda-forge nodejs=24
  export WAKELOOP_TEST_NODE24=~/node24/bin/node`);
  process.exit(1);
}

const args = process.argv.slice(2);
const script = `${["stream", "peaks"].find((name) => args.includes(`--${name}`)) ?? "main"}.ts`;
const { status } = spawnSync(node, [fileURLToPath(new URL(script, import.meta.url)), ...args], {
  stdio: "inherit",
  env: { ...process.env, WAKELOOP_TEST_NODE24: node },
});
process.exit(status ?? 1);
