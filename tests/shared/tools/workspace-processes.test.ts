import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { runTool } from "../../../shared/index.ts";
import { workspace } from "../../../shared/tools/workspace/workspace.ts";
import { collect, resultsIn, setUp, textIn } from "../../support/agents.ts";
import { CHECKOUT, folderWith, write } from "../../support/folders.ts";
import { agentSource, TOKEN, until, wakeloop } from "../../support/processes.ts";
import { strictModel } from "../../support/strict-model.ts";
import * as project from "../../support/workspace.ts";

const call = async (options, input) => (await collect(runTool(workspace(options), input)))[0].origin;
const isAlive = (pid) => /^[^Z]/.test(String(spawnSync("ps", ["-o", "stat=", "-p", pid]).stdout).trim());
const pidsIn = (root) => (existsSync(join(root, "pids")) ? readFileSync(join(root, "pids"), "utf8").split(/\s/) : []);
const pids = (root) => pidsIn(root).filter(Boolean);
const allEnded = async (root) =>
  expect(await until(() => pids(root).length > 0 && !pids(root).some(isAlive))).toBe(true);

/** Another process that makes one call with the built package, and then has nothing to do. */
function callElsewhere(options, input) {
  const source = `import { runTool } from "./dist/shared/index.js";
    import { workspace } from "./dist/shared/tools/index.js";
    for await (const part of runTool(workspace(${JSON.stringify(options)}), ${JSON.stringify(input)}));`;
  const child = spawn(process.execPath, ["--input-type=module", "-e", source], { cwd: CHECKOUT, stdio: "inherit" });
  onTestFinished(() => child.kill());
  return child;
}

test("one process undoes the edit of another", async () => {
  const model = await strictModel(({ messages }) => {
    const action = messages.findLast(({ content }) => ["create", "undo"].includes(content)).content;
    const input = { action, path: "a", text: "new" };
    return messages.at(-1).role === "tool" ? "Done." : { call: "workspace", input };
  });
  onTestFinished(() => model.close());
  const prelude = 'import { workspace } from "wakeloop/tools";';
  const tools = 'workspace({ root: ".", approval: "never", runOn: "laptop" })';
  const cwd = folderWith({ a: "old", "agent.ts": agentSource({ prelude, tools, model }) });
  for (const [action, expected] of Object.entries({ create: "new", undo: "old" })) {
    const run = await wakeloop(["run", "--session", "one", action], { cwd, env: { WAKELOOP_TOKEN: TOKEN } });
    expect([run.stdout, readFileSync(join(cwd, "a"), "utf8")], run.stderr).toEqual(["Done.\n", expected]);
  }
});

describe("commands", () => {
  const SCRIPTS = {
    "echo.cjs": "console.log(JSON.stringify(process.argv.slice(2))); process.exitCode = 3;",
    "env.cjs": "console.log(process.env.MODEL_KEY, process.env.CI);",
    "flood.cjs": 'console.log("start" + "x".repeat(5e6) + "end");',
    "tree.cjs": `const child = require("child_process").spawn("sleep", ["600"], { stdio: "inherit" });
      require("fs").writeFileSync("pids", process.pid + " " + child.pid);
      if (process.argv[2]) process.exit();`,
  };
  const commands = ["node echo.cjs *", "node env.cjs", "node flood.cjs", "node tree.cjs *", "no-such-program"];
  const optionsOf = (more) => ({ root: folderWith(SCRIPTS), commands, approval: "never", ...more });
  const TREE = { action: "run", command: "node tree.cjs" };

  test.each([
    [`node  echo.cjs "a b" '$HOME;' *`, /exited with code 3\.\n\["a b","\$HOME;","\*"\]$/],
    ["node env.cjs", /code 0\.\nundefined 1$/],
    ["node flood.cjs", /\nstartx{7995}\n\[4,976,009 characters left out\]\nx+end$/],
    ["no-such-program", /could not be started.*installed/],
  ])("runs %s", async (command, expected) => {
    vi.stubEnv("MODEL_KEY", "secret");
    onTestFinished(() => vi.unstubAllEnvs());
    expect(await call(optionsOf({ env: { CI: "1" } }), { action: "run", command })).toMatch(expected);
  });

  test.each([
    ["node", "not allowed"],
    ["node env.cjs more", "not allowed"],
    ["node echo.cjs; node env.cjs", "no shell"],
    ['node echo.cjs "a', "close quotes"],
    ["node echo.cjs --output=a", "is an option"],
    ["node echo.cjs link/../a", '".."'],
    ["node echo.cjs /a", "outside"],
    ["node echo.cjs .env", "hidden"],
  ])("refuses %s", async (command, reason) => {
    await expect(call(optionsOf(), { action: "run", command })).rejects.toThrow(reason);
  });

  test("the group ends with the command", async () => {
    const options = optionsOf();
    expect(await call(options, { action: "run", command: "node tree.cjs leave" })).toContain("code 0");
    await allEnded(options.root);
  });

  test("a command is stopped at its timeout", async () => {
    const options = optionsOf({ commands: ["sleep 600"], commandTimeoutSeconds: 0.1 });
    expect(await call(options, { action: "run", command: "sleep 600" })).toBe("sleep 600 was stopped after 0.1 s.");
  });

  test("the group ends on /stop", async () => {
    const options = optionsOf({ commandTimeoutSeconds: 600 });
    const { bot } = setUp([{ call: "workspace", input: TREE }], { tools: [workspace(options)] });
    await bot.post("Go.");
    const turn = bot.run();
    await until(() => pids(options.root).length > 0);
    await bot.post("/stop");
    await turn;
    await allEnded(options.root);
  });

  test("the group ends when the agent is killed", async () => {
    const options = optionsOf({ commandTimeoutSeconds: 600 });
    const agent = callElsewhere(options, TREE);
    await until(() => pids(options.root).length > 0);
    agent.kill("SIGKILL");
    await allEnded(options.root);
  });
});

describe("typescript-language-server", () => {
  test("a turn finds a type error, edits the file and sees the diagnostic clear", async () => {
    const options = project.projectWithTypeError();
    const script = [...[project.FIND, project.MEND].map((input) => ({ call: "workspace", input })), "Mended."];
    const { bot, model } = setUp(script, { tools: [workspace(options)] });

    expect((await bot.send("Mend the types."))[0]).toContain("/approve");
    expect(readFileSync(join(options.root, project.BROKEN_FILE), "utf8")).toBe(project.BROKEN);
    expect((await bot.send("/approve")).at(-1)).toBe("Mended.");

    const [found, mended] = resultsIn(model.requests[2]);
    expect(found).toBe(`1 problem:\n${project.TYPE_ERROR}`);
    expect(mended).toContain(project.CLEARED);
    expect(readFileSync(join(options.root, project.BROKEN_FILE), "utf8")).toBe(project.MENDED);
    expect(textIn(model.requests[1])).toContain(`checked files:\n  ${project.TYPE_ERROR}`);
    expect(textIn(model.requests[2])).toContain("M src/total.ts\nOpen problems in changed and checked files: none");
  });

  test("diagnostics follow each change of a file and of what it imports, whoever makes it", async () => {
    const options = project.projectWithTypeError();
    const price = (type) => `export const price = (amount: ${type}) => Number(amount);\n`;
    for (let round = 0; round < 3; round++) {
      await call(options, { action: "create", path: "src/price.ts", text: price("string") });
      expect(await call(options, project.FIND)).toBe(project.CLEARED);
      write(options.root, { "src/price.ts": price("number") });
      expect(await call(options, project.FIND)).toContain(project.TYPE_ERROR);
    }
    expect(await call(options, { action: "create", path: "src/新 [a].ts", text: "let a = (;" })).toContain(
      "error 1109",
    );
  });
});

describe("other language servers", () => {
  /** Finds the word "bad". It misbehaves as its argument says, and never ends by itself. */
  const SERVER = `const rpc = require(${JSON.stringify(join(CHECKOUT, "node_modules/vscode-jsonrpc/lib/node/main.js"))});
    const mode = process.argv[2];
    require("fs").appendFileSync("pids", process.pid + " ");
    setInterval(() => {}, 1000);
    const link = rpc.createMessageConnection(process.stdin, process.stdout);
    const problem = (message, severity) => ({ range: { start: { line: 0, character: 0 } }, message, severity });
    const publish = (params) => link.sendNotification("textDocument/publishDiagnostics", params);
    let items;
    link.onRequest("initialize", () => ({ capabilities: { diagnosticProvider: mode === "pull" } }));
    link.onRequest("textDocument/diagnostic", () => ({ items }));
    link.onNotification("textDocument/didClose", ({ textDocument: { uri } }) => publish({ uri, diagnostics: [] }));
    link.onNotification("textDocument/didOpen", ({ textDocument: { uri, version, text } }) => {
      if (text === "die") process.exit(7);
      if (text === "hang") return;
      items = [problem("a hint", 4), ...(text === "bad" ? [problem("It is bad.", 2)] : [])];
      if (mode === "unversioned") setTimeout(publish, 700, { uri, diagnostics: items });
      if (mode !== "versioned") return;
      publish({ uri, version, diagnostics: items });
      publish({ uri, version: version - 1, diagnostics: [problem("Stale.")] });
    });
    link.listen();`;
  const optionsOf = (mode, more) => ({
    root: folderWith({ "server.cjs": SERVER }),
    languageServers: [{ command: "node", args: ["server.cjs", mode], extensions: [".x"], timeoutSeconds: 99, ...more }],
  });
  const create = (text) => ({ action: "create", path: "a.x", text });

  test.each(["pull", "versioned", "unversioned"])("one %s server serves every call, never stale", async (mode) => {
    const options = optionsOf(mode);
    expect(await call(options, create("good"))).toMatch(/\nNo problems in a.x.$/);
    expect(await call(options, create("bad"))).toMatch(/\n1 problem:\na.x:1:1 warning: It is bad.$/);
    expect(await call(options, create("fine"))).toMatch(/\nNo problems in a.x.$/);
    expect(pids(options.root)).toHaveLength(1);
  });

  test.each([
    ["missing", { command: "no-such-server" }, "good", "could not be started"],
    ["slow", { timeoutSeconds: 0.5 }, "hang", "did not answer within 0.5 s"],
    ["dead", {}, "die", "exited with code 7"],
  ])("the edit stands when the server is %s", async (_name, more, text, reason) => {
    const options = optionsOf("versioned", more);
    expect(await call(options, create(text))).toMatch(new RegExp(`^Created a.x.*\na.x was not checked.*${reason}`));
    expect(readFileSync(join(options.root, "a.x"), "utf8")).toBe(text);
  });

  test("a dead server is started again", async () => {
    const options = optionsOf("pull");
    await call(options, create("die"));
    expect(await call(options, create("bad"))).toContain("It is bad.");
  });

  test("a server neither keeps the process alive nor outlives it", async () => {
    const options = optionsOf("versioned");
    expect(await once(callElsewhere(options, create("bad")), "exit")).toEqual([0, null]);
    await allEnded(options.root);
  });
});
