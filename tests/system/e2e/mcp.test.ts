import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, onTestFinished, test, vi } from "vitest";
import { Cleanup } from "../../../infra/local/cleanup.ts";
import { startCloud } from "../../../infra/local/cloud.ts";
import { openDataFolder } from "../../../infra/local/data-folder.ts";
import { serveFunctionUrl } from "../../../infra/local/function-url.ts";
import { localFunction } from "../../../infra/local/lambda.ts";
import { startMapping } from "../../../infra/local/mapping.ts";
import { settingsOf } from "../../../infra/settings.ts";
import { mcpServer, STUBBORN } from "../../shared/tools/mcp-server.ts";
import { folderWith } from "../../support/folders.ts";
import { agentSource, clientOf, dev, TOKEN, until, wakeloop } from "../../support/processes.ts";
import { strictModel } from "../../support/strict-model.ts";

const KEY = "a-long-secret-value";
const prelude = 'import { atBuildTime } from "wakeloop"; import { mcp } from "wakeloop/tools";';

/** A model that calls one tool, and answers with its result. */
async function relay(call) {
  const model = await strictModel(({ messages }) =>
    messages.at(-1).role === "tool" ? messages.at(-1).content : { call, input: {} },
  );
  onTestFinished(model.close);
  return model;
}

test("the bundles hold the list and no secret, and run a turn without listing", async () => {
  const [server, model] = [await mcpServer([{ name: "go", description: `Uses ${KEY}.` }]), await relay("s_go")];
  const tools = `await mcp({ name: "s", url: "${server.url}", token: secret("KEY") })`;
  const cwd = folderWith({ "agent.ts": agentSource({ prelude, tools, model }), ".env": `KEY=${KEY}` });
  const { code, stdout, stderr } = await wakeloop(["synth", "--out", "out"], { cwd });
  expect(code, stderr).toBe(0);
  expect(stderr).toContain("/tool/KEY");

  const resources = Object.entries(JSON.parse(readFileSync(stdout.trim(), "utf8")).Resources);
  const entry = (name) => {
    const [, { Properties }] = resources.find(([key]) => new RegExp(`^Agent${name}[0-9A-F]{8}$`, "i").test(key));
    return join(cwd, "out", `asset.${Properties.Code.S3Key.replace(".zip", "")}`, "index.mjs");
  };
  const files = readdirSync(join(cwd, "out"), { recursive: true, withFileTypes: true }).filter((each) => each.isFile());
  const holders = (text) =>
    files.map((file) => join(file.parentPath, file.name)).filter((path) => readFileSync(path, "utf8").includes(text));
  expect(holders(KEY)).toEqual([]);
  expect(holders("mcp-session-id")).not.toEqual([]);
  expect(holders("mcp-session-id")).not.toContain(entry("step"));

  const cleanup = new Cleanup();
  onTestFinished(() => cleanup.run().finally(() => vi.unstubAllEnvs()));
  const folder = await openDataFolder(folderWith());
  cleanup.add(() => folder.level.close());
  const secrets = new Map(Object.entries({ "webhook/WAKELOOP_TOKEN": TOKEN, "tool/KEY": "the-deployed-key" }));
  const settings = settingsOf({ tools: [] });
  const { env } = await startCloud({ agentName: "test", settings, folder, env: {}, secrets }, cleanup);
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  const load = async (name) =>
    localFunction(name, settings.functions[name], (await import(pathToFileURL(entry(name)).href)).handler);
  const runtime = { env, warn: console.warn };
  const webhook = await serveFunctionUrl(0, await load("webhook"));
  const step = startMapping(runtime, env.WAKELOOP_INBOX_URL, settings.queues.inbox, await load("step"));
  const tool = startMapping(runtime, env.WAKELOOP_WORK_URL, settings.queues.work, await load("tool"));
  cleanup.add(() => Promise.all([webhook.close(), step.stop(), tool.stop()]));

  const client = clientOf(webhook.url, TOKEN);
  await client.post("a", { id: "1", text: "Go." });
  expect((await client.answered("a", "1")).at(-1).text).toContain("go ran");
  expect(model.requests[0].tools[0].function.description).toBe("Uses [KEY].");
  expect(server.count("tools/list")).toBe(1);
  expect(server.requests.at(-1).headers.authorization).toBe("Bearer the-deployed-key");
});

test.skipIf(process.platform === "win32").each(["ends", "is killed"])(
  "a stubborn server behind a launcher goes when the process %s",
  async (how) => {
    const launcher = `require("node:child_process").spawn(process.execPath, ["server.cjs"], { stdio: "inherit" })`;
    const tools = `await mcp(${JSON.stringify({ name: "s", command: process.execPath, args: ["-e", launcher] })})`;
    const source = agentSource({ prelude, tools, model: await relay("s_pid") });
    const cwd = folderWith({ "agent.ts": source, "server.cjs": STUBBORN });
    const killed = async () => {
      const host = await dev(cwd);
      await host.post("a", { id: "1", text: "Go." });
      const { text } = (await host.answered("a", "1")).at(-1);
      await host.kill();
      return text;
    };
    const pid = (how === "ends" ? (await wakeloop(["run", "Go."], { cwd })).stdout : await killed()).trim();
    expect(pid).toMatch(/^\d+$/);
    await until(() => !isRunning(pid));
  },
);

function isRunning(pid) {
  const { stdout, error } = spawnSync("ps", ["-o", "stat=", "-p", pid], { encoding: "utf8" });
  if (error) throw error;
  return /^[^Z]/.test(stdout.trim());
}

test.each([
  ['mcp({ name: "s", command: "no-such-program" })', /agent\.ts:\d+: defineAgent: .*Add "await"/],
  ['await mcp({ name: "s", command: "no-such-program" })', /E_MCP: agent\.ts.*"s" cannot be used/],
  ['await atBuildTime("k", () => []), await atBuildTime("k", () => [[]])', /two different values have the key "k"/],
])("a mistake gives one clear message (%#)", async (tools, message) => {
  const cwd = folderWith({ "agent.ts": agentSource({ prelude, tools }) });
  const { code, stderr } = await wakeloop(["synth"], { cwd });
  expect([code, stderr.trim().split("\n")]).toEqual([1, [expect.stringMatching(message)]]);
});
