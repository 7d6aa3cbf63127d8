// Peak resident memory of the bundles of `step` and `webhook`, on the largest inputs that the limits allow.
import { parseArgs } from "node:util";
import { LARGE } from "./contestants/wakeloop.ts";
import { clientOf } from "./peaks/client.ts";
import { INPUTS } from "./peaks/inputs.ts";
import { startOutside } from "./peaks/outside.ts";
import { openWorkshop } from "./rig/workshop.ts";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { peaks: { type: "boolean" }, mb: { type: "string" }, rounds: { type: "string", default: "3" } },
});
const unknown = positionals.find((name) => !Object.hasOwn(INPUTS, name));
if (unknown) throw new Error(`There is no input "${unknown}". Choose from ${Object.keys(INPUTS).join(", ")}.`);

/** As the `bootstrap` of Lambda's Node runtime shares out a function's memory. */
function lambdaFlags(memoryMb) {
  const youngMb = Math.floor(memoryMb / 10);
  return [`--max-semi-space-size=${Math.floor(youngMb / 2)}`, `--max-old-space-size=${memoryMb - youngMb}`];
}

async function measure(workshop, { env, readingMs, rounds = Number(values.rounds), play }) {
  const outside = await startOutside(readingMs);
  const all = { ...env, BENCH_OUTSIDE: outside.url, OPENAI_BASE_URL: `${outside.url}/v1` };
  const work = async ([entrant]) => {
    const sandboxes = [entrant.functions.step, entrant.functions.webhook];
    const sizes = sandboxes.map(({ memoryMb }) => Number(values.mb ?? memoryMb));
    for (const [index, sandbox] of sandboxes.entries()) {
      sandbox.flags = lambdaFlags(sizes[index]);
      await sandbox.start();
    }
    const client = clientOf(entrant, outside);
    for (let round = 0; round < rounds; round++) await play(client, `round-${round}`);
    const peaks = await Promise.all(sandboxes.map((sandbox) => sandbox.peakMb()));
    return { peaks, fits: peaks.every((peak, index) => peak < sizes[index]) };
  };
  return workshop.enter([LARGE], { env: all }, work).finally(outside.close);
}

const workshop = openWorkshop();
console.log("| Input | `step` | `webhook` |\n| --- | --- | --- |");
for (const name of positionals.length > 0 ? positionals : Object.keys(INPUTS)) {
  const { peaks = [], fits, error } = await measure(workshop, INPUTS[name]).catch((error) => ({ error }));
  console.log(`| ${INPUTS[name].title} | ${peaks.map((peak) => `${Math.round(peak)} MB`).join(" | ") || "Failed"} |`);
  if (error) console.error(error);
  if (!fits) process.exitCode = 1;
}
workshop.close();
