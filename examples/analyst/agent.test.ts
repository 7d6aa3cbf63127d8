import { readFile } from "node:fs/promises";
import { expect, test } from "vitest";
import { scriptedModel, testAgent } from "wakeloop/testing";
import agent from "./agent.ts";

const code = `
const totals = {};
for (const { region, revenue } of await files.rows("sales.csv")) totals[region] = (totals[region] ?? 0) + revenue;
await chart("revenue.png", { type: "bar", labels: Object.keys(totals), series: [{ values: Object.values(totals) }] });
files.write("revenue.csv", Object.entries(totals), { columns: ["region", "revenue"] });
return totals;`;

test("a spreadsheet goes in, and a chart and a table come out", async () => {
  const model = scriptedModel([{ call: "run_code", input: { code } }, "North sold the most."]);
  const bot = testAgent(agent, { model });
  const data = await readFile(new URL("sales.csv", import.meta.url));

  await bot.send("Which region sold the most?", { files: [{ name: "sales.csv", data }] });

  const { text, files = [] } = (await bot.read()).messages.at(-1) ?? {};
  expect([text, ...files.map(({ name }) => name)]).toEqual(["North sold the most.", "revenue.png", "revenue.csv"]);
  const [picture, table] = await Promise.all(files.map(({ url }) => bot.download(url)));
  expect(new TextDecoder().decode(picture?.subarray(1, 4))).toBe("PNG");
  expect(new TextDecoder().decode(table).trim().split(/\r?\n/)).toEqual([
    "region,revenue",
    "North,6412.5",
    "South,5661.5",
    "West,4883.5",
  ]);
});
