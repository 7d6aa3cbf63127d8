import { Command, InvalidArgumentError, Option } from "commander";
import { PEERS } from "./contestants/peers.ts";
import { FLOOR } from "./contestants/single.ts";
import { FULL, PLAIN } from "./contestants/wakeloop.ts";
import { measureCold } from "./measures/cold.ts";
import { measureCrowd } from "./measures/crowd.ts";
import { measureGrowth } from "./measures/growth.ts";
import { measureReading } from "./measures/reading.ts";
import { measureWarm } from "./measures/warm.ts";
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
};

function wholeNumber(text) {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("It must be a whole number, from 1.");
  return Number(text);
}

const options = new Command("npm run bench --")
  .addOption(new Option("--only <names...>", "run only these measures").choices(Object.keys(MEASURES)))
  .option("--rounds <count>", "samples for cold and warm", wholeNumber, 15)
  .option("--stream", "measure only streaming, on the local host")
  .option("--no-peers", "only Wakeloop and the floor")
  .addOption(new Option("--write", "put the results in docs/internals/performance.md and its chart").conflicts("peers"))
  .parse()
  .opts();

const contestants = [PLAIN, FULL, FLOOR, ...(options.peers ? PEERS : [])];
const [workshop, results] = [openWorkshop(), {}];
process.on("exit", workshop.close);
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

for (const name of options.only ?? Object.keys(MEASURES)) {
  const [[measure, tabulate], startMs] = [MEASURES[name], performance.now()];
  results[name] = await measure({ workshop, contestants, rounds: options.rounds });
  const rounds = ["cold", "warm"].includes(name) ? `, ${options.rounds} rounds` : "";
  const text = [...tabulate(results[name]), `${conditions()}${rounds}.`].join("\n\n");
  console.log(`${name}, in ${Math.round((performance.now() - startMs) / 1000)} s\n\n${text}\n`);
  if (options.write) writeBlock(name, text);
}

const targets = targetsTable(results);
console.log(targets);
if (options.write && Object.keys(MEASURES).every((name) => name in results)) writeBlock("targets", targets);
if (options.write && results.cold && results.warm && results.growth) writeChart(results);
