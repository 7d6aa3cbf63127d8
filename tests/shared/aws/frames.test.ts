import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { build } from "esbuild";
import { expect, test } from "vitest";
import { CHECKOUT, folderWith } from "../../support/folders.ts";

test("a minified bundle's stack names the lines of its source", async () => {
  const folder = folderWith({
    "broken.ts": `import { framesOf } from ${JSON.stringify(join(CHECKOUT, "shared/aws/frames.ts"))};

      const error = new Error("It broke.");
      console.log(framesOf(error)[0]);`,
  });
  const outfile = join(folder, "out", "index.mjs");
  const entryPoints = [join(folder, "broken.ts")];
  await build({ entryPoints, outfile, bundle: true, minify: true, format: "esm", platform: "node", sourcemap: true });
  expect(execFileSync(process.execPath, [outfile], { encoding: "utf8" })).toMatch(/^broken\.ts:3:21\s*$/);
});
