// How long a replay takes, for sessions in which each turn makes one call. Storage is in memory.
import { deepEqual } from "node:assert/strict";
import * as z from "zod";
import { scriptedModel, testAgent } from "../../dist/infra/testing/index.js";
import { defineAgent, defineTool } from "../../dist/shared/index.js";
import { replaySession } from "../../dist/shared/inspect/replay/replay.js";

const SIZES = [200, 400, 800, 1600];
const RUNS = 3;

const lookUp = defineTool({
  name: "look_up",
  description: "Look an order up.",
  input: z.object({ id: z.string() }),
  run: ({ id }) => `Order ${id} left the warehouse on Monday, and is due on Thursday.`,
});
const agent = defineAgent({ name: "bench", tools: [lookUp], limits: { tokensPerDay: 1e10 } });
const move = ({ messages }) =>
  messages.at(-1).role === "tool" ? "It is due on Thursday." : { call: "look_up", input: { id: "A-100" } };
const model = scriptedModel(move, { notes: () => "They asked about orders." });
const bot = testAgent(agent, { model });

console.log("| Turns | First run, ms | Best run, ms | CPU time of that, ms |\n| --- | --- | --- | --- |");
let turns = 0;
for (const size of SIZES) {
  for (; turns < size; turns++) {
    await bot.post(`Where is order number ${turns}?`);
    await bot.run();
    await bot.clock.advance(60_000);
    model.requests.length = 0;
  }
  const runs = [];
  for (let run = 0; run < RUNS; run++) {
    const [startMs, cpu] = [performance.now(), process.cpuUsage()];
    const result = await replaySession(bot.host.cloud.ports(), agent, "http:test");
    const { user, system } = process.cpuUsage(cpu);
    runs.push({ ms: performance.now() - startMs, cpuMs: (user + system) / 1000 });
    deepEqual(result, { session: "http:test", turns, calls: turns, changes: [] });
  }
  const [best] = runs.toSorted((a, b) => a.ms - b.ms);
  console.log(`| ${[size, runs[0].ms, best.ms, best.cpuMs].map(Math.round).join(" | ")} |`);
}
