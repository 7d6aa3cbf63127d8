// `npm run simulate`: many seeds, on every core. `-- --seed N` repeats one, and `-- --break` shows that it can fail.
import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { parseArgs } from "node:util";
import { BREAKS } from "./breaks.js";
import { bundleSimulation } from "./bundle.js";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const BATCH_SEEDS = 100;
/** Each is named, and the first is shown in full. */
const FAILURES_MAX = 30;
/** With fewer, a rare state may well be missed. */
const SEEDS_FOR_COVERAGE = 10_000;
/** A seed's garbage dies young. With V8's defaults, collecting it takes a third of the time. */
const V8_FLAGS = [
  "--min-semi-space-size=64",
  "--max-semi-space-size=64",
  "--initial-old-space-size=1024",
  "--single-threaded-gc",
];
const load = (file) => import(pathToFileURL(file).href);
const show = (number) => number.toLocaleString("en-US");

async function work(bundle) {
  const { runSeeds } = await load(bundle);
  process.on("message", async ({ first, count }) => process.send(await runSeeds(first, count)));
  process.on("disconnect", () => process.exit()).send("ready");
}

async function runMany(bundle, first, seeds) {
  const [reached, failures] = [{}, []];
  let [next, done] = [first, 0];
  const feed = async () => {
    const child = fork(fileURLToPath(import.meta.url), ["--worker", bundle], { execArgv: V8_FLAGS });
    child.on("exit", (code) => code === 0 || process.exit(1));
    await once(child, "message");
    while (next < first + seeds && failures.length < FAILURES_MAX) {
      const count = Math.min(BATCH_SEEDS, first + seeds - next);
      const end = next + count;
      let from = next;
      next = end;
      while (from < end) {
        child.send({ first: from, count: end - from });
        const [{ reached: own, failure }] = await once(child, "message");
        for (const [what, times] of Object.entries(own)) reached[what] = (reached[what] ?? 0) + times;
        if (failure) console.log(`Seed ${failure.seed} fails: ${failure.problems?.[0] ?? "it throws"}`);
        if (failure) failures.push(failure);
        from = failure ? failure.seed + 1 : end;
      }
      done += count;
      if (done % 5000 === 0) console.log(`${show(done)} seeds`);
    }
    child.disconnect();
  };
  await Promise.all(Array.from({ length: Math.min(availableParallelism(), Math.ceil(seeds / BATCH_SEEDS)) }, feed));
  for (const { seed, text } of failures.slice(0, 1))
    console.log(`\n${text}\n\nRepeat it with: npm run simulate -- --seed ${seed}`);
  if (failures.length > 0) return false;

  const { TO_REACH } = await load(bundle);
  for (const [heading, names] of Object.entries(seeds > 1 ? TO_REACH : {}))
    console.log(`\n${heading}\n${names.map((name) => `${show(reached[name] ?? 0).padStart(11)}  ${name}`).join("\n")}`);
  const missed =
    seeds < SEEDS_FOR_COVERAGE
      ? []
      : Object.values(TO_REACH)
          .flat()
          .filter((name) => !reached[name]);
  console.log(`\nSeeds ${show(first)} to ${show(first + seeds - 1)} broke no guarantee.`);
  if (missed.length > 0) console.log(`But they never reached: ${missed.join(", ")}.`);
  return missed.length === 0;
}

async function runBreaks(folder, seeds) {
  let isEachCaught = true;
  for (const [index, broken] of BREAKS.entries()) {
    const { runSeeds } = await load(await bundleSimulation(ROOT, join(folder, `broken-${index}.mjs`), broken));
    const { failure } = await runSeeds(1, seeds);
    const checkers = [...new Set(failure?.problems?.map((problem) => problem.split(": ")[0]))];
    const verdict =
      checkers.length > 0 ? `seed ${failure.seed}: ${checkers.join("; ")}` : `NOT CAUGHT ${failure?.text ?? ""}`;
    console.log(`Rule ${broken.rule}, ${broken.what}\n  ${verdict}`);
    isEachCaught &&= checkers.length > 0;
  }
  return isEachCaught;
}

const number = { type: "string" };
const { values } = parseArgs({
  options: { seed: number, from: number, seeds: number, break: { type: "boolean" }, worker: number },
});
if (values.worker) {
  await work(values.worker);
} else {
  const [first, seeds] = [
    Number(values.seed ?? values.from ?? 1),
    Number(values.seeds ?? (values.seed ? 1 : values.break ? 5000 : 100_000)),
  ];
  if (!Number.isSafeInteger(first) || !Number.isSafeInteger(seeds) || seeds < 1)
    throw new Error("--seed, --from and --seeds take whole numbers.");
  const folder = mkdtempSync(join(tmpdir(), "wakeloop-"));
  process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
  const isGood = await (values.break
    ? runBreaks(folder, seeds)
    : runMany(await bundleSimulation(ROOT, join(folder, "whole.mjs")), first, seeds));
  process.exit(isGood ? 0 : 1);
}
