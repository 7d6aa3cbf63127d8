import { FULL, PLAIN } from "../contestants/wakeloop.ts";
import { OUR_TURNS, THEIR_TURNS } from "../measures/growth.ts";
import { mean, median } from "../rig/statistics.ts";
import { count, markdown, percent, ratioOf, readsOf, times, writesOf } from "./tables.ts";

const atMost = (name, value, limit, show = times) => [name, show(value), `at most ${show(limit)}`, value <= limit];
const atLeast = (name, value, limit, show = times) => [name, show(value), `at least ${show(limit)}`, value >= limit];
const under = (name, value, limit, show = times) => [name, show(value), `under ${show(limit)}`, value < limit];

/** By measure. Each row is a name, a value, a target, and whether that is met. */
const TARGETS = {
  cold(all) {
    const peers = [...all.keys()].filter(({ isPeer }) => isPeer).map((peer) => ratioOf(all, peer, "askMs"));
    const ask = ratioOf(all, FULL, "askMs");
    return [
      atMost("Full agent: first model request", ask, 1.4),
      ...(peers.length > 0 ? [under("The same, against the best peer", ask / Math.min(...peers), 1)] : []),
      atMost("Full agent: peak memory", ratioOf(all, FULL, "peakMb"), 1.2),
      atMost("`webhook`: 202", ratioOf(all, FULL, "acknowledgeMs", "askMs"), 1.05),
    ];
  },
  warm(all) {
    const usual = (contestant, name) => median(all.get(contestant).map((sample) => sample[name]));
    return [
      atMost("Queue hops, full agent", usual(FULL, "hops"), 3, count),
      atMost("AWS requests", Math.round(usual(PLAIN, "requests")), 12, count),
      atMost("Warm CPU", ratioOf(all, PLAIN, "cpuMs"), 2.5),
    ];
  },
  growth(all) {
    const own = all.get(PLAIN);
    const [young, old] = [readsOf(own, false, 1, THEIR_TURNS), readsOf(own, false, OUR_TURNS - THEIR_TURNS)];
    return [
      atMost("Write units, median", median(writesOf(own)), 7, count),
      under("Write units, mean", mean(writesOf(own)), 10, count),
      atMost("Warm read units, old against young", median(old) / median(young), 1),
      atLeast("Prompt bytes that repeat", own.prefixShare, 0.9, percent),
    ];
  },
  reading: ([inOrder, parallel]) => [atLeast("Reading side by side", inOrder.readingMs / parallel.readingMs, 4)],
  crowd: ([few, many]) => [atMost("CPU in a crowd", median(many.cpuMs) / median(few.cpuMs), 1.2)],
};

export function targetsTable(results) {
  const rows = Object.entries(results).flatMap(([name, result]) => TARGETS[name](result));
  return markdown([["", "Measured", "Target", "Met"], ...rows.map((row) => row.with(-1, row.at(-1) ? "yes" : "NO"))]);
}
