import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { readHostFile } from "../../infra/local/data-folder.ts";
import { SqsQueue, sqsClient } from "../../shared/aws/queue.ts";
import { PNG } from "../support/files.ts";
import { folderWith } from "../support/folders.ts";
import { agentSource, dev, until, wakeloop } from "../support/processes.ts";
import { asStage } from "../support/stage.ts";
import { strictModel } from "../support/strict-model.ts";

const ESCAPES = "a\u001b]0;title\u0007\u009b2J\u202e";

async function project() {
  const model = await strictModel(({ messages }) =>
    messages.some(({ content }) => content === "Spin.") ? { call: "spin" } : "Done.",
  );
  onTestFinished(model.close);
  const source = agentSource({
    model,
    tools: 'defineTool({ name: "spin", description: "Spins.", run: () => "Again." })',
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
  "with %s, a running agent is listed, stopped, redriven and forgotten",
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
  expect(readdirSync(cwd)).toEqual(["agent.ts"]);
  await run("run", "Hello.", "--session", `${ESCAPES}\nforged`);
  for (const name of ["sessions", "cost"]) {
    const { stdout } = await run(name);
    expect(stdout).toMatch(/^http:a\S+ forged .*\$0\.\d+$/m);
    expect(stdout).not.toMatch(/[^\P{Cc}\n]|\u202e/u);
  }
  for (const [args, error] of [
    [["stop", "ops"], /no session "ops".*"http:ops"/],
    [["forget"], /either a session or a person/],
    [["forget", "--person", "Ana"], /Nobody in "people"/],
    [["forget", "--person", "http:"], /Delete 1 private session.*--yes/],
    [["sessions", "--stage", "prod", "--data", "x"], /cannot be used with/],
  ])
    expect(await run(...args)).toMatchObject({ code: 1, stderr: expect.stringMatching(error) });
  expect((await run("forget", `http:${ESCAPES}\nforged`, "--yes")).code).toBe(0);
  expect((await run("sessions")).stdout).toContain("no sessions");
});
