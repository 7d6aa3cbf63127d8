import { FLOOR } from "../contestants/single.ts";
import { OUR_TURNS, THEIR_TURNS } from "../measures/growth.ts";
import { mean, median, quantile } from "../rig/statistics.ts";

export const number = (value, digits = 0) =>
  value.toLocaleString("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits });
export const times = (ratio) => `${number(ratio, 2)}x`;
export const percent = (share) => `${number(share * 100, 1)}%`;
export const count = (value) => (value === undefined ? "" : number(value, Number.isInteger(value) ? 0 : 1));
export const valuesOf = (samples, name) => samples.map((sample) => sample[name]);

/** A contestant's median, over that of the floor. */
export const ratioOf = (all, contestant, name, floorName = name) =>
  median(valuesOf(all.get(contestant), name)) / median(valuesOf(all.get(FLOOR), floorName));

export function spread(values, digits = 0) {
  const [low, middle, high] = [0.25, 0.5, 0.75].map((share) => number(quantile(values, share), digits));
  return values.length > 1 ? `${middle} (${low}–${high})` : middle;
}

export function markdown(rows) {
  const widths = rows[0].map((_, column) => Math.max(3, ...rows.map((row) => row[column].length)));
  const line = (row) => `| ${row.map((cell, column) => cell.padEnd(widths[column])).join(" | ")} |`;
  return [rows[0], widths.map((width) => "-".repeat(width)), ...rows.slice(1)].map(line).join("\n");
}

/** A row for each contestant. `columns` has, by heading, a function of its results and itself. */
function byContestant(all, columns, heading = "") {
  const rows = [...all].map(([each, own]) => [each.name, ...Object.values(columns).map((cell) => cell(own, each))]);
  return markdown([[heading, ...Object.keys(columns)], ...rows]);
}

const spreadOf = (name, digits) => (samples) => spread(valuesOf(samples, name), digits);
const medianOf = (name) => (samples) => count(median(valuesOf(samples, name)));
const compared = (all, name, digits, floorName) => (samples, contestant) =>
  `${times(ratioOf(all, contestant, name, floorName))}: ${spread(valuesOf(samples, name), digits)}`;
const ours = (all) => [...all].filter(([{ isOurs }]) => isOurs);

export const coldTables = (all) => [
  byContestant(all, {
    "Code loaded, KB": (samples) => number(median(valuesOf(samples, "loadedBytes")) / 1024),
    "Loaded, ms": spreadOf("loadMs"),
    "First model request, ms": compared(all, "askMs"),
    "Peak memory, MB": compared(all, "peakMb"),
    "Answer with all cold, ms": compared(all, "answerMs"),
  }),
  byContestant(
    ours(all),
    {
      "Loaded, ms, against the floor's load": compared(all, "webhookLoadMs", 0, "loadMs"),
      "202, ms, against the floor's first model request": compared(all, "acknowledgeMs", 0, "askMs"),
    },
    "`webhook`",
  ),
];

export const warmTables = (all) => [
  byContestant(all, {
    "CPU, ms": compared(all, "cpuMs", 1),
    "With the answer's GET": (samples, each) => (each.isOurs ? compared(all, "fetchedCpuMs", 1)(samples, each) : ""),
    "Wall time, ms": compared(all, "wallMs", 1),
    "Queue hops": medianOf("hops"),
    "AWS requests": medianOf("requests"),
  }),
];

export const writesOf = ({ turns }) => valuesOf(turns.slice(0, OUR_TURNS), "writeUnits");
export const readsOf = ({ turns }, isCold, from = 1, to = Number.POSITIVE_INFINITY) =>
  valuesOf(
    turns.filter((turn) => turn.isCold === isCold && turn.number >= from && turn.number <= to),
    "readUnits",
  );

export function growthTables(all) {
  const at = (name, offset = 0) =>
    Object.fromEntries(
      [1, THEIR_TURNS, OUR_TURNS].map((age) => [
        `Turn ${number(age + offset)}`,
        ({ turns }) => count(turns[age + offset - 1]?.[name]),
      ]),
    );
  const ifOurs = (cell) => (own, contestant) => (contestant.isOurs ? cell(own) : "");
  const mostCold = (from, to) => (own) => count(Math.max(...readsOf(own, true, from, to)));
  const writes = {
    [`Mean of ${THEIR_TURNS}`]: (own) => number(mean(writesOf(own).slice(0, THEIR_TURNS)), 1),
    [`Median of ${number(OUR_TURNS)}`]: ifOurs((own) => count(median(writesOf(own)))),
    [`Mean of ${number(OUR_TURNS)}`]: ifOurs((own) => number(mean(writesOf(own)), 1)),
  };
  const coldReads = {
    "Most in the first half": mostCold(1, OUR_TURNS / 2),
    "Most in the second": mostCold(OUR_TURNS / 2 + 1),
  };
  return [
    byContestant(all, { ...at("writeUnits"), ...writes }, "Write units"),
    byContestant(all, at("readUnits"), "Read units, warm"),
    byContestant(ours(all), { ...at("readUnits", 1), ...coldReads }, "Read units, `step` cold"),
    byContestant(all, {
      "Prompt bytes that repeat": ({ prefixShare }) => percent(prefixShare),
      "S3 requests a turn": ({ turns }) => number(mean(valuesOf(turns, "s3")), 2),
    }),
  ];
}

export function readingTables(runs) {
  const speed = (run, name) => `${number(run[name] / 1000, 1)}, ${times(runs[0][name] / run[name])} as fast`;
  const rows = runs.map((run) => [
    count(run.readParallel),
    count(run.batches),
    speed(run, "readingMs"),
    speed(run, "turnMs"),
  ]);
  return [markdown([["`readParallel`", "Batches", "Reading, s", "Whole turn, s"], ...rows])];
}

export const crowdTables = (runs) => [
  markdown([
    ["Sessions at once", "CPU a turn, ms"],
    ...runs.map(({ sessions, cpuMs }) => [
      count(sessions),
      `${times(median(cpuMs) / median(runs[0].cpuMs))}: ${spread(cpuMs, 1)}`,
    ]),
  ]),
];
