import { Command, InvalidArgumentError, Option } from "commander";
import { PEERS } from "./contestants/peers.ts";
import { FLOOR } from "./contestants/single.ts";
import { FULL, PLAIN } from "./contestants/wakeloop.ts";
import { measureCold } from "./measures/cold.ts";
import { measureCrowd } from "./measures/crowd.ts";
import { measureDurable } from "./measures/durable.ts";
import { measureGrowth } from "./measures/growth.ts";
import { measureReading } from "./measures/reading.ts";
import { measureWarm } from "./measures/warm.ts";
import { durableTables } from "./report/durable.ts";
import { coldTables, crowdTables, growthTables, readingTables, warmTables } from "./report/tables.ts";
import { targetsTable } from "./report/targets.ts";
import { conditions, writeBlock, writeChart } from "./report/write.ts";
import { openWorkshop } from "./rig/workshop.ts";

const MEASURES = {
  cold: [measureCold, coldTables],
  warm: [measureWarm, warmTables],
  growth: [measureGrowth, growthTables],
  reading: [measureReading, readingTables],
  crowd: [measureCrowd, crowdTables],
  durable: [measureDurable, durableTables, "durable-peers"],
};

function wholeNumber(text) {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("It must be a whole number, from 1.");
  return Number(text);
}

const options = new Command("npm run bench --")
  .addOption(new Option("--only <names...>", "run only these measures").choices(Object.keys(MEASURES)))
  .option("--rounds <count>", "samples for cold, warm and durable", wholeNumber, 15)
  .option("--stream", "measure only streaming, on the local host")
  .option("--no-peers", "only Wakeloop and the floor")
  .addOption(new Option("--write", "put the results in their pages under docs/internals").conflicts("peers"))
  .parse()
  .opts();

const contestants = [PLAIN, FULL, FLOOR, ...(options.peers ? PEERS : [])];
const [workshop, results] = [openWorkshop(), {}];
process.on("exit", workshop.close);
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

for (const name of options.only ?? Object.keys(MEASURES)) {
  const [[measure, tabulate, page], startMs] = [MEASURES[name], performance.now()];
  results[name] = await measure({ workshop, contestants, rounds: options.rounds });
  const rounds = ["cold", "warm"].includes(name) ? `, ${options.rounds} rounds` : "";
  const text = [...tabulate(results[name]), `${conditions()}${rounds}.`].join("\n\n");
  console.log(`${name}, in ${Math.round((performance.now() - startMs) / 1000)} s\n\n${text}\n`);
  if (options.write) writeBlock(name, text, page);
}

const { durable: _, ...withTargets } = results;
const targets = targetsTable(withTargets);
if (Object.keys(withTargets).length > 0) console.log(targets);
const hasAllTargets = Object.keys(MEASURES).every((name) => name === "durable" || name in results);
if (options.write && hasAllTargets) writeBlock("targets", targets);
if (options.write && results.cold && results.warm && results.growth) writeChart(results);
