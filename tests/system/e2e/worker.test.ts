import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Template } from "aws-cdk-lib/assertions";
import { expect, onTestFinished, test } from "vitest";
import { serve } from "../../../infra/local/loopback.ts";
import { ssmListener } from "../../../infra/local/services/ssm.ts";
import { connect } from "../../../shared/aws/connect.ts";
import { callsIn } from "../../../shared/engine/state.ts";
import { CallClaim } from "../../../shared/storage/claims.ts";
import { Logs } from "../../../shared/storage/log.ts";
import { sendTo } from "../../../shared/storage/queue/calls.ts";
import { folderWith } from "../../support/folders.ts";
import { agentSource, dev, startWakeloop, until, wakeloop } from "../../support/processes.ts";
import { strictModel, textOf } from "../../support/strict-model.ts";
import { BROKEN_FILE, CLEARED, FIND, MEND, MENDED, projectWithTypeError, TYPE_ERROR } from "../../support/workspace.ts";

const TOOLS = `
  defineTool({
    name: "where", description: "Where.", runOn: "laptop", localOnly: "it needs a laptop", secrets: { place: secret("PLACE") },
    promptPosition: "before-input", formatPrompt: ({ state }) => state.get("place"),
    prepare: ({ state, secrets }) => state.set("place", "Prepared in " + secrets.place),
    run: (_, { secrets }) => "Ran in " + secrets.place.toUpperCase(),
  }),
  defineTool({
    name: "cloud", description: "Cloud.", promptPosition: "system", formatPrompt: ({ state }) => state.get("place"),
    prepare: ({ state }) => state.set("place", "Prepared in the cloud"), run: () => "",
  }),
  defineTool({
    name: "edit", description: "Edit.", runOn: "laptop", timeoutSeconds: 4,
    run() { appendFileSync("edits", "once"); return new Promise(() => {}); },
  })`;

async function start(workerWaitSeconds) {
  const model = await strictModel(({ messages }) => {
    const { role, content } = messages.at(-1);
    return role === "tool" ? content : { call: content };
  });
  onTestFinished(model.close);
  const options = `limits: { workerWaitSeconds: ${workerWaitSeconds} },`;
  const cwd = folderWith({
    "agent.ts": agentSource({ model, tools: TOOLS, prelude: 'import { appendFileSync } from "node:fs";', options }),
  });
  const host = await dev(cwd, { PLACE: "the host" }, ["--workers"]);
  const startWorker = async (args = ["--data", ".wakeloop"], env = {}) => {
    const run = startWakeloop(["worker", "laptop", ...args], { cwd, env: { PLACE: "the worker", ...env } });
    await until(() => run.child.exitCode !== null || run.stdout.includes("is ready"));
    return run;
  };
  const ask = async (text) => {
    const { id } = await (await host.post("s", { text })).json();
    return (await host.answered("s", id)).map((message) => message.text);
  };
  return { cwd, host, model, startWorker, ask };
}

test("a worker finds a deployed agent by its stage, and runs its calls and its prepare with its own secrets", async () => {
  const { cwd, model, startWorker, ask } = await start(60);
  const { cloudEnv } = JSON.parse(readFileSync(join(cwd, ".wakeloop/wakeloop-host.json"), "utf8"));
  const isResource = ([name]) => name.startsWith("WAKELOOP_");
  const resources = JSON.stringify({ format: 1, env: Object.fromEntries(Object.entries(cloudEnv).filter(isResource)) });
  const ssm = await serve(0, ssmListener(new Map([["/wakeloop/test/dev/resources", resources]])));
  onTestFinished(ssm.close);
  const env = {
    ...Object.fromEntries(Object.entries(cloudEnv).filter((entry) => !isResource(entry))),
    HOME: cwd,
    AWS_ENDPOINT_URL_SSM: ssm.url,
  };

  expect((await startWorker(["--stage", "prod"], env)).stderr).toMatch(/no stage "prod" in us-east-1/);
  const worker = await startWorker([], env);
  expect((await ask("where")).at(-1)).toBe("Ran in THE WORKER");
  expect(textOf(model.requests[0])).toMatch(/Prepared in the cloud.*Prepared in the worker/s);
  expect((await worker.kill("SIGTERM")).code).toBe(0);
});

test("an offline worker is a clear result, its call never runs later, and one that is killed midway repeats nothing", async () => {
  const { cwd, startWorker, ask } = await start(6);
  const edits = () => existsSync(join(cwd, "edits")) && readFileSync(join(cwd, "edits"), "utf8");
  expect((await ask("edit")).slice(1)).toEqual([
    expect.stringContaining('"wakeloop worker laptop"'),
    expect.stringMatching(/is offline.*nothing ran/),
  ]);

  const worker = await startWorker();
  expect([(await ask("where")).at(-1), edits()]).toEqual(["Ran in THE WORKER", false]);
  const answer = ask("edit");
  await until(edits);
  await worker.kill();
  expect((await answer).at(-1)).toMatch(/outcome is unknown/);
  await startWorker();
  expect([(await ask("where")).at(-1), edits()]).toEqual(["Ran in THE WORKER", "once"]);
});

test("a worker leaves when the dev that it serves has ended, and says so", async () => {
  const { host, startWorker } = await start(60);
  const worker = await startWorker();
  await host.kill("SIGTERM");
  expect(await worker.ended).toMatchObject({ code: 1, stderr: expect.stringContaining("Start the worker again") });
});

test("synth gives a worker a queue and a policy, and refuses a local tool that has none", async () => {
  const cwd = folderWith({
    "agent.ts": agentSource({ tools: TOOLS }),
    "stranded.ts": agentSource({ tools: TOOLS.replace('runOn: "laptop",', "") }),
  });
  expect(await wakeloop(["synth", "--agent", "stranded.ts"], { cwd })).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^E_LOCAL_ONLY: where cannot run on Lambda \(it needs a laptop\)\. Add runOn/),
  });
  const { stdout, stderr } = await wakeloop(["synth"], { cwd });
  const template = Template.fromString(readFileSync(stdout.trim(), "utf8"));
  template.resourceCountIs("AWS::SQS::Queue", 5);
  template.resourceCountIs("AWS::Lambda::EventSourceMapping", 2);
  const policy = JSON.stringify(template.findResources("AWS::IAM::ManagedPolicy"));
  expect(policy).toMatch(/sqs:ReceiveMessage.*AgentWorkerlaptop/);
  expect(policy).not.toMatch(/log#|\/(channel|model|tool)\//);
  expect(stderr).not.toContain("PLACE");

  for (const [args, problem] of [
    [["desktop"], /Use laptop/],
    [["laptop"], /PLACE is not set/],
  ]) {
    expect((await wakeloop(["worker", ...args, "--data", "."], { cwd })).stderr).toMatch(problem);
  }
});

test("through a worker, a turn finds a type error, edits the file and sees it clear, and a kill repeats no edit", async () => {
  const project = { ...projectWithTypeError(), runOn: "laptop", approval: "never" };
  const insert = { action: "insert", path: BROKEN_FILE, line: 0, text: "// Checked.\n" };
  const moves = [FIND, MEND, "Mended.", insert, "Cut off."].map((move) =>
    move.action ? { call: "workspace", input: move } : move,
  );
  const model = await strictModel((_request, count) => moves[count - 1]);
  onTestFinished(model.close);
  const source = (options) =>
    agentSource({
      model,
      prelude: 'import { workspace } from "wakeloop/tools";',
      tools: `workspace(${JSON.stringify(options)})`,
    });
  // This one's language server never answers, which holds a call open between its edit and its outcome.
  const mute = {
    command: process.execPath,
    args: ["-e", "process.stdin.resume()"],
    extensions: [".ts"],
    timeoutSeconds: 100,
  };
  const cwd = folderWith({ "agent.ts": source(project), "mute.ts": source({ ...project, languageServers: [mute] }) });
  const host = await dev(cwd, {}, ["--workers"]);
  const startWorker = async (file) => {
    const run = startWakeloop(["worker", "laptop", "--data", ".wakeloop", "--agent", file], { cwd });
    await until(() => run.stdout.includes("is ready"));
    return run;
  };
  const text = () => readFileSync(join(project.root, BROKEN_FILE), "utf8");
  const lastResult = (index) => model.requests[index].messages.findLast(({ role }) => role === "tool").content;

  const first = await startWorker("agent.ts");
  await host.post("s", { id: "fix", text: "Fix the build." });
  await host.answered("s", "fix");
  expect([lastResult(1), lastResult(2), text()]).toEqual([
    expect.stringContaining(TYPE_ERROR),
    expect.stringContaining(CLEARED),
    MENDED,
  ]);
  await first.kill("SIGTERM");

  const second = await startWorker("mute.ts");
  await host.post("s", { id: "note", text: "Note that." });
  await until(() => text() !== MENDED);
  await second.kill();
  // In place of waiting out the tool's timeout: the claim expires, and its message comes back.
  const { cloudEnv: env } = JSON.parse(readFileSync(join(cwd, ".wakeloop/wakeloop-host.json"), "utf8"));
  const [ports, ref] = [connect({ env }), { agent: "test", session: "http:s", epoch: 1 }];
  const [call] = callsIn((await new Logs(ports, "test").load(ref.session)).state, "running");
  await new CallClaim(ports, ref, call.id).expire();
  const surroundings = { origin: { sender: { id: "http:" }, replyTo: null, hops: 0 }, windowTokens: 32_000, state: [] };
  await sendTo(ports, "laptop", ref, { kind: "call", ...ref, call, surroundings });
  await startWorker("agent.ts");
  await host.answered("s", "note");
  expect([lastResult(4), text()]).toEqual([expect.stringContaining("outcome is unknown"), insert.text + MENDED]);
});
