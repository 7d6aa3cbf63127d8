import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { CHECKOUT, folderWith, repositoryWith, write } from "../../support/folders.ts";
import { agentSource, until, wakeloop } from "../../support/processes.ts";
import { strictModel } from "../../support/strict-model.ts";

const CTRL_C = "\x03";
/** Node has no pseudo-terminal, but readline asks for no more than this before it reads keys. */
const AS_TERMINAL = "data:text/javascript,for (const s of ['stdin', 'stdout', 'stderr']) process[s].isTTY = true";

function inTerminal(script, args, { cwd, env }) {
  const { PATH, NODE_COMPILE_CACHE } = process.env;
  const child = spawn(process.execPath, ["--import", AS_TERMINAL, join(CHECKOUT, "dist/cli", script), ...args], {
    cwd,
    env: { PATH, NODE_COMPILE_CACHE, AWS_EC2_METADATA_DISABLED: "true", ...env },
  });
  onTestFinished(() => child.kill("SIGKILL"));
  let screen = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (screen += text));
  const shows = async (text) => {
    await until(() => screen.includes(text) || child.exitCode !== null);
    expect(screen).toContain(text);
  };
  return {
    shows,
    after: (text, keys) => shows(text).then(() => child.stdin.write(keys)),
    code: once(child, "close").then(([code]) => code),
  };
}

test("in chat, Ctrl-C closes an open approval and stays, and /exit leaves", async () => {
  const tools = `defineTool({ name: "wipe", description: "Wipe.", approval: "always", run: () => "Wiped." })`;
  const cwd = folderWith({ "agent.ts": agentSource({ tools }) });
  const chat = inTerminal("main.js", ["chat"], { cwd });
  await chat.after("> ", "wipe\r");
  await chat.after("May I run this?", CTRL_C);
  await chat.after("Stopped.", "/exit\r");
  expect(await chat.code).toBe(0);
  expect((await wakeloop(["run", "/approve", "--session", "chat"], { cwd })).stdout).toBe(
    "No such approval is open.\n",
  );
});

test("chat shows what comes of a wait, and leaves one that is open as it is", async () => {
  const waiting = (name, timeoutSeconds) =>
    `defineTool({ name: "${name}", description: "Waits.", run: () => waitFor({ timeoutSeconds: ${timeoutSeconds} }) })`;
  const source = {
    prelude: 'import { waitFor } from "wakeloop";',
    tools: [waiting("build", 3600), waiting("probe", 1)].join(),
  };
  const cwd = folderWith({ "agent.ts": agentSource(source) });
  const chat = inTerminal("main.js", ["chat"], { cwd });
  await chat.after("> ", "build\r");
  await chat.after("(Waiting for an event.", "probe\r");
  await chat.shows("The tool answered");
  await chat.after("> ", "\x04");
  await chat.shows("The session waits for an event.");
  expect(await chat.code).toBe(0);
});

test("chat attaches a file, goes on after a wrong path, and saves what comes back", async () => {
  const run = `async (_, { files }) => toolReturn(await files.read("my notes.txt"), { category: "file", name: "agent.ts" })`;
  const source = agentSource({ tools: `defineTool({ name: "copy", description: "Copies.", run: ${run} })` });
  const cwd = folderWith({ "agent.ts": source, "my notes.txt": "Call copy" });
  const chat = inTerminal("main.js", ["chat", "--save-to", "."], { cwd });
  await chat.after("> ", "/attach none.txt\r");
  await chat.after("none.txt cannot be attached", "/attach 'my notes.txt'\r");
  await chat.after("my notes.txt will go with", "copy\r");
  await chat.after("agent (1).ts", "/exit\r");
  const texts = ["agent.ts", "agent (1).ts"].map((name) => readFileSync(join(cwd, name), "utf8"));
  expect([await chat.code, texts]).toEqual([0, [source, "Call copy"]]);
});

test("chat says that the agent is paused, and answers when another terminal resumes it", async () => {
  const cwd = folderWith({ "agent.ts": agentSource() });
  const chat = inTerminal("main.js", ["chat"], { cwd });
  await chat.shows("> ");
  await wakeloop(["pause"], { cwd });
  expect((await wakeloop(["run", "Hello"], { cwd })).stderr).toContain("E_DATA_IN_USE");
  await chat.after("> ", "Hello\r");
  await chat.shows("wakeloop resume");
  await wakeloop(["resume"], { cwd });
  await chat.after('You said: "Hello"', "/quit\r");
  expect(await chat.code).toBe(0);
});

test.each([
  ["Ctrl-C", 130, CTRL_C],
  ["no", 0, "n\r"],
])("npm start names the host before it asks, and on %s sends nothing and exits with %i", async (_key, code, keys) => {
  const cwd = repositoryWith({ "a.txt": "one\n" });
  write(cwd, { "a.txt": "two\n" });
  const model = await strictModel(() => "Hello.");
  onTestFinished(model.close);
  const start = inTerminal("start.js", [cwd], { cwd, env: { OPENAI_BASE_URL: model.url, OPENAI_MODEL: "m" } });
  await start.shows(`sent to m at ${new URL(model.url).host}`);
  await start.after("Go on?", keys);
  expect([await start.code, model.requests]).toEqual([code, []]);
});

test("run confirms an approval for another session, finishes that session's turn, and refuses a session that is not there", async () => {
  const options = `approval: "always", approvalTo: "http:finance"`;
  const tools = `defineTool({ name: "pay", description: "Pay.", ${options}, run: () => "Paid." })`;
  const cwd = folderWith({ "agent.ts": agentSource({ tools }) });
  expect((await wakeloop(["run", "pay", "--session", "bo"], { cwd })).code).toBe(2);
  expect(await wakeloop(["run", "/approve", "--session", "finanse"], { cwd })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('E_NO_SESSION: There is no session "finanse"'),
  });
  expect((await wakeloop(["run", "/approve", "--session", "finance"], { cwd })).stdout).toMatch(/is approved/);
  expect((await wakeloop(["export", "http:bo"], { cwd })).stdout).toMatch(/The tool answered:[\s>]+Paid\./);
});
