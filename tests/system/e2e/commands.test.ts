import { request } from "node:http";
import { describe, expect, onTestFinished, test } from "vitest";
import { serve } from "../../../infra/local/loopback.ts";
import { folderWith, repositoryWith, write } from "../../support/folders.ts";
import { agentSource, dev, startWakeloop, TOKEN, until, wakeloop } from "../../support/processes.ts";
import { strictModel } from "../../support/strict-model.ts";

const plain = () => folderWith({ "agent.ts": agentSource() });

async function modelThat(respond) {
  const model = await strictModel(respond);
  onTestFinished(model.close);
  return model;
}

describe("a mistake gets one clear message and no stack trace", () => {
  const oneLine = (pattern) => ({
    code: 1,
    stdout: "",
    stderr: expect.stringMatching(new RegExp(`^${pattern.source}.*\\n$`)),
  });

  test.each([
    ["is missing", undefined, /E_AGENT_MISSING: .*agent\.ts.*--agent/],
    ["has a syntax error", "const a = 1;\nexport default {{", /E_AGENT_BUILD: agent\.ts:2:\d+: /],
    ["imports what is not there", 'import "no-such-package";', /E_AGENT_BUILD: .*no-such-package.*install/],
    ["imports a name that we lack", 'import { nope } from "wakeloop"; nope();', /E_AGENT_LOAD: .*nope/],
    ["throws", "const a: number = 1;\n\nthrow new Error('boom');", /E_AGENT_LOAD: agent\.ts:3 .*boom/],
    ["exports something else", "export default {};", /E_AGENT_EXPORT: .*export default defineAgent/],
    ["has an unknown option", agentSource({ options: "limit: 1," }), /E_DEFINITION: agent\.ts:5: .*"limit".*limits/],
  ])("agent.ts %s", async (_case, source, message) => {
    const cwd = folderWith(source === undefined ? {} : { "agent.ts": source });
    expect(await wakeloop(["dev"], { cwd })).toEqual(oneLine(message));
  });

  test("a secret is missing", async () => {
    expect(await wakeloop(["dev"], { cwd: plain() })).toEqual(
      oneLine(/E_SECRET_MISSING: WAKELOOP_TOKEN is not set.*\.env/),
    );
  });

  test("a key has no model", async () => {
    const env = { OPENAI_API_KEY: "a-key", OPENAI_BASE_URL: "http://127.0.0.1:1" };
    expect(await wakeloop(["run", "Hello"], { cwd: plain(), env })).toEqual(oneLine(/E_MODEL_MISSING: .*OPENAI_MODEL/));
  });

  test.each(["/approve", "/deny 2", " /STOP ", "/new"])("run %s names no session", async (command) => {
    expect(await wakeloop(["run", command], { cwd: plain() })).toEqual(oneLine(/E_USAGE: .*--session ID/));
  });

  test("the port is busy", async () => {
    const other = await serve(0, () => {});
    onTestFinished(other.close);
    const args = ["dev", "--port", new URL(other.url).port];
    expect(await wakeloop(args, { cwd: plain(), env: { WAKELOOP_TOKEN: TOKEN } })).toEqual(
      oneLine(/E_PORT: .*in use.*--port/),
    );
  });

  test("the data folder is in use", async () => {
    const cwd = plain();
    await dev(cwd);
    const env = { WAKELOOP_TOKEN: TOKEN };
    expect(await wakeloop(["dev", "--port", "0"], { cwd, env })).toEqual(oneLine(/E_DATA_IN_USE: .*--data/));
  });

  test.each([
    ["is a file", { ".wakeloop": "" }, /E_DATA: .*--data/],
    ["is from a later release", { ".wakeloop/wakeloop-data.json": '{"format":99}' }, /E_FORMAT_NEWER: .*Upgrade/],
  ])("the data folder %s", async (_case, files, message) => {
    const cwd = folderWith({ "agent.ts": agentSource(), ...files });
    expect(await wakeloop(["run", "Hello"], { cwd })).toEqual(oneLine(message));
  });
});

test("run prints the answer alone on stdout, and needs no channel secret", async () => {
  const cwd = repositoryWith({ "agent.ts": agentSource({ tools: "gitDiff()" }), "a.ts": "" });
  write(cwd, { "a.ts": "export function greet(): void;\nexport function greet() {}\n" });
  const { code, stdout, stderr } = await wakeloop(["run", "Write a commit message."], { cwd });
  expect(stdout).toMatch(/^Update a\.ts \(\+2 -0\)\n.*defines greet\n.*更新 a\.ts/s);
  expect(stderr).toContain("scripted");
  expect(code).toBe(0);
});

test.each([["run", "Hello"], ["chat"]])(
  "%s reports a failed turn once, without the key, and exits with 1",
  async (...args) => {
    const model = await modelThat(
      () => (response) => response.writeHead(401).end('{"error":{"message":"Bad key sk-0123456789"}}'),
    );
    const env = { OPENAI_BASE_URL: model.url, OPENAI_MODEL: "m", OPENAI_API_KEY: "sk-0123456789" };
    const result = await wakeloop(args, { cwd: plain(), env, input: "Hello\n" });
    expect(result).toEqual({ code: 1, stdout: "", stderr: expect.stringContaining("HTTP 401: Bad key [key]") });
    expect(result.stderr.match(/HTTP 401/g)).toHaveLength(1);
  },
);

test("a turn that fails in a running dev is traced by its reference, though others have followed it", async () => {
  const model = await modelThat(({ messages }) =>
    messages.at(-1).content.includes("Break") ? (response) => response.writeHead(401).end("Bad key") : "Fine.",
  );
  const cwd = folderWith({ "agent.ts": agentSource({ model }) });
  await dev(cwd);
  const run = (text, session) => wakeloop(["run", text, "--session", session], { cwd });
  const [, reference] = /For the cause, run: wakeloop trace (\S+)/.exec((await run("Break", "a")).stderr);
  await Promise.all([run("Later", "a"), run("Elsewhere", "b")]);

  const { session, turns } = JSON.parse((await wakeloop(["trace", reference, "--json"], { cwd })).stdout);
  expect([session, turns.map(({ request }) => request)]).toEqual(["http:a", ["Break"]]);
  expect(JSON.stringify(turns)).toContain("HTTP 401");
  expect((await wakeloop(["trace", "turn_0"], { cwd })).stderr).toMatch(
    /^E_NO_SESSION: The reference turn_0 is not in/,
  );
});

test("the demo model gives the command's own hint on how to get a real one", async () => {
  const { stdout, stderr } = await wakeloop(["run", "Hello"], { cwd: plain() });
  expect(stdout).toContain(/^For a real .*/m.exec(stderr)[0]);
});

test("run --image shows the model each image, and refuses a file that is none", async () => {
  const model = await modelThat(() => "Two dots.");
  const [png, gif] = [Buffer.from("89504e470d0a1a0a00ff", "hex"), Buffer.from("GIF89a")];
  const cwd = folderWith({ "agent.ts": agentSource({ model }), "a.png": png, "misnamed.jpg": gif });
  const run = (...files) => wakeloop(["run", "What?", ...files.flatMap((file) => ["--image", file])], { cwd });

  expect(await run("a.png", "misnamed.jpg")).toMatchObject({ code: 0, stdout: "Two dots.\n" });
  expect(model.requests[0].messages.at(-1).content).toEqual([
    { type: "text", text: "What?" },
    { type: "image_url", image_url: { url: `data:image/png;base64,${png.toString("base64")}` } },
    { type: "image_url", image_url: { url: `data:image/gif;base64,${gif.toString("base64")}` } },
  ]);
  expect(await run("a.png", "agent.ts")).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^E_USAGE: agent\.ts is not a PNG/),
  });
  expect(await run("absent.png")).toMatchObject({ code: 1, stderr: expect.stringMatching(/^E_USAGE: .*absent\.png/) });
  expect(model.requests).toHaveLength(1);
});

test("run makes a model's terminal escapes inert", async () => {
  const model = await modelThat(() => "a\u001b[2Jb");
  const { stdout } = await wakeloop(["run", "Hello"], { cwd: folderWith({ "agent.ts": agentSource({ model }) }) });
  expect(stdout).toBe("a\ufffd[2Jb\n");
});

test("Ctrl-C stops the turn of run", async () => {
  const tools = `defineTool({ name: "wait", description: "Wait.", async *run(_, { signal }) {
    yield toolReturn("for ever", { category: "progress" });
    await new Promise((stop) => signal.addEventListener("abort", stop));
  } })`;
  const run = startWakeloop(["run", "wait"], { cwd: folderWith({ "agent.ts": agentSource({ tools }) }) });
  await until(() => run.stderr.includes("wait for ever"));
  expect(await run.kill("SIGINT")).toEqual({ code: 130, stdout: "", stderr: expect.stringContaining("Stopped.") });
});

test("chat keeps its session from one start to the next, and joins a running dev", async () => {
  const model = await modelThat(
    ({ messages }) => `That makes ${messages.filter(({ role }) => role === "assistant").length + 1}.`,
  );
  const cwd = folderWith({ "agent.ts": agentSource({ model }) });
  expect((await wakeloop(["chat"], { cwd, input: "one\r\n\r\ntwo\r\n" })).stdout).toBe(
    "That makes 1.\nThat makes 2.\n",
  );
  const host = await dev(cwd);
  const { stdout } = await wakeloop(["chat"], { cwd, input: "three\n/new\nfour\n/quit\nfive" });
  expect(stdout).toBe("That makes 3.\nStarted a new conversation.\nThat makes 1.\n");
  expect((await host.read("chat")).messages).toHaveLength(10);
  expect((await host.kill("SIGTERM")).code).toBe(0);
});

const utf16 = (text) => Buffer.from(`\ufeff${text}`, "utf16le");

test.each([
  ["a byte order mark and CRLF", (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`],
  ["UTF-16", utf16],
])("agent.ts and .env read the same with %s", async (_case, save) => {
  const tools = `defineTool({ name: "show", description: "Show.", secrets: { word: secret("WORD") },
    run: (_, ctx) => \`\${ctx.secrets.word.toUpperCase()} 中文 \${import.meta.url.split("/").at(-1)} \${other}\` })`;
  const cwd = folderWith({
    "agent.ts": save(agentSource({ tools, prelude: 'import { other } from "./lib/other.js";' })),
    "lib/other.ts": 'export const other: string = import.meta.url.split("/").at(-1)!;',
    ".env": save('WORD = "hello there" # a comment\n'),
  });
  expect((await wakeloop(["run", "show"], { cwd })).stdout).toContain("HELLO THERE 中文 agent.ts other.ts");
});

test("AGENT.TS and .env read the same when an old Notepad has saved them as Windows-1252", async () => {
  const tools = `defineTool({ name: "show", description: "Show.", run: () => "café " + process.env.WORD })`;
  const save = (text) => Buffer.from(text, "latin1");
  const cwd = folderWith({ "AGENT.TS": save(agentSource({ tools })), ".env": save("WORD=crème\r\n") });
  expect((await wakeloop(["run", "show", "--agent", "AGENT.TS"], { cwd })).stdout).toContain("café crème");
});

test("dev refuses foreign hosts and origins, and bodies over Lambda's own limit", async () => {
  const { url, post } = await dev(plain());
  const status = (headers) =>
    new Promise((resolve) => request(`${url}/health`, { headers }, (r) => resolve(r.resume().statusCode)).end());
  expect(await status({})).toBe(200);
  expect(await status({ host: "rebound.example" })).toBe(403);
  expect(await status({ origin: "https://site.example" })).toBe(403);
  expect((await post("s", { text: "a".repeat(1024 * 1024) })).status).toBe(413);
  expect((await post("s", { text: "a".repeat(7 * 1024 * 1024) })).status).toBe(413);
});

test.each(["dev", "run", "chat", "synth", "pause", "resume"])(
  "%s --help shows its options and an example",
  async (command) => {
    const { code, stdout } = await wakeloop([command, "--help"]);
    expect(stdout).toMatch(new RegExp(`--agent <file>.*Examples:\\n  wakeloop ${command}`, "s"));
    expect(code).toBe(0);
  },
);
