import { existsSync } from "node:fs";
import { join } from "node:path";
import { App, Stack } from "aws-cdk-lib";
import { expect, onTestFinished, test, vi } from "vitest";
import { WakeloopAgent } from "wakeloop/cdk";
import { folderWith } from "../../support/folders.ts";
import { agentSource, TOKEN, wakeloop } from "../../support/processes.ts";

/** `pixels` finds its binary as sharp does: through a dependency, by a name that no bundler can follow. */
const FILES = {
  "node_modules/pixels/index.js": 'module.exports = require("finder")("binary");',
  "node_modules/finder/index.js": "module.exports = (name) => require(name);",
  "node_modules/binary/index.js": "module.exports = 1;",
  // The addon is an empty file, so in the project's own folder it only pretends to load.
  "node_modules/@some/addon/index.js": 'if (!require("fs").existsSync("agent.ts")) require("./a.node");',
  "node_modules/@some/addon/a.node": "",
  "node_modules/modest/index.js":
    'try { require("./a.node"); } catch {} exports.fast = () => import("pixels").catch(() => {});',
  "node_modules/modest/a.node": "",
  "prompt.md": "Be brief.",
  ".env": "REGION_CODE=eu",
  "tmp/empty": "",
};
const lazily = (more = "") =>
  `defineTool({ name: "t", description: "T.", ${more} run: async () => String(await import("pixels")) })`;

/** The bundles are made inside the project, where its node_modules is within their reach. */
async function run(command, parts) {
  const cwd = folderWith({ ...FILES, "agent.ts": agentSource(parts) });
  const ended = await wakeloop([command], { cwd, env: { HOME: cwd, TMPDIR: join(cwd, "tmp"), WAKELOOP_TOKEN: TOKEN } });
  return { ...ended, hasTemplate: existsSync(join(cwd, "cdk.out/wakeloop-test-dev.template.json")) };
}

test.each([
  ["a package that needs its own files", { prelude: 'import "pixels";' }, /package "pixels".*'binary'.*arm64/],
  ["a native addon", { prelude: 'import "@some/addon";' }, /package "@some\/addon".*a\.node is a native addon/],
  ["such a package in a tool's import()", { tools: lazily() }, /package "pixels"/],
  ["an import by a computed name", { prelude: 'await import(["bin", "ary"].join(""));' }, /agent's code.*'binary'/],
  [
    "a file that is read as the agent loads",
    { prelude: 'import fs from "node:fs"; fs.readFileSync(new URL("prompt.md", import.meta.url));' },
    /agent's code.*prompt\.md.*atBuildTime/,
  ],
  ["a variable that Lambda lacks", { prelude: "process.env.REGION_CODE.trim();" }, /agent's code.*trim/],
  ["code that ends its process", { prelude: "if (!process.env.REGION_CODE) process.exit(0);" }, /exit code 0/],
])("synth refuses %s", async (_what, parts, error) => {
  const { code, stderr, hasTemplate } = await run("synth", parts);
  expect([code, stderr, hasTemplate]).toEqual([
    1,
    expect.stringMatching(new RegExp(`^E_BUNDLE.*${error.source}`)),
    false,
  ]);
});

test.each([
  ["a worker's tool imports", { tools: lazily('runOn: "laptop",') }, /Warning: .*"pixels".*runOn/],
  ["a package can do without", { prelude: 'import "modest";' }, /Warning: .*"pixels".*"modest"/],
])("what %s stops no deploy", async (_what, parts, warning) => {
  expect(await run("synth", parts)).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(warning),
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
  onTestFinished(() => vi.unstubAllEnvs());
  const construct = (prelude) => {
    const agent = join(folderWith({ ...FILES, "agent.ts": agentSource({ prelude }) }), "agent.ts");
    return new WakeloopAgent(new Stack(new App({ outdir: folderWith() }), "Mine"), "Bot", { agent });
  };
  expect(() => construct('import "pixels";')).toThrow(/E_BUNDLE: The package "pixels"/);
  expect(() => construct("process.env.REPORTS_BUCKET.trim();")).not.toThrow();
});
