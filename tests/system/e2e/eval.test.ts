import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { mcpServer } from "../../shared/tools/mcp-server.ts";
import { folderWith } from "../../support/folders.ts";
import { agentSource, startWakeloop, until, wakeloop } from "../../support/processes.ts";
import { strictModel, textOf } from "../../support/strict-model.ts";

const CASES = "version: 1\ncases:\n  - name: greets\n    message: Hi\n    expect: { contains: hello }\n";

async function project(respond, files = { "evals.yaml": CASES }) {
  const model = await strictModel(respond);
  onTestFinished(model.close);
  const cwd = folderWith({ "agent.ts": agentSource(), ...files });
  const read = (file) => readFileSync(join(cwd, file), "utf8");
  return { cwd, env: { OPENAI_BASE_URL: model.url, OPENAI_MODEL: "fake" }, model, read };
}

test("a run is saved, and a later one that is worse says so and exits with 1", async () => {
  let answer = "Hello.";
  const here = await project(() => answer);
  const first = await wakeloop(["eval", "--out", "runs/before.json"], here);
  expect([first.code, first.stdout]).toEqual([0, expect.stringMatching(/greets +5\/5 +100% \(56-100%\)/)]);
  expect(first.stderr).toMatch(/^(\[[#.]{20}\] \d\/5 runs[ -~]+\n){6}$/);

  answer = "Go away.";
  const second = await wakeloop(["eval", "--compare", "runs/before.json", "--junit", "junit.xml"], here);
  expect([second.code, second.stdout]).toEqual([1, expect.stringContaining("100% to 0%, worse, by more than noise")]);
  expect(here.read("junit.xml")).toContain('failures="5"');
  expect(existsSync(join(here.cwd, ".wakeloop"))).toBe(false);
});

test("no token is spent with the demo model, or where the results could not be saved", async () => {
  const here = await project(() => "Hello.");
  expect(await wakeloop(["eval"], { cwd: here.cwd })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("the demo model is only a script"),
  });
  expect((await wakeloop(["eval", "--out", "."], here)).stderr).toContain("cannot be written");
  expect(here.model.requests).toEqual([]);
});

test("Ctrl-C reports the runs that have finished", async () => {
  const here = await project((_request, number) => (number <= 2 ? "Hello." : () => {}));
  const run = startWakeloop(["eval", "--concurrency", "1", "--out", "run.json"], here);
  await until(() => here.model.requests.length === 3);
  expect(await run.kill("SIGINT")).toMatchObject({
    code: 130,
    stdout: expect.stringContaining("3 runs did not finish"),
  });
  expect(JSON.parse(here.read("run.json"))).toMatchObject({ passed: 2, skipped: 3, isInterrupted: true });
});

test("a local session is added as a case, once", async () => {
  const here = await project((request) => (textOf(request).includes("Tea?") ? "Yes." : "No."), {});
  await wakeloop(["run", "--session", "tea", "Tea?"], here);
  expect(await wakeloop(["eval", "--add", "http:tea"], here)).toMatchObject({ code: 0, stderr: "" });
  const saved = here.read("evals.yaml");
  expect((await wakeloop(["eval", "--add", "http:tea"], here)).stderr).toContain('already has a case "Tea?"');
  expect(here.read("evals.yaml")).toBe(saved);
  expect((await wakeloop(["eval", "--repeats", "1"], here)).code).toBe(0);
});

test("a session's calls of MCP tools are stubbed and expected in its case", async () => {
  const server = await mcpServer([{ name: "go", description: "Goes." }]);
  const [prelude, tools] = ['import { mcp } from "wakeloop/tools";', `await mcp({ name: "s", url: "${server.url}" })`];
  const here = await project(
    ({ messages }) => (messages.at(-1).role === "tool" ? "Gone." : { call: "s_go", input: {} }),
    {
      "agent.ts": agentSource({ prelude, tools }),
    },
  );
  await wakeloop(["run", "--session", "go", "Go."], here);
  await wakeloop(["eval", "--add", "http:go"], here);
  expect(here.read("evals.yaml")).toMatch(/stubs:\s+s_go:.+callsInAnyOrder:\s+- s_go/s);
  expect([(await wakeloop(["eval", "--repeats", "1"], here)).code, server.count("tools/call")]).toEqual([0, 1]);
});
