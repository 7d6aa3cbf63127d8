import { existsSync, readdirSync, readFileSync, renameSync, statSync } from "node:fs";
import { join } from "node:path";
import { parse } from "dotenv";
import { expect, test } from "vitest";
import { DEFAULT_TEMPLATE, TEMPLATES } from "../../../cli/init/catalog.ts";
import { loadProject } from "../../../infra/project/load-agent.ts";
import { secretsOf } from "../../../infra/secrets.ts";
import { modelSettings } from "../../../shared/agent/model-settings.ts";
import { CHECKOUT, folderWith, git, repositoryWith, write } from "../../support/folders.ts";
import { clientOf, dev, startWakeloop, wakeloop } from "../../support/processes.ts";

const read = (cwd, name) => readFileSync(join(cwd, name), "utf8");
const filesIn = (cwd) =>
  Object.fromEntries(readdirSync(cwd).flatMap((name) => (name === ".git" ? [] : [[name, read(cwd, name)]])));
const init = (cwd, ...args) => wakeloop(["init", "-y", ...args], { cwd });
const AS_TERMINAL = { NODE_OPTIONS: "--import=data:text/javascript,process.stdin.isTTY=true" };

test("an empty folder becomes a repository with an agent that dev serves, and a second init changes nothing", async () => {
  const cwd = folderWith();
  expect(await init(cwd)).toMatchObject({ code: 0, stderr: "", stdout: expect.stringContaining("wakeloop run ") });
  expect(parse(read(cwd, ".env.example"))).toEqual({
    OPENAI_MODEL: "",
    OPENAI_API_KEY: "",
    OPENAI_BASE_URL: "",
    WAKELOOP_TOKEN: "",
    WAKELOOP_ALARM_EMAIL: "",
  });
  if (process.platform !== "win32") expect(statSync(join(cwd, ".env")).mode & 0o077).toBe(0);
  const before = filesIn(cwd);
  expect((await init(cwd)).stdout).toContain("Kept agent.ts");
  expect(filesIn(cwd)).toEqual(before);

  write(cwd, { "node_modules/a/index.js": "", "cdk.out/a.js": "" });
  const { url } = await dev(cwd, { WAKELOOP_TOKEN: null });
  const client = clientOf(url, parse(before[".env"]).WAKELOOP_TOKEN);
  const { id } = await (await client.post("s", { text: "Review my changes." })).json();
  const listed = new Set((await client.answered("s", id)).at(-1).text.match(/(?<=^- )\S+/gm));
  expect([...listed]).toEqual([".gitignore", "agent.test.ts", "agent.ts"]);
  expect(git(cwd, "status", "--porcelain")).toBe("?? .env.example\n?? .gitignore\n?? agent.test.ts\n?? agent.ts\n");
});

test("in a TypeScript project, it warns that the test needs vitest to compile", async () => {
  expect((await init(repositoryWith({ "tsconfig.json": "{}" }))).stderr).toMatch(/tsc may fail.*vitest@4/);
});

test("in a project, it adds to the end of .gitignore and .env, says so, and keeps the rest", async () => {
  const old = { ".gitignore": "/node_modules\r\n.env*\r\nbuild", ".env": "A=1", ".env.example": "A=" };
  const cwd = repositoryWith({ ...old, "agent.test.ts": "// mine" });
  const { stdout } = await init(cwd);
  expect(filesIn(cwd)).toEqual({
    ".gitignore": `${old[".gitignore"]}\r\n.wakeloop/\r\ncdk.out/\r\n`,
    ".env": expect.stringMatching(/^A=1\nWAKELOOP_TOKEN=[\w-]{32}\n$/),
    ".env.example": "A=",
    "agent.test.ts": "// mine",
    "agent.ts": expect.stringContaining('runOn: "laptop"'),
  });
  expect(stdout).toMatch(/Added \.wakeloop\/, cdk\.out\/ to the end of \.gitignore.*Added a random WAKELOOP_TOKEN/s);
});

test("it puts no token in a .env that git tracks", async () => {
  const cwd = repositoryWith({ ".env": "A=1\n" });
  expect((await init(cwd)).stderr).toContain("git rm --cached .env");
  expect(read(cwd, ".env")).toBe("A=1\n");
});

test("an agent that is there stays, and gets no test that was written for another", async () => {
  const cwd = repositoryWith({ "agent.ts": "// mine" });
  await init(cwd);
  expect([read(cwd, "agent.ts"), existsSync(join(cwd, "agent.test.ts"))]).toEqual(["// mine", false]);
});

test("with no terminal it asks nothing, and a folder that holds other things is not made a repository", async () => {
  const cwd = folderWith({ "diary.txt": "" });
  const { code, stdout } = await wakeloop(["init"], { cwd });
  expect([code, stdout, existsSync(join(cwd, ".git"))]).toEqual([0, expect.stringContaining("  git init\n"), false]);
});

test.each([
  ["My Café (v2)", "my-cafe-v2"],
  ["_2048_", "2048"],
  ["项目", "reviewer"],
  [`${"a".repeat(31)} ${"b".repeat(30)}`, "a".repeat(31)],
])("in the folder %s, the agent is named %s", async (folder, name) => {
  const cwd = join(folderWith({ [`${folder}/package.json`]: "{}" }), folder);
  await init(cwd);
  expect(read(cwd, "agent.ts")).toContain(`name: "${name}",`);
});

test("in a terminal it asks until an answer will do, takes Enter for the default, and writes nothing if left", async () => {
  const cwd = folderWith();
  const answering = (input) => startWakeloop(["init"], { cwd, env: AS_TERMINAL, input }).ended;
  expect(await answering("\rhelper\r")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("Nothing was written"),
  });
  expect(readdirSync(cwd)).toEqual([]);
  expect(await answering("\rtwo words\rhelper\r\r\r")).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("letters"),
  });
  expect([read(cwd, "agent.ts"), existsSync(join(cwd, ".git"))]).toEqual([expect.stringContaining('"helper"'), true]);
});

test.each([
  ["Anthropic", ["ANTHROPIC_API_KEY"]],
  ["bedrock", []],
])("the answer %s gives an agent that speaks Messages, and asks for %j", async (provider, keys) => {
  const cwd = folderWith();
  const { stdout } = await startWakeloop(["init"], { cwd, env: AS_TERMINAL, input: `\r\rclaude\r${provider}\r\r` })
    .ended;
  expect([stdout.includes("wakeloop doctor"), stdout.includes("demo")]).toEqual([true, false]);
  expect(Object.keys(parse(read(cwd, ".env")))).toEqual([...keys, "WAKELOOP_TOKEN", "WAKELOOP_ALARM_EMAIL"]);
  // Apart from its .env, which loading would put into this process.
  const { agent } = await loadProject(join(folderWith({ "agent.ts": read(cwd, "agent.ts") }), "agent.ts"));
  expect(modelSettings(agent.model, {})).toMatchObject({ provider: provider.toLowerCase(), api: "messages" });
});

const EXAMPLES = Object.keys(TEMPLATES).filter((name) => name !== DEFAULT_TEMPLATE);
const installsIn = (stdout) => stdout.match(/(?<=^ {2})(npm install|pnpm add|yarn add) .*/gm);
/** As npm leaves a project after it has installed Wakeloop, whose own dependencies it hoists. */
const INSTALLED = {
  "package.json": '{ "dependencies": { "wakeloop": "*" } }',
  ...Object.fromEntries(["wakeloop", "zod", "esbuild", "jose"].map((name) => [`node_modules/${name}/.keep`, ""])),
};
const IMPORTS = {
  ...Object.fromEntries(["assistant", "support", "on-call", "research"].map((name) => [name, "zod@4"])),
  "web-chat": "@ai-sdk/react@3 ai@6 esbuild@0.28 jose@6 react@19 react-dom@19 zod@4",
};

test.each(EXAMPLES)("the template %s gets its name, its provider, its secrets and its packages", async (template) => {
  const cwd = join(folderWith({ "mine/.gitignore": "" }), "mine");
  write(cwd, INSTALLED);
  const { code, stdout } = await init(cwd, "--template", template, "--provider", "anthropic");
  expect([code, installsIn(stdout)]).toEqual([
    0,
    [IMPORTS[template] && `npm install ${IMPORTS[template]}`, "npm install --save-dev vitest@4"].filter(Boolean),
  ]);
  const [values, example] = [parse(read(cwd, ".env")), parse(read(cwd, ".env.example"))];
  expect(example).toEqual(Object.fromEntries(Object.keys(values).map((name) => [name, ""])));

  // Loading would put .env into this process, and find only the empty packages.
  for (const name of [".env", "node_modules"]) renameSync(join(cwd, name), join(cwd, `${name}.away`));
  const { agent } = await loadProject(join(cwd, "agent.ts"));
  expect(agent).toMatchObject({ name: "mine", model: { provider: "anthropic" } });
  const needed = new Set([...secretsOf(agent, {}).map(({ name }) => name), "WAKELOOP_ALARM_EMAIL"]);
  expect(new Set(Object.keys(values))).toEqual(needed);
});

test("a template is its example, less the test that would ask a real provider, and a second init changes nothing", async () => {
  const cwd = join(folderWith({ "support/package.json": "{}" }), "support");
  const paths = (await init(cwd, "--template", "Support")).stdout.match(/(?<=^Wrote )[^.].*(?=\.$)/gm);
  const example = join(CHECKOUT, "examples/support");
  const tracked = git(example, "ls-files").trim().split("\n");
  expect(paths.toSorted()).toEqual(tracked.filter((path) => path !== "evals.test.ts"));
  for (const path of paths) expect(read(cwd, path)).toBe(read(example, path));
  expect(await init(cwd, "--template", "support")).toMatchObject({
    code: 0,
    stdout: expect.not.stringMatching(/^(Wrote|Added) /m),
  });
});

test("where a template's file or folder is taken, it names each and writes nothing", async () => {
  const old = { "tools.ts": "// mine", help: "A file." };
  const cwd = folderWith(old);
  expect(await init(cwd, "--template", "support")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("would overwrite help, tools.ts, so nothing was written"),
  });
  expect([filesIn(cwd), existsSync(join(cwd, ".git"))]).toEqual([old, false]);
});

test("in a pnpm project with TypeScript and a .env, a template fits in, and asks only for what is lacking", async () => {
  const cwd = folderWith({
    ...INSTALLED,
    "package.json": '{ "dependencies": { "wakeloop": "*", "zod": "*" } }',
    "pnpm-lock.yaml": "",
    "tsconfig.json": "{}",
    ".env": "WAKELOOP_TOKEN=mine\n",
  });
  expect(installsIn((await init(cwd, "--template", "on-call")).stdout)).toEqual(["pnpm add --save-dev vitest@4"]);
  expect(read(cwd, ".env")).toMatch(/^WAKELOOP_TOKEN=mine\nALERTS_SECRET=[\w-]{32}\n$/);
  expect(read(cwd, "agent.ts")).toContain('from "./tools.js";');
});

test("a folder with the name of a template's sub-agent does not give it to the agent", async () => {
  const cwd = join(folderWith({ "researcher/package.json": "{}" }), "researcher");
  await init(cwd, "--template", "research");
  expect(read(cwd, "agent.ts")).toBe(read(CHECKOUT, "examples/research/agent.ts"));
});

test("the help, an unknown name and the question each list the templates", async () => {
  const cwd = folderWith();
  const [help, unknown] = [await init(cwd, "--help"), await init(cwd, "--template", "constructor")];
  expect([unknown.code, readdirSync(cwd)]).toEqual([1, []]);
  const asked = await startWakeloop(["init"], { cwd, env: AS_TERMINAL, input: "oncall\rOn-Call\r\r\r\r" }).ended;
  for (const text of [help.stdout, unknown.stderr, asked.stderr])
    for (const name of Object.keys(TEMPLATES)) expect(text).toMatch(new RegExp(`^  ${name}  +\\w+ `, "m"));
  expect(read(cwd, "agent.ts")).toContain("rollBack");
});
