import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { bundleFunction } from "../../../dist/infra/cdk/bundle.js";
import { checkLoads } from "../../../dist/infra/cdk/load-check.js";
import { loadProject } from "../../../dist/infra/project/load-agent.js";
import { CHECKOUT, folderWith } from "../../support/folders.ts";
import { xlsxOf } from "../../support/office.js";
import { printedBy } from "./printed.ts";

test("in a function's bundle, code reads a workbook and draws a chart with Chinese labels", async () => {
  const sandbox = JSON.stringify(join(CHECKOUT, "dist/shared/tools/sandbox/sandbox.js"));
  const project = folderWith({
    "agent.ts": `import { defineAgent } from "wakeloop";
      globalThis.run = async (code, bytes) => (await import(${sandbox})).runScript({
        code, seed: "", nowMs: 0, tools: [], rounds: [], signal: new AbortController().signal,
        files: [{ name: "a.xlsx", type: "", size: bytes.length, read: async () => bytes }],
        limits: { timeoutMs: 300_000, memoryBytes: 2 ** 26 },
      });
      export default defineAgent({ name: "own" });`,
  });
  const bundle = await bundleFunction("tool", await loadProject(join(project, "agent.ts")), folderWith());
  expect(await checkLoads("tool", bundle, { env: {}, hasWorkers: false })).toEqual([]);
  expect(existsSync(join(bundle.folder, "node_modules"))).toBe(false);

  const book = xlsxOf({ Sales: "<row><c><v>7</v></c></row>" }).toString("base64");
  const code = `const [values] = await files.rows("a.xlsx", { header: false });
    await chart("a.png", { type: "bar", labels: ["北京"], series: [{ values }] });
    return [values, csv.parse("a;b\\n1;2")];`;
  const ran = `run(${JSON.stringify(code)}, Buffer.from("${book}", "base64"))
    .then(({ problem, text, written }) => [problem ?? text, written.map(({ name }) => name)])`;
  expect(await printedBy(bundle.folder, ran)).toEqual(['[[7],[{"a":1,"b":2}]]', ["a.png"]]);
});
