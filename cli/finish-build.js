// Runs after tsc, which removes nothing that it once wrote, makes nothing executable, and bundles no page.
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

// Emptying dist/ first would break any command that is running from it.
for (const path of readdirSync("dist", { recursive: true, encoding: "utf8" })) {
  const stem = path.replace(/\.(d\.ts|js)$/, "");
  const hasSource = [path, `${stem}.ts`, `${stem}.tsx`, `${stem}.js`].some((source) => existsSync(source));
  if (!hasSource) rmSync(join("dist", path), { recursive: true, force: true });
}
chmodSync(join("dist", "cli", "main.js"), 0o755);

const page = "cli/console/page";
const licences = ["preact", "marked"].map((name) => readFileSync(`node_modules/${name}/LICENSE`, "utf8"));
await build({
  entryPoints: ["index.html", "icon.svg", "main.css", "main.tsx"].map((name) => `${page}/${name}`),
  outdir: `dist/${page}`,
  bundle: true,
  minify: true,
  format: "esm",
  loader: { ".html": "copy", ".svg": "copy" },
  footer: { js: `/* This file holds preact and marked.\n\n${licences.join("\n")}*/` },
});
