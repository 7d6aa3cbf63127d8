import { expect, onTestFinished, test } from "vitest";
import { folderWith, git, repositoryWith } from "../../support/folders.ts";
import { agentSource, dev, until, wakeloop } from "../../support/processes.ts";
import { strictModel } from "../../support/strict-model.ts";

async function project() {
  const model = await strictModel(({ messages }) => `Heard ${messages.at(-1).content}`);
  onTestFinished(model.close);
  const cwd = folderWith({ "agent.ts": agentSource({ model }) });
  return { model, cwd, command: (...args) => wakeloop(args, { cwd }) };
}

const held = (host, session) => until(async () => (await host.read(session)).progress === "paused");
const HELD = { code: 3, stdout: "", stderr: expect.stringMatching(/is paused.*"wakeloop resume".*--session "s"/) };

test("a running dev keeps messages while paused, across a kill, and answers them on resume", async () => {
  const { model, cwd, command } = await project();
  const first = await dev(cwd);
  expect((await command("pause")).stdout).toContain("test is paused");
  await first.post("a", { id: "one", text: "one" });
  await held(first, "a");
  await first.kill();

  const second = await dev(cwd);
  expect(await command("run", "two", "--session", "s")).toEqual(HELD);
  expect(model.requests).toEqual([]);

  expect((await command("resume")).stdout).toContain("2 held sessions");
  expect((await second.answered("a", "one")).map(({ text }) => text)).toEqual(["one", "Heard one"]);
  expect((await second.answered("s", "")).map(({ text }) => text)).toEqual(["two", "Heard two"]);
  expect(model.requests).toHaveLength(2);
});

test("with no host running, a pause holds for later commands, and the next start answers what was kept", async () => {
  const { model, cwd, command } = await project();
  await command("pause");
  expect((await command("pause")).stdout).toContain("was paused already");
  expect(await command("run", "one", "--session", "s")).toEqual(HELD);
  expect(await wakeloop(["chat", "--session", "s"], { cwd, input: "two\n" })).toEqual(HELD);
  expect((await command("resume")).stdout).toContain("1 held session ");
  expect(model.requests).toEqual([]);

  const { code, stdout } = await command("run", "three", "--session", "s");
  expect([code, stdout]).toEqual([0, expect.stringMatching(/three\n$/)]);
  expect(JSON.stringify(model.requests.at(-1).messages)).toMatch(/one.*two.*three/);
});

test("an agent can be paused while one of its MCP servers is down", async () => {
  const source = agentSource({
    prelude: 'import { mcp } from "wakeloop/tools";',
    tools: 'await mcp({ name: "gone", command: "no-such-program" })',
  });
  const cwd = folderWith({ "agent.ts": source });
  expect((await wakeloop(["run", "Hello."], { cwd })).code).toBe(1);
  expect(await wakeloop(["pause"], { cwd })).toMatchObject({ code: 0, stdout: expect.stringContaining("is paused") });
});

test.each(["empty", "shared"])("git sees nothing of the data in a folder that is %s", async (folder) => {
  const cwd = repositoryWith({ "agent.ts": agentSource(), "shared/notes.txt": "Mine." });
  expect((await wakeloop(["pause", "--data", folder], { cwd })).code).toBe(0);
  expect(git(cwd, "status", "--porcelain")).toBe("");
});
