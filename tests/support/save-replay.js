// Saves the replay of examples/support again, from a scripted conversation with today's agent. Build first.
import { mkdirSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { loadProject } from "../../dist/infra/project/load-agent.js";
import { scriptedModel, testAgent } from "../../dist/infra/testing/index.js";
import { readRecording } from "../../dist/shared/inspect/replay/recording.js";
import { toFixture } from "../../dist/shared/inspect/replay/save.js";

process.chdir(fileURLToPath(new URL("../../examples/support", import.meta.url)));
const { agent } = await loadProject("agent.ts");
const answer = (text) => JSON.stringify({ answer: text, resolved: true });
const model = scriptedModel([
  { call: "expedite", input: { id: "A-100" } },
  answer("It goes by express."),
  { call: "refund", input: { id: "A-100", reason: "The tea was stale." } },
  answer("It is refunded."),
]);
const bot = testAgent(agent, { model });
await bot.send("Can A-100 come sooner?", { user: "ana" });
await bot.send("It was stale, and I want my money back.", { user: "ana" });
await bot.send("/approve", { session: "finance", user: "fay" });

const fixture = await toFixture(await readRecording(bot.host.cloud.ports(), agent.name, "http:test"), agent, {});
mkdirSync("replays", { recursive: true });
writeFileSync("replays/refund.json", `${JSON.stringify(fixture, null, 2)}\n`);
