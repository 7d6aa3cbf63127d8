import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { folderWith, write } from "../../support/folders.ts";
import { agentSource, dev, TOKEN, wakeloop } from "../../support/processes.ts";
import { asStage } from "../../support/stage.ts";
import { strictModel } from "../../support/strict-model.ts";

test("replay and fork work on a data folder and on a stage", async () => {
  const model = await strictModel(({ messages }) =>
    messages.at(-1).role === "tool" ? "Done." : { call: "echo", input: {} },
  );
  onTestFinished(model.close);
  const source = (description, name = "echo") =>
    agentSource({ model, tools: `defineTool({ name: "${name}", description: "${description}", run: () => "Echo." })` });
  const cwd = folderWith({ "agent.ts": source("Echoes.") });
  const host = await dev(cwd);
  await host.post("ops", { id: "one", text: `My token is ${TOKEN}.` });
  await host.answered("ops", "one");
  const env = await asStage(cwd);

  const saved = await wakeloop(["replay", "http:ops", "--save", "replays/ops.json"], { cwd });
  expect(saved).toMatchObject({ code: 0, stdout: "Replayed 1 turn and 1 call. Nothing has changed.\n" });
  expect(readFileSync(join(cwd, "replays/ops.json"), "utf8")).toContain("My token is [secret].");

  const laptop = folderWith({ "agent.ts": source("Repeats."), "old.ts": source("Echoes.") });
  const onStage = (...args) => wakeloop([...args, "--stage", "prod"], { cwd: laptop, env });
  expect(await onStage("replay", "http:ops", "--against", "old.ts")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("  -Echoes.\n  +Repeats.\n"),
  });
  expect(await onStage("replay", "http:ops", "--save", "old.ts")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("not a saved replay"),
  });

  const fork = (at) => onStage("fork", "http:ops", "--at", at, "--as", "http:copy", "--local");
  expect(await fork("2")).toMatchObject({ code: 1, stderr: expect.stringContaining("from 1 to 1") });
  expect(existsSync(join(laptop, ".wakeloop"))).toBe(false);
  expect(await fork("1")).toMatchObject({ code: 0, stdout: '"http:copy" has the first 1 turn of "http:ops".\n' });

  write(laptop, { "agent.ts": source("Echoes.", "repeat") });
  expect(await wakeloop(["replay", "http:copy"], { cwd: laptop })).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("BREAK   Turn 1: The model called echo, which is gone."),
  });
});
