import { expect, test } from "vitest";
import { agentSource, until } from "../../support/processes.ts";
import { deploy } from "./deploy.ts";

const HEARTBEATS = `heartbeats: [
  heartbeat({ name: "daily", cron: "0 9 * * 1-5", timezone: "Europe/Berlin", prompt: "Look at daily.", to: "http:daily" }),
  heartbeat({ name: "status", every: "30m", check: () => "Down", prompt: "Look at status.", to: "http:status" }),
],`;

test("each schedule's input ends in an alert, and the sweep's brings back one that was denied", async () => {
  const { standing, fire, read, iam, functions, model, expectNoDenialOrLeak } = await deploy(
    (model) => agentSource({ model, options: HEARTBEATS }),
    { respond: () => "An alert." },
  );
  const alerts = async (session) => (await read(session)).messages.filter(({ text }) => text === "An alert.").length;
  const { sweep, ...heartbeats } = standing;
  expect(Object.keys(heartbeats)).toEqual(["heartbeat-daily", "heartbeat-status"]);
  for (const [name, input] of Object.entries(heartbeats)) {
    await fire(input, Date.now() - 1000);
    await until(async () => (await alerts(name.replace("heartbeat-", ""))) === 1);
  }
  expect(model.requests.map(({ messages }) => messages.at(-1).content)).toEqual([
    expect.stringContaining("Look at daily."),
    expect.stringMatching(/<now>\nDown.*Look at status\./s),
  ]);
  await expectNoDenialOrLeak();

  const all = iam.grants.heartbeat;
  iam.grants.heartbeat = all.filter(({ name }) => !/PutItem .* runs#/.test(name));
  await fire(standing["heartbeat-daily"]);
  expect(iam.denied()).toEqual([expect.stringMatching(/^heartbeat dynamodb:PutItem \S+ runs#test#\w+$/)]);
  await until(() => functions.heartbeat.output.includes("AccessDeniedException"));
  expect(await alerts("daily")).toBe(1);

  iam.grants.heartbeat = all;
  await fire(sweep);
  await until(async () => (await alerts("daily")) === 2);
  expect(functions.heartbeat.output).toContain("1 dead letter went back to the work queue.");
});
