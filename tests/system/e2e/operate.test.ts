import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { readHostFile } from "../../../infra/local/data-folder.ts";
import { SqsQueue, sqsClient } from "../../../shared/aws/queue.ts";
import { PNG } from "../../support/files.ts";
import { folderWith, write } from "../../support/folders.ts";
import { agentSource, dev, startWakeloop, until, wakeloop } from "../../support/processes.ts";
import { asStage } from "../../support/stage.ts";
import { strictModel } from "../../support/strict-model.ts";

const ESCAPES = "a\u001b]0;title\u0007\u009b2J\u202e";

async function project() {
  const model = await strictModel(({ messages }) =>
    messages.some(({ content }) => content === "Spin.") ? { call: "spin" } : "Done.",
  );
  onTestFinished(model.close);
  const source = agentSource({
    model,
    prelude: 'import { setTimeout } from "node:timers/promises";',
    tools: 'defineTool({ name: "spin", description: "Spins.", run: () => setTimeout(250, "Again.") })',
    options: 'people: { ana: { ids: ["http:ana"] } }, limits: { stepsPerTurn: 100_000 },',
  });
  const cwd = folderWith({
    "agent.ts": source.replace("contextTokens", "prices: { input: 100, output: 100 }, contextTokens"),
  });
  const json = async (args, env) => {
    const { stdout, stderr } = await wakeloop([...args, "--json"], { cwd, env });
    expect(stdout, stderr).not.toMatch(/[^\P{Cc}\n]|\u202e/u);
    return JSON.parse(stdout || stderr);
  };
  return { model, cwd, json, run: (...args) => wakeloop(args, { cwd }) };
}

test.each(["--data", "--stage"])(
  "with %s, a running agent is listed, traced, exported, stopped, redriven and forgotten",
  async (flag) => {
    const { model, cwd, json } = await project();
    const host = await dev(cwd);
    const [{ cloudEnv }, env] = [await readHostFile(join(cwd, ".wakeloop")), await asStage(cwd)];
    const command = (...args) => (flag === "--stage" ? json([...args, flag, "prod"], env) : json(args));
    await host.post(ESCAPES, { id: "one", text: "Hello.", user: "ana", images: [PNG.toString("base64")] });
    await host.answered(ESCAPES, "one");
    await host.post("runaway", { text: "Spin.", user: "bo" });
    await until(() => model.requests.length > 3);

    expect((await command("sessions")).sessions).toMatchObject([
      { name: "http:runaway", status: "working", people: ["http:bo"] },
      { name: `http:${ESCAPES}`, status: "idle", people: ["ana"] },
    ]);
    expect(await command("stop", "http:runaway")).toEqual({ session: "http:runaway", admitted: true });
    const asked = model.requests.length;

    const { spans } = (await command("trace", "http:runaway")).turns[0];
    const [{ address }, { callId }] = ["model", "tool"].map((wanted) => spans.find(({ kind }) => kind === wanted));
    expect((await command("trace", "http:runaway", "--prompt", address)).isExact).toBe(true);
    expect((await command("trace", "http:runaway", "--output", callId)).pieces).toMatchObject([{ text: "Again." }]);
    const { records } = await command("export", `http:${ESCAPES}`);
    expect(records[0].attachments).toMatchObject([{ base64: PNG.toString("base64") }]);
    expect([await command("pause"), await command("resume")]).toEqual([
      { paused: true, changed: true },
      { paused: false, woken: 0 },
    ]);
    const { total, rows } = await command("cost");
    expect([rows.map(({ person }) => person), total.dollars > 0]).toEqual([["ana", "http:bo"], true]);

    const dead = new SqsQueue(sqsClient(cloudEnv), cloudEnv.WAKELOOP_WORK_DEAD_URL);
    await dead.send('{"format":1,"returns":96,"message":{"kind":"timer","session":"http:runaway"}}', {});
    await dead.send("not JSON", {});
    expect((await command("redrive")).work).toEqual({ returned: 1, left: 1 });
    expect(await command("forget", "--person", "ana", "--yes")).toMatchObject({
      deleted: [`http:${ESCAPES}`],
      shared: [],
    });
    expect((await command("sessions")).sessions).toMatchObject([{ name: "http:runaway", status: "idle" }]);
    const files = readdirSync(join(cwd, ".wakeloop/objects"), { recursive: true, withFileTypes: true });
    expect([files.filter((entry) => entry.isFile()), model.requests.length]).toEqual([[], asked]);
  },
);

test("with no host, they read the folder, print inert text, and name each mistake", async () => {
  const { cwd, run } = await project();
  expect((await run("sessions")).stderr).toMatch(/E_NO_DATA.*--data.*--stage/);
  expect((await run("sessions", "--data", ".")).stderr).toMatch(/E_NO_DATA/);
  expect(readdirSync(cwd)).toEqual(["agent.ts"]);
  await run("run", "Hello.", "--session", `${ESCAPES}\nforged`);
  for (const { stdout } of await Promise.all([run("sessions"), run("cost")])) {
    expect(stdout).toMatch(/^http:a\S+ forged .*\$0\.\d+$/m);
    expect(stdout).not.toMatch(/[^\P{Cc}\n]|\u202e/u);
  }
  const found = JSON.parse((await run("sessions", "--search", "HÉLLO", "--channel", "http", "--json")).stdout);
  expect(found).toMatchObject({
    sessions: [{ hits: expect.arrayContaining([expect.objectContaining({ text: "Hello." })]) }],
    read: 1,
    unread: 0,
  });
  expect((await run("sessions", "--search", "hello")).stdout).toMatch(
    /^http:a\S+ forged \(idle\)\n {2}[\d :-]+ http \(no user\): Hello\.$/m,
  );
  for (const [args, error] of [
    [["sessions", "--since", "May"], /not a day/],
    [["stop", "ops"], /no session "ops".*"http:ops"/],
    [["trace", "http:"], /no session "http:".*"http:ops"/],
    [["sessions", "--person", "Ana"], /Nobody in "people"/],
    [["forget"], /either a session or a person/],
    [["forget", "--person", "Ana"], /Nobody in "people"/],
    [["forget", "--person", "http:"], /theirs alone:\n.*forged"\n.*Delete 1 private session.*--yes/],
    [["sessions", "--stage", "prod", "--data", "x"], /cannot be used with/],
  ])
    expect(await run(...args)).toMatchObject({ code: 1, stderr: expect.stringMatching(error) });
  expect((await run("forget", "--person", "htp:ana", "--yes")).stdout).toContain("Found nothing");
  expect(await run("pause", "--data", "slip")).toMatchObject({
    stdout: expect.stringMatching(/paused in the folder .*slip\./),
    stderr: expect.stringMatching(/nothing was running there.*--stage/),
  });
  const env = { NODE_OPTIONS: "--import=data:text/javascript,process.stdin.isTTY=true" };
  const asked = await wakeloop(["forget", `http:${ESCAPES}\nforged`], { cwd, env, input: "y\n" });
  expect(asked).toMatchObject({ code: 0, stderr: expect.stringMatching(/^Delete "http:a[^\p{Cc}\u202e]*\(y\/n\)/u) });
  expect((await run("sessions")).stdout).toContain("no sessions");
});

test("with no host, the demo model's prompt is exact, and a stop beside a console waits for no step", async () => {
  const tools = `defineTool({ name: "branch", description: "Names it.", run: () => "main",
    promptPosition: ["after-input"], formatPrompt: () => "On main." })`;
  const cwd = folderWith({ "agent.ts": agentSource({ tools }) });
  const run = async (...args) => (await wakeloop(args, { cwd })).stdout;
  await run("run", "Hello.", "--session", "s");
  const viewer = startWakeloop(["console"], { cwd });
  await until(() => viewer.stdout.includes("The console is at"));
  const [, address] = /model ask (\S+)/.exec(await run("trace", "http:s"));
  expect(await run("trace", "http:s", "--prompt", address)).toMatch(/the very prompt.*On main\./s);
  expect(await run("stop", "http:s")).toContain("once the agent is running");
});

test("what is kept under a name can be forgotten after the name has left the agent's people", async () => {
  const tools = 'defineTool({ name: "note", description: "Notes.", run: (_, { store }) => store.put("k", "v") })';
  const cwd = folderWith({ "agent.ts": agentSource({ tools, options: 'people: { ana: { ids: ["http:ana"] } },' }) });
  const host = await dev(cwd);
  await host.post("s", { id: "one", text: "Run note {}", user: "ana" });
  await host.answered("s", "one");
  await host.kill("SIGTERM");
  write(cwd, { "agent.ts": agentSource({ tools }) });
  const forget = (person) => wakeloop(["forget", "--person", person, "--yes"], { cwd });
  expect((await forget("ana")).stdout).toMatch(/1 private session.*1 stored value/);
  expect((await forget("ana")).stderr).toContain('Nobody in "people"');
});

test("cost says how to see the people that it has no room for", async () => {
  const { cwd, run } = await project();
  const host = await dev(cwd);
  const users = Array.from({ length: 22 }, (_, index) => `user-${index}`);
  for (const user of users) await host.post(user, { id: "one", text: "Hello.", user });
  for (const user of users) await host.answered(user, "one");
  expect((await run("cost")).stderr).toMatch(/dearest of 22 people. For all, add --people 22/);
});
