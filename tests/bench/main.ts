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
  .option("--no-peers", "only Wakeloop and the floor")
  .parse()
  .opts();

const contestants = [PLAIN, FULL, FLOOR, ...(options.peers ? PEERS : [])];
const [workshop, results, tables] = [openWorkshop(), {}, {}];
try {
  for (const name of options.only ?? Object.keys(MEASURES)) {
    const [[measure, tabulate], startMs] = [MEASURES[name], performance.now()];
    results[name] = await measure({ workshop, contestants, rounds: options.rounds });
    const own = tabulate(results[name]);
    console.log(`${name}, in ${Math.round((performance.now() - startMs) / 1000)} s\n`);
    console.log(`${Object.values(own).join("\n\n")}\n`);
    Object.assign(tables, own);
  }
} finally {
  workshop.close();
}
