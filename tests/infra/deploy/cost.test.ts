import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { settingsOf } from "../../../infra/settings.ts";
import { SWEEP_MINUTES } from "../../../shared/runtime/schedules/sweep.ts";
import { setUp, tool } from "../../support/agents.ts";
import { CHECKOUT } from "../../support/folders.ts";
import { bytesOf, meter, REFERENCE_TURN } from "../../support/meter.ts";

/** What docs/reference/cost.md assumes of a turn. */
const TURN = { inbox: 3, work: 1, writeUnits: 9, readUnits: 22, storedBytes: 3600 };

test("a turn uses no more than the cost table assumes", async () => {
  const { question, result, answer } = REFERENCE_TURN;
  const { bot } = setUp((request) => (request.messages.at(-1).role === "tool" ? answer : { call: "lookup" }), {
    tools: [tool("lookup", () => result)],
    window: 128_000,
  });
  const { cloud } = bot.host;
  const used = meter(cloud);
  for (let turn = 0; turn < 10; turn++) {
    await bot.post(question);
    await bot.run();
  }
  const items = [...cloud.table.partitions.values()].flatMap((partition) => [...partition.values()]);
  const measured = { ...used, storedBytes: items.reduce((total, item) => total + bytesOf(item) + 100, 0) };
  for (const [name, most] of Object.entries(TURN)) {
    expect(measured[name] / 10, name).toBeLessThanOrEqual(most);
    expect(measured[name] / 10, name).toBeGreaterThan(most * 0.75);
  }
});

/** Dollars a month, for each line of the table. */
function monthlyCost(turns) {
  const { webhook, step, tool, heartbeat } = settingsOf({ tools: [] }).functions;
  const [sweeps, idlePolls] = [(30 * 24 * 60) / SWEEP_MINUTES, (2 * 30 * 86_400) / 20];
  const gbSeconds = (seconds, { memoryMb }) => (seconds * memoryMb) / 1024;
  const turnTime = gbSeconds(2 * 0.1, webhook) + gbSeconds(TURN.inbox * 0.1 + 2 * 4, step) + gbSeconds(0.5, tool);
  const invocations = sweeps + turns * (2 + TURN.inbox + TURN.work);
  const lines = {
    "Lambda time": (sweeps * gbSeconds(1.5, heartbeat) + turns * turnTime) * 0.0000133334,
    "Lambda requests": invocations * 0.2e-6,
    "SQS, idle polling": (idlePolls + sweeps) * (0.5e-6 + 0.4e-6),
    "SQS, messages": turns * (TURN.inbox * 4 * 0.5e-6 + TURN.work * 3 * 0.4e-6),
    "DynamoDB writes": turns * TURN.writeUnits * 0.625e-6,
    "DynamoDB reads": turns * (TURN.readUnits + 2 * 4 + 10) * 0.125e-6,
    "DynamoDB storage and backup": (turns * TURN.storedBytes * (0.25 + 0.2)) / 2 ** 30,
    Logs: (invocations * 1024 * (0.5 + 0.03)) / 2 ** 30,
    Alarms: 7 * 0.1,
    Metrics: (2 * 0.3 * Math.min(turns, 720)) / 720,
    Scheduler: sweeps * 1e-6,
  };
  return { ...lines, Total: Object.values(lines).reduce((total, each) => total + each) };
}

test("the cost table follows from its assumptions", () => {
  const columns = [0, 1000, 1_000_000].map(monthlyCost);
  const rows = Object.keys(columns[0]).map(
    (name) => `| ${name} | ${columns.map((cost) => `$${cost[name].toFixed(2)}`).join(" | ")} |`,
  );
  expect(readFileSync(join(CHECKOUT, "docs/reference/cost.md"), "utf8").replace(/ +/g, " ")).toContain(rows.join("\n"));
});
