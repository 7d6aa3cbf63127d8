import { expect, onTestFinished, test } from "vitest";
import { Cleanup } from "../../../infra/local/cleanup.ts";
import { startCloud } from "../../../infra/local/cloud.ts";
import { openDataFolder } from "../../../infra/local/data-folder.ts";
import { startFiring } from "../../../infra/local/firing.ts";
import { settingsOf } from "../../../infra/settings.ts";
import { connect } from "../../../shared/aws/connect.ts";
import { deadLetters } from "../../../shared/aws/dead-letters.ts";
import { atExpression } from "../../../shared/base/time/timers.ts";
import { SCHEDULED_TIME } from "../../../shared/storage/queue/timers.ts";
import { folderWith, write } from "../../support/folders.ts";
import { agentSource, dev, TOKEN, until, wakeloop } from "../../support/processes.ts";
import { strictModel } from "../../support/strict-model.ts";

test("a heartbeat fires over HTTP, reminders outlive a kill, and the command lists them all", async () => {
  const model = await strictModel(({ messages }) => {
    const { role, content } = messages.at(-1);
    return role === "tool"
      ? "Set."
      : content.startsWith("{")
        ? { call: "create_reminder", input: JSON.parse(content) }
        : `Woken: ${/<now>\n(.*)|Tea/.exec(content)[0]}`;
  });
  onTestFinished(model.close);
  const source = (every) =>
    agentSource({
      model,
      prelude: 'import { readFileSync } from "node:fs";',
      tools: "reminders()",
      options: `heartbeats: [heartbeat({ name: "status", every: "${every}", check: () => readFileSync("status"), prompt: "Tell.", to: "http:ops" })],`,
    });
  const cwd = folderWith({ "agent.ts": source("30m"), status: "up" });
  const list = async () => JSON.parse((await wakeloop(["schedules", "--json"], { cwd })).stdout);
  const first = await dev(cwd);
  const fire = (name, token = TOKEN) =>
    fetch(`${first.url}/v1/heartbeats/${name}`, { method: "POST", headers: { authorization: `Bearer ${token}` } });

  expect(
    (await Promise.all([fire("status"), fire("absent"), fire("status", "wrong")])).map(({ status }) => status),
  ).toEqual([202, 404, 401]);
  await until(async () => (await first.read("ops")).messages.length > 0);
  for (const [id, when] of Object.entries({ weekly: { cron: "0 9 1 1 *" }, soon: { in: "3s" } })) {
    await first.post("me", { id, text: JSON.stringify({ text: "Tea", ...when }) });
    await first.answered("me", id);
  }
  await first.kill();
  const before = await list();
  expect(before[0]).toMatchObject({
    name: "status",
    state: "active",
    runs: [{ outcome: "answered", delivery: "sent" }],
  });
  expect(before.find(({ repeats }) => repeats.startsWith("cron")).next).toMatch(/-01-01T09:00/);

  const second = await dev(cwd);
  await until(async () => (await second.read("me")).messages.at(-1).text === "Woken: Tea");
  expect((await list())[0].next).toBe(before[0].next);
  expect((await second.read("ops")).messages).toMatchObject([{ role: "assistant", text: "Woken: <now>\nup" }]);
  await second.kill();

  write(cwd, { "agent.ts": source("2d") });
  await (await dev(cwd)).kill();
  expect(Date.parse((await list())[0].next) - Date.now()).toBeGreaterThan(86_400_000);
  expect((await wakeloop(["schedules"], { cwd })).stdout).toMatch(
    /^status: heartbeat, every 2 days, to http:ops.*\n {2}next: \w+day.*\n.*answered, delivery sent/,
  );
  const yearly = before.find(({ repeats }) => repeats.startsWith("cron")).name;
  expect(await wakeloop(["schedules", "--cancel", yearly], { cwd })).toMatchObject({
    code: 0,
    stdout: expect.not.stringContaining(yearly),
  });
  expect(await wakeloop(["schedules", "--resume", "nope"], { cwd })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("no schedule"),
  });
});

test("through the SDK, the local Scheduler keeps AWS's rules and its schedules, and a firing that fails is a dead letter", async () => {
  const [path, cleanup] = [folderWith(), new Cleanup()];
  onTestFinished(() => cleanup.run());
  const open = async () => {
    await cleanup.run();
    const folder = await openDataFolder(path);
    cleanup.add(() => folder.level.close());
    const cloud = await startCloud(
      { agentName: "a", settings: settingsOf({ tools: [] }), folder, env: {}, secrets: new Map() },
      cleanup,
    );
    const runtime = { env: cloud.env, warn: () => {} };
    return { ...cloud, runtime, scheduler: connect(runtime).scheduler };
  };
  const { scheduler } = await open();
  const soon = { name: "soon", expression: atExpression(Date.now()), input: `{"at":"${SCHEDULED_TIME}"}` };
  for (const schedule of [soon, { ...soon, input: "ignored" }, { ...soon, name: "gone" }])
    await scheduler.create(schedule);
  for (const name of ["gone", "gone"]) await scheduler.delete(name);
  for (const bad of [
    { name: "a b" },
    { expression: "cron(0 9 * * MON *)" },
    { expression: "cron(0 9 * * *)" },
    { expression: "at(2099-01-01T00:00:00Z)" },
    { timezone: "Mars" },
    { expression: "rate(1 hour)", startAtMs: 1000 },
  ]) {
    await expect(scheduler.create({ ...soon, name: "bad", ...bad })).rejects.toMatchObject({
      name: "ValidationException",
    });
  }

  const { runtime, schedules, env } = await open();
  const events = [];
  const firing = startFiring(
    runtime,
    schedules,
    async (event) => Promise.reject(new Error(`try ${events.push(event)}`)),
    true,
  );
  const [letter] = await until(() =>
    deadLetters(env)
      .work.receive()
      .then((letters) => letters.length > 0 && letters),
  );
  await firing.stop();
  expect([events, JSON.parse(letter.body)]).toEqual([
    Array(3).fill({ at: `${soon.expression.slice(3, -1)}Z` }),
    events[0],
  ]);
  expect((await open()).schedules.schedules.size).toBe(0);
});
