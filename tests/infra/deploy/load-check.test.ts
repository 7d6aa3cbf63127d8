import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { App, Stack } from "aws-cdk-lib";
import { afterEach, expect, test, vi } from "vitest";
import { WakeloopAgent } from "wakeloop/cdk";
import { bundleFunction } from "../../../dist/infra/cdk/bundle.js";
import { checkLoads } from "../../../dist/infra/cdk/load-check.js";
import { folderWith } from "../../support/folders.ts";
import { wakeloop } from "../../support/processes.ts";

/** `pixels` finds its binary as sharp does: through a dependency, by a name that no bundler can follow. */
const FILES = {
  "node_modules/pixels/index.js": 'module.exports = require("finder")("binary");',
  "node_modules/finder/index.js": "module.exports = (name) => require(name);",
  "node_modules/binary/index.js": "module.exports = 1;",
  "node_modules/@some/addon/index.js": 'require("./a.node");',
  "node_modules/@some/addon/a.node": "",
  "node_modules/modest/index.js":
    'try { require("./a.node"); } catch {} exports.fast = () => import("pixels").catch(() => {});',
  "node_modules/modest/a.node": "",
  "prompt.md": "Be brief.",
  "tmp/empty": "",
};
const lazily = (more = "") =>
  `defineTool({ name: "t", description: "T.", ${more} run: async () => String(await import("pixels")) })`;

function agentIn({ prelude = "", tools = "" }) {
  const source = `import { defineAgent, defineTool } from "wakeloop";
    ${prelude}
    export default defineAgent({ name: "test", instructions: "Be of use.", tools: [${tools}] });`;
  return join(folderWith({ ...FILES, "agent.ts": source }), "agent.ts");
}

/** One function shows what all four would. Its bundle is made inside the project, with node_modules within its reach. */
async function check(parts) {
  const file = agentIn(parts);
  const bundle = await bundleFunction(
    "heartbeat",
    { agent: { channels: [], heartbeats: [] }, file, built: { values: new Map(), parts: [] } },
    join(dirname(file), "tmp"),
  );
  return checkLoads("heartbeat", bundle, { env: {}, hasWorkers: false });
}

async function run(command, parts) {
  const cwd = dirname(agentIn(parts));
  const ended = await wakeloop([command], { cwd, env: { HOME: cwd, TMPDIR: join(cwd, "tmp") } });
  return { ...ended, hasTemplate: existsSync(join(cwd, "cdk.out/wakeloop-test-dev.template.json")) };
}

afterEach(() => vi.unstubAllEnvs());

test.each([
  ["a native addon", { prelude: 'import "@some/addon";' }, /package "@some\/addon".*a\.node is a native addon/],
  ["such a package in a tool's import()", { tools: lazily() }, /package "pixels"/],
  ["an import by a computed name", { prelude: 'await import(["bin", "ary"].join(""));' }, /agent's code.*'binary'/],
  [
    "a file that is read by a computed name as the agent loads",
    { prelude: 'import fs from "node:fs"; fs.readFileSync(new URL(["prompt", "md"].join("."), import.meta.url));' },
    /agent's code.*prompt\.md.*atBuildTime/,
  ],
  ["a variable that Lambda lacks", { prelude: "process.env.REGION_CODE.trim();" }, /agent's code.*trim/],
  ["code that ends its process", { prelude: "if (!process.env.REGION_CODE) process.exit(0);" }, /exit code 0/],
])("the check refuses %s", async (_what, parts, error) => {
  vi.stubEnv("REGION_CODE", "eu");
  await expect(check(parts)).rejects.toThrow(new RegExp(`^E_BUNDLE.*${error.source}`));
});

test("what a package can do without gets only a warning", async () => {
  expect(await check({ prelude: 'import "modest";' })).toEqual([expect.stringMatching(/"pixels".*"modest"/)]);
});

test("an import() in code that nothing uses gets no warning", async () => {
  expect(await check({ prelude: 'const unused = () => import("pixels");' })).toEqual([]);
});

test("synth refuses a package that needs its own files", async () => {
  expect(await run("synth", { prelude: 'import "pixels";' })).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^E_BUNDLE.*package "pixels".*'binary'.*arm64/),
    hasTemplate: false,
  });
});

test("what a worker's tool imports stops no deploy", async () => {
  expect(await run("synth", { tools: lazily('runOn: "laptop",') })).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/Warning: .*"pixels".*runOn/),
    hasTemplate: true,
  });
});

test("doctor fails an agent whose bundle cannot start", async () => {
  expect(await run("doctor", { prelude: 'import "pixels";' })).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/^fail +Bundles +The package "pixels"/m),
  });
});

test("the construct refuses it too, and allows for variables that its stack may add", () => {
  vi.stubEnv("REPORTS_BUCKET", "reports");
  const construct = (prelude) =>
    new WakeloopAgent(new Stack(new App({ outdir: folderWith() }), "Mine"), "Bot", { agent: agentIn({ prelude }) });
  expect(() => construct('import "pixels";')).toThrow(/E_BUNDLE: The package "pixels"/);
  expect(() => construct("process.env.REPORTS_BUCKET.trim();")).not.toThrow();
});
