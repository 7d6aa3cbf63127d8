// Runs before `npm start` and `npm test`, when nothing may be installed yet, so it is plain JavaScript.
import { spawnSync } from "node:child_process";
import { statSync } from "node:fs";

/** @param {string} path @returns {number} */
function modifiedAtMs(path) {
  return statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
}

/** @param {string[]} args @returns {void} */
function npm(...args) {
  // Standard output is kept for the answer.
  const { status } = spawnSync(process.execPath, [process.env.npm_execpath ?? "", ...args], {
    stdio: ["ignore", 2, 2],
  });
  if (status === 0) return;
  console.error(`"npm ${args.join(" ")}" failed. Fix what it reports above, and try again.`);
  process.exit(1);
}

const [major = 0, minor = 0] = process.versions.node.split(".").map(Number);
if (major < 20 || (major === 20 && minor < 19)) {
  console.error(`Wakeloop needs Node 20.19 or later, and this is ${process.versions.node}. Install a newer one.`);
  process.exit(1);
}
const isInstalled = modifiedAtMs("node_modules/typescript") > 0;
if (!isInstalled || modifiedAtMs("node_modules/.package-lock.json") < modifiedAtMs("package-lock.json") - 1000) {
  console.error("Installing dependencies…");
  npm("ci", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund");
}
npm("run", "--silent", "build");
