import { expect, onTestFinished, test } from "vitest";
import { folderWith } from "../../support/folders.ts";
import { LambdaFunction } from "./lambda.ts";

const HANDLER = `export async function handler(event) {
  if (event === "throw") throw new Error("It broke.");
  if (event === "hang") await new Promise(() => {});
  return event === "env" ? Object.keys(process.env) : process.pid;
}`;

function start(timeoutSeconds = 100) {
  const folder = folderWith({ "index.mjs": HANDLER });
  const env = { LAMBDA_TASK_ROOT: folder, _HANDLER: "index.handler" };
  const lambda = new LambdaFunction({ name: "step", folder, env, timeoutSeconds, concurrency: 2 });
  onTestFinished(() => lambda.close());
  return lambda;
}

test("processes take turns, up to the concurrency, outlive a throw, and inherit no variable", async () => {
  const lambda = start();
  const pids = new Set(await Promise.all([1, 2, 3, 4].map(lambda.invoke)));
  expect(pids.size).toBe(2);
  await expect(lambda.invoke("throw")).rejects.toThrow("It broke.");
  expect(new Set([await lambda.invoke(1), await lambda.invoke(2)])).toEqual(pids);
  expect(await lambda.invoke("env")).not.toContain("VITEST");
});

test("a process that is killed fails its invocation, and a new one takes the next", async () => {
  const lambda = start();
  await lambda.warm(1);
  const [{ child }] = lambda.processes;
  const cutOff = lambda.invoke("hang");
  child.kill("SIGKILL");
  await expect(cutOff).rejects.toThrow("SIGKILL");
  expect(await lambda.invoke(1)).toBe(lambda.processes[0].child.pid);
  expect(lambda.processes[0].child.pid).not.toBe(child.pid);
});

test("the timeout ends the process", async () => {
  const lambda = start(0.2);
  await expect(lambda.invoke("hang")).rejects.toThrow("SIGKILL");
  expect(lambda.processes).toEqual([]);
});
