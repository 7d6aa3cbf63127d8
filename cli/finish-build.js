// Runs after tsc, which removes nothing that it once wrote, makes nothing executable, and bundles no page.
import { chmodSync, cpSync, existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

/** What charts are drawn with. The fonts' packages are far larger than these files, so users do not install them. */
const ASSETS = join("shared", "tools", "sandbox", "assets");
const ASSET_SOURCES = {
  "resvg.wasm": "@resvg/resvg-wasm/index_bg.wasm",
  "latin.ttf": "@expo-google-fonts/arimo/400Regular/Arimo_400Regular.ttf",
  "latin.license": "@expo-google-fonts/arimo/LICENSE_FONT",
  "chinese.woff2": "@fontsource/noto-sans-sc/files/noto-sans-sc-chinese-simplified-400-normal.woff2",
  "chinese.license": "@fontsource/noto-sans-sc/LICENSE",
};

// Emptying dist/ first would break any command that is running from it.
for (const path of readdirSync("dist", { recursive: true, encoding: "utf8" })) {
  const stem = path.replace(/\.(d\.ts|js)$/, "");
  const hasSource = [path, `${stem}.ts`, `${stem}.tsx`, `${stem}.js`].some((source) => existsSync(source));
  if (!hasSource && !path.startsWith(ASSETS)) rmSync(join("dist", path), { recursive: true, force: true });
}
chmodSync(join("dist", "cli", "main.js"), 0o755);
for (const [name, source] of Object.entries(ASSET_SOURCES))
  cpSync(join("node_modules", source), join("dist", ASSETS, name));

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
