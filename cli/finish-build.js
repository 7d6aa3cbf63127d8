// Runs after tsc, which removes nothing that it once wrote and makes nothing executable.
import { chmodSync, existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";

// Emptying dist/ first would break any command that is running from it.
for (const path of readdirSync("dist", { recursive: true, encoding: "utf8" })) {
  const stem = path.replace(/\.(d\.ts|js)$/, "");
  const hasSource = [path, `${stem}.ts`, `${stem}.js`].some((source) => existsSync(source));
  if (!hasSource) rmSync(join("dist", path), { recursive: true, force: true });
}
chmodSync(join("dist", "cli", "main.js"), 0o755);
