import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { build } from "esbuild";

/** With a second match, the break might land where it was not meant to. */
export function withBreak(source, { file, change }) {
  if (source.split(change[0]).length !== 2)
    throw new Error(`${file} no longer holds ${change[0]} in exactly one place. Update breaks.js.`);
  return source.replace(...change);
}

/** Writes the simulation and the product as one file that Node can run, with one of `BREAKS` in it if that is given. */
export async function bundleSimulation(root, outfile, broken) {
  let isBroken = false;
  const breaking = {
    name: "break",
    setup(plugin) {
      plugin.onLoad({ filter: /\.ts$/ }, async ({ path }) => {
        if (path !== join(root, broken.file)) return undefined;
        const whole = await readFile(path, "utf8");
        const contents = withBreak(whole, broken);
        isBroken = contents !== whole;
        return { contents, loader: "ts" };
      });
    },
  };
  await build({
    entryPoints: [join(root, "tests/simulation/seeds.ts")],
    outfile,
    bundle: true,
    platform: "node",
    format: "esm",
    mainFields: ["module", "main"],
    sourcemap: "linked",
    logLevel: "error",
    banner: {
      js: 'import { createRequire as makeRequire } from "node:module"; const require = makeRequire(import.meta.url);',
    },
    plugins: broken ? [breaking] : [],
  });
  if (broken && !isBroken) throw new Error(`${broken.file} no longer holds ${broken.change[0]}. Update breaks.js.`);
  return outfile;
}
