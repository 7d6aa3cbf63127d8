// How long it takes to list and search 1,000 and 10,000 sessions of one day, on the local host's table through the AWS SDK.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Cleanup } from "../../dist/infra/local/cleanup.js";
import { startCloud } from "../../dist/infra/local/cloud.js";
import { openDataFolder } from "../../dist/infra/local/data-folder.js";
import { settingsOf } from "../../dist/infra/settings.js";
import { connect } from "../../dist/shared/aws/connect.js";
import { inBatches } from "../../dist/shared/base/async.js";
import { textMessage } from "../../dist/shared/engine/text-message.js";
import { defineAgent } from "../../dist/shared/index.js";
import { NeedsReader } from "../../dist/shared/inspect/needs.js";
import { searchSessions } from "../../dist/shared/inspect/search.js";
import { listSessions } from "../../dist/shared/inspect/sessions.js";
import { dayNumber, markActive } from "../../dist/shared/storage/activity.js";
import { listSession } from "../../dist/shared/storage/directory.js";
import { toItem } from "../../dist/shared/storage/items.js";
import { recordKey } from "../../dist/shared/storage/keys.js";

process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = "true";
const SIZES = process.argv.length > 2 ? process.argv.slice(2).map(Number) : [1000, 10_000];
const MESSAGES = 6;
const agent = defineAgent({ name: "bench" });

const data = mkdtempSync(join(tmpdir(), "wakeloop-bench-"));
const [folder, cleanup] = [await openDataFolder(data), new Cleanup()];
const options = { agentName: "bench", settings: settingsOf(agent), folder, env: {}, secrets: new Map() };
const ports = connect({ env: (await startCloud(options, cleanup)).env, warn: console.error });

let reads = 0;
for (const method of ["get", "query"]) {
  const read = ports.table[method];
  ports.table[method] = (...args) => ++reads && read(...args);
}

/** One record holds all its messages, or seeding would take far longer than what is measured. */
async function seed(index) {
  const [ref, atMs] = [{ agent: "bench", session: `http:${index}`, epoch: 1 }, Date.now()];
  const events = Array.from({ length: MESSAGES }, (_, turn) => {
    const text = `Where is my order ${index}-${turn}? ${"I paid at the café on Monday, and have heard nothing. ".repeat(4)}`;
    const message = { ...textMessage(`m${turn}`, text, atMs), sender: { id: "http:ana" }, replyTo: null, hops: 0 };
    return { kind: "commanded", message };
  });
  await listSession(ports, { ref, exists: false });
  await markActive(ports, ref, dayNumber(atMs), atMs);
  await ports.table.put(await toItem(ports, "log", ref, recordKey(ref, 1), { atMs, events }), "always");
}

async function search(text) {
  let found = 0;
  for await (const step of searchSessions(ports, agent, { text })) if (step.found && ++found === 50) break;
}

const needs = new NeedsReader(ports, agent);
await needs.read();
const MEASURES = {
  "a word that is nowhere": () => search("zebra"),
  "the first 50 with a common word": () => search("cafe"),
  "the list's first page": () => listSessions(ports, agent),
  "Needs you": () => needs.read(),
};

const rows = [];
for (const [index, size] of SIZES.entries()) {
  const indexes = Array.from({ length: size }, (_, each) => each).slice(SIZES[index - 1] ?? 0);
  for await (const batch of inBatches(indexes, 32)) await Promise.all(batch.map(seed));
  for (const [measure, run] of Object.entries(MEASURES)) {
    const [startMs, cpu, before] = [performance.now(), process.cpuUsage(), reads];
    await run();
    const { user, system } = process.cpuUsage(cpu);
    const [ms, cpuMs] = [performance.now() - startMs, (user + system) / 1000].map(Math.round);
    rows.push({ sessions: size, measure, ms, cpuMs, reads: reads - before });
  }
}
console.table(rows);
await cleanup.run().then(() => folder.level.close());
rmSync(data, { recursive: true });
process.exit();
