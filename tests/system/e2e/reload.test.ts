import { existsSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { folderWith, write } from "../../support/folders.ts";
import { agentSource, clientOf, dev, startWakeloop, until, wakeloop } from "../../support/processes.ts";
import { strictModel } from "../../support/strict-model.ts";

const saying = (expression, more = "", name = "show") =>
  `defineTool({ name: "${name}", description: "Show.", ${more} run: async (_, ctx) => ${expression} })`;

/** `dev` on these files. `edit` makes a change, and returns what `dev` has to say of it. */
async function start(files, env, args) {
  const cwd = folderWith(files);
  const host = await dev(cwd, env, args);
  const edit = async (change) => {
    const known = host.stderr.length;
    if (typeof change === "function") change();
    else write(cwd, change);
    await until(() => /^(Reloaded|Not reloaded)/m.test(host.stderr.slice(known)));
    return host.stderr.slice(known);
  };
  const send = async (text, client = host) => (await (await client.post("s", { text })).json()).id;
  const ask = async (text, client = host) => (await client.answered("s", await send(text, client))).at(-1).text;
  return { cwd, host, edit, send, ask };
}

test("an edit to the agent or to what it imports is served on the same port, in the same session", async () => {
  const source = (text) => agentSource({ prelude: 'import { word } from "./lib/word.ts";', tools: saying(text) });
  const word = (text) => `export const word = "${text}";`;
  const { cwd, host, edit, ask } = await start({ "agent.ts": source("word"), "lib/word.ts": word("one") });
  expect(await ask("show")).toMatch(/one$/);

  expect(await edit({ "lib/word.ts": word("two") })).toContain("Reloaded test.");
  expect(await ask("show")).toMatch(/two$/);
  for (const mark of ["!", "?"]) {
    write(cwd, { "agent.ts~": source(`word + "${mark}"`) });
    await edit(() => renameSync(join(cwd, "agent.ts~"), join(cwd, "agent.ts")));
    expect(await ask("show")).toContain(`two${mark}`);
  }
  expect((await host.read("s")).messages).toHaveLength(8);
  expect((await host.kill("SIGTERM")).code).toBe(0);
});

test("a skill is found from any working directory, and is read again when it changes", async () => {
  const skill = (name, body) => `---\nname: ${name}\ndescription: Helps.\n---\n${body}`;
  const tools = `${saying('(await runTool(loader, { name: "tea" }).next()).value.origin')}, loader`;
  const prelude = 'import { runTool } from "wakeloop"; import { loader } from "./lib/loader.ts";';
  const files = {
    "app/agent.ts": agentSource({ prelude, tools }),
    "app/lib/loader.ts":
      'import { skills } from "wakeloop/tools"; export const loader = skills({ folder: "../skills" });',
    "app/skills/tea/SKILL.md": skill("tea", "Boil."),
  };
  const { edit, ask } = await start(files, {}, ["--agent", "app/agent.ts"]);
  expect(await ask("show")).toMatch(/Boil\.$/);
  expect(await edit({ "app/skills/tea/SKILL.md": skill("tea", "Steep.") })).toContain("Reloaded");
  expect(await edit({ "app/skills/milk/notes.md": "" })).toMatch(/milk has no SKILL\.md.*Not reloaded/s);
  expect(await ask("show")).toMatch(/Steep\.$/);
  expect(await edit({ "app/skills/milk/SKILL.md": skill("milk", "Pour.") })).toContain("Reloaded");
});

test("documents are found from any working directory, and are indexed again when they change", async () => {
  const tools = `${saying('(await runTool(help, { query: "tea" }).next()).value.origin')}, help`;
  const prelude = `import { runTool } from "wakeloop"; import { knowledge } from "wakeloop/tools";
    const help = knowledge({ folder: "help" });`;
  const files = { "app/agent.ts": agentSource({ prelude, tools }), "app/help/a.md": "Boil tea." };
  const { edit, ask } = await start(files, {}, ["--agent", "app/agent.ts"]);
  expect(await ask("show")).toMatch(/Boil tea\.$/);
  expect(await edit({ "app/help/a.md": "" })).toMatch(/holds no document with text.*Not reloaded/s);
  expect(await edit({ "app/help/new/b.html": "<p>Steep tea." })).toContain("Reloaded");
  expect(await ask("show")).toMatch(/new\/b\.html\]\nSteep tea\.$/);
});

test("a broken edit is reported, the old code and its variables stay, and the mend is noticed", async () => {
  const good = agentSource({ tools: saying("process.env.WORD") });
  const { cwd, edit, ask } = await start({ "agent.ts": good, ".env": "WORD=old" });
  for (const [change, message] of [
    [{ "agent.ts": "export default {{" }, /E_AGENT_BUILD: agent\.ts:1:/],
    [{ ".env": "WORD=new" }, /E_AGENT_BUILD/],
    [() => rmSync(join(cwd, "agent.ts")), /E_AGENT_MISSING/],
    [{ "agent.ts": agentSource({ options: "limts: {}," }) }, /Did you mean "limits"\?/],
    [{ "agent.ts": agentSource({ tools: saying("1", 'secrets: { a: secret("ABSENT") },') }) }, /ABSENT is not set/],
    [{ "agent.ts": good.replace('"test"', '"other"') }, /E_RESTART: .*"other"/],
    [{ "agent.ts": `import "./later/file.ts";\n${good}` }, /Could not resolve "\.\/later\/file\.ts"/],
    [{ "later/file.ts": 'import "a-package";' }, /Could not resolve "a-package"/],
  ]) {
    const said = await edit(change);
    expect([said, await ask("show")]).toEqual([expect.stringMatching(message), expect.stringMatching(/old$/)]);
  }
  expect(await edit({ "node_modules/a-package/index.js": "" })).toContain("Reloaded");
  expect(await ask("show")).toMatch(/new$/);
});

test("an agent that never finishes loading does not keep the next edit out", async () => {
  const { host, cwd, edit, ask } = await start({ "agent.ts": agentSource() });
  write(cwd, { "agent.ts": agentSource({ prelude: 'console.log("stuck"); await new Promise(() => {});' }) });
  await until(() => host.stdout.includes("stuck"));
  expect(await edit({ "agent.ts": agentSource({ tools: saying('"free"') }) })).toContain("Reloaded");
  expect(await ask("show")).toMatch(/free$/);
});

test("a value that is changed, added or removed in .env takes effect, and the shell's still wins", async () => {
  const model = await strictModel(() => "From the real one.");
  onTestFinished(model.close);
  const tools = saying(
    "[ctx.secrets.key, process.env.PLAIN, process.env.OWN].join()",
    'secrets: { key: secret("KEY") },',
  );
  const { host, edit, ask } = await start(
    { "agent.ts": agentSource({ tools }), ".env": "WAKELOOP_TOKEN=first\nKEY=a\nPLAIN=b\nOWN=file" },
    { WAKELOOP_TOKEN: null, OPENAI_BASE_URL: null, OWN: "shell" },
  );
  const [first, second] = [clientOf(host.url, "first"), clientOf(host.url, "second")];
  expect(await ask("show", first)).toMatch(/a,b,shell$/);

  const base = "WAKELOOP_TOKEN=second\nKEY=c\n";
  await edit({ ".env": base });
  expect((await first.post("s", { text: "show" })).status).toBe(401);
  expect(await ask("show", second)).toMatch(/c,,shell$/);

  expect(await edit({ ".env": `${base}OPENAI_MODEL=m\nOPENAI_BASE_URL=${model.url}` })).toContain("Using m at");
  expect(await ask("Hello", second)).toBe("From the real one.");
  expect(await edit({ ".env": base })).toContain("Using the demo model");
  expect(await ask("Hello", second)).toContain("scripted demo");
  expect(await edit({ ".env": `${base}AWS_ENDPOINT_URL_SQS=${model.url}` })).toMatch(/E_RESTART: AWS_ENDPOINT_URL_SQS/);
});

test("a call under way ends on the old code, once, and its turn is answered", async () => {
  const source = (version) =>
    agentSource({
      prelude: 'import { appendFileSync, existsSync } from "node:fs";',
      tools: saying(`{
        appendFileSync("calls", "${version} ");
        while (!existsSync("go")) await new Promise((wake) => setTimeout(wake, 20));
        return "${version}, aborted: " + ctx.signal.aborted;
      }`),
    });
  const { cwd, host, edit, send, ask } = await start({ "agent.ts": source("old") });
  const id = await send("show");
  await until(() => existsSync(join(cwd, "calls")));
  expect(await edit({ "agent.ts": source("new") })).toContain("Reloaded");
  write(cwd, { go: "" });
  expect((await host.answered("s", id)).at(-1).text).toContain("old, aborted: false");
  expect(await ask("show")).toContain("new, aborted: false");
  expect(readFileSync(join(cwd, "calls"), "utf8")).toBe("old new ");
});

test("a channel's own module, and a new heartbeat, are reloaded", async () => {
  const module = (
    text,
  ) => `export const receiver = { receive: () => ({ incoming: [], response: new Response("${text}") }) };
    export const courier = { send() {} };`;
  const source = (options) =>
    agentSource({ prelude: 'import { channel } from "wakeloop/channels";', options }).replace(
      "channels: [",
      'channels: [channel({ name: "own", module: "./own.ts" }), ',
    );
  const { cwd, host, edit } = await start({ "agent.ts": source(""), "own.ts": module("one") });
  const hook = async () => (await fetch(`${host.url}/webhooks/own`, { method: "POST", body: "{}" })).text();
  expect(await hook()).toBe("one");
  await edit({ "own.ts": module("two") });
  expect(await hook()).toBe("two");

  await edit({
    "agent.ts": source('heartbeats: [heartbeat({ name: "pulse", every: "30m", prompt: "Look.", to: "http:ops" })],'),
  });
  expect((await wakeloop(["schedules"], { cwd })).stdout).toContain("pulse");
});

test("the old version's MCP server is ended", async () => {
  const server = `require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
    const { id, method, params } = JSON.parse(line);
    const result = {
      initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "a", version: "1" } },
      "tools/list": { tools: [{ name: "pid", inputSchema: { type: "object" } }] },
      "tools/call": { content: [{ type: "text", text: "pid " + process.pid }] },
    }[method];
    const reply = result ? { result } : { error: { code: -32601, message: "No such method" } };
    if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...reply }));
  });`;
  const source = agentSource({
    prelude: 'import { mcp } from "wakeloop/tools";',
    tools: 'await mcp({ name: "own", command: process.execPath, args: ["server.cjs"], approval: "never" })',
  });
  const { edit, ask } = await start({ "agent.ts": source, "server.cjs": server });
  const pid = async () => Number(/pid (\d+)/.exec(await ask("own_pid"))[1]);
  const isAlive = (id) => {
    try {
      return process.kill(id, 0);
    } catch {
      return false;
    }
  };
  const old = await pid();
  await edit({ "agent.ts": `${source}\n` });
  await until(() => !isAlive(old));
  expect(isAlive(await pid())).toBe(true);
});

test("run gets the code that was saved just before it, or a warning that says why not", async () => {
  const slowInDev = 'if (process.argv.includes("dev")) await new Promise((wake) => setTimeout(wake, 2000));';
  const { cwd } = await start({ "agent.ts": agentSource({ tools: saying('"old"') }), "lib/keep": "" });
  const run = (source) => {
    write(cwd, { "agent.ts": source });
    return wakeloop(["run", "show", "--agent", "../agent.ts", "--data", "../.wakeloop"], { cwd: join(cwd, "lib") });
  };
  const fresh = await run(agentSource({ prelude: slowInDev, tools: saying('"new"') }));
  expect([fresh.stdout, fresh.stderr]).toEqual([
    expect.stringMatching(/new\n$/),
    expect.not.stringContaining("Warning"),
  ]);
  expect(await run(agentSource({ tools: saying("1", 'secrets: { a: secret("ABSENT") },') }))).toMatchObject({
    stdout: expect.stringMatching(/new\n$/),
    stderr: expect.stringMatching(/Joining.*older version.*ABSENT is not set/s),
  });
});

test("a worker reloads with the dev that it serves", async () => {
  const source = (name) => agentSource({ tools: saying(`"${name} in " + process.argv[2]`, 'runOn: "laptop",', name) });
  const { cwd, edit, ask } = await start({ "agent.ts": source("first") }, {}, ["--workers"]);
  const worker = startWakeloop(["worker", "laptop", "--data", ".wakeloop"], { cwd });
  await until(() => worker.stdout.includes("ready"));
  expect(await ask("first")).toContain("first in worker");
  await edit({ "agent.ts": source("second") });
  expect(await ask("second")).toContain("second in worker");
  expect((await worker.kill("SIGTERM")).code).toBe(0);
});
