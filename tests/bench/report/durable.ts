import { DELAY_MS, SESSION_TURNS } from "../measures/durable.ts";
import { median, sum } from "../rig/statistics.ts";
import { costOf } from "./durable-prices.ts";
import { count, markdown, number, spread, times, valuesOf } from "./tables.ts";

const dollars = (each) => (each === 0 ? "" : `$${number(each * 1e6, 2)}`);

/** A measure gives a contestant's samples, and says how to show them. Less is better. */
const timed = (series, name) => ({ samplesOf: (own) => valuesOf(own[series], name), show: spread });
const counted = (of) => ({ samplesOf: ({ used }) => [of(used)], show: ([value]) => count(value) });

const MEASURES = {
  [`First model request at ${DELAY_MS} ms a call, ms`]: timed("delayed", "askMs"),
  [`Answer at ${DELAY_MS} ms a call, ms`]: timed("delayed", "answerMs"),
  "First model request with no delay, ms": timed("quick", "askMs"),
  "Answer with no delay, ms": timed("quick", "answerMs"),
  "CPU of the functions, ms": timed("quick", "cpuMs"),
  Deliveries: counted(({ hops }) => hops),
  "Service calls": counted(({ requests, peerCalls }) => requests + peerCalls),
  "Durable writes": counted(({ writes }) => writes),
  "A million turns": {
    samplesOf: (own, contestant) => [sum(Object.values(costOf(contestant, own)))],
    show: ([total]) => dollars(total),
  },
};

/** These are not to be won: the units differ from one platform to the next, and nobody pays for a stand-in. */
const DETAILS = {
  "CPU of the stand-ins, ms": timed("quick", "rigCpuMs"),
  Invocations: counted(({ invocations }) => invocations),
  "DynamoDB write units": counted(({ writeUnits }) => writeUnits),
  "Billed operations or events": counted(({ operations }) => operations),
  "Their data, KB": counted(({ operationBytes }) => operationBytes / 1024),
};

export function durableTables(all) {
  const table = (heading, rows) => markdown([[heading, ...[...all.keys()].map(({ name }) => name)], ...rows]);
  const rowsOf = (measures) =>
    Object.entries(measures).map(([label, { samplesOf, show }]) => [
      label,
      ...[...all].map(([contestant, own]) => show(samplesOf(own, contestant))),
    ]);
  const costs = [...all].map(([contestant, own]) => costOf(contestant, own));
  const costRows = Object.keys(costs[0]).map((line) => [line, ...costs.map((cost) => dollars(cost[line]))]);
  const [{ quick }] = all.values();
  return [
    table("A turn", rowsOf(MEASURES)),
    ...(all.size > 1 ? [standings(all)] : []),
    table("In detail", rowsOf(DETAILS)),
    table("A million turns", costRows),
    `Each time is the median and quartiles of ${quick.length} sessions of ${SESSION_TURNS} turns.`,
  ];
}

function standings(all) {
  const rows = Object.entries(MEASURES).map(([label, { samplesOf }]) => {
    const [ours, ...peers] = [...all].map(([each, own]) => ({ name: each.name, value: median(samplesOf(own, each)) }));
    const least = Math.min(...peers.map(({ value }) => value));
    const ahead = peers.filter(({ value }) => value < ours.value).map(({ name }) => name);
    return [label, times(ours.value / least), ahead.length === peers.length ? "all" : ahead.join("; ") || "none"];
  });
  return markdown([["Wakeloop's place", "Against the best peer", "Peers that beat it"], ...rows]);
}
