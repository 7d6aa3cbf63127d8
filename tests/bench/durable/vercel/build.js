import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { BaseBuilder } from "@workflow/builders";

const PACKAGE = fileURLToPath(new URL("..", import.meta.url));

/** Compiles `NAME-workflow.js` to `dist/NAME/flow.mjs`, as Workflow's guide to framework integrations says. */
export async function compile(name) {
  const outdir = join(PACKAGE, "dist", name);
  mkdirSync(outdir, { recursive: true });
  const config = { buildTarget: "standalone", dirs: ["vercel"], workingDir: PACKAGE, projectRoot: PACKAGE };
  const builder = new BaseBuilder({ ...config, sourcemap: false, suppressCreateWorkflowsBundleLogs: true });
  // SWC leaves its cache in the working directory.
  const cwd = process.cwd();
  process.chdir(join(PACKAGE, "dist"));
  await builder.createCombinedBundle({
    inputFiles: [join(PACKAGE, "vercel", `${name}-workflow.js`)],
    stepsOutfile: join(outdir, "steps.mjs"),
    flowOutfile: join(outdir, "flow.mjs"),
    format: "esm",
    bundleFinalOutput: false,
    externalizeNonSteps: true,
  });
  process.chdir(cwd);
}
