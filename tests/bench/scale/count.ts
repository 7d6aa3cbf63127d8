import { preload } from "../../../infra/memory/preload.ts";
import { fleetFor } from "./loads.ts";
import { RATES } from "./meter.ts";

export const TURNS_PER_SECOND = 2000;
/** Long enough for the first turns to end while others still begin, so that processes are used again. */
export const SECONDS = 10;

/**
 * Runs a load, and gives the hottest key of each kind with its count for a second.
 *
 * At the full rate, that is its busiest second. A smaller run is a slice of the fleet, whose processes are each as busy as
 * the whole fleet's. A steady second holds every stage of 2,000 turns, so the slice's total is scaled to that many.
 */
export async function count(load, turns) {
  const fleet = fleetFor(load);
  const everyone = (first = 0, size = turns) =>
    Promise.all(
      Array.from({ length: size }, async (_, index) => {
        await fleet.clock.sleep(Math.floor((index * SECONDS * 1000) / size));
        await load.send(fleet, first + index);
      }),
    );
  // Code that loads on first use takes real time, in which the clock would run ahead.
  await Promise.all([preload(), import("../../../shared/runtime/http/wait.ts")]);
  await fleet.run(() => everyone(turns, 1));
  await fleet.run(async () => load.before?.(fleet, everyone));
  fleet.reset();
  fleet.replies.length = 0;
  await fleet.run(everyone);
  const counts = [...fleet.meter.counts()];
  // What follows falls in other seconds, so it is counted apart.
  fleet.meter.clear();
  await fleet.run(async () => load.after?.(fleet));
  counts.push(...fleet.meter.counts());

  const replied = fleet.replies.filter(load.isReply).length;
  if (replied !== turns)
    throw new Error(`${load.name}: ${replied} of ${turns} got their reply. The last was: ${fleet.replies.at(-1)}`);
  const hottest = new Map();
  for (const { unit, key, total, peak } of counts) {
    const perSecond = Math.round(turns === TURNS_PER_SECOND * SECONDS ? peak : (total * TURNS_PER_SECOND) / turns);
    const row = { load: load.name, kind: kindOf(key), unit, perSecond, share: perSecond / (RATES[unit] ?? Infinity) };
    const id = `${row.kind} ${unit}`;
    if (perSecond > (hottest.get(id)?.perSecond ?? 0)) hottest.set(id, row);
  }
  return [...hottest.values()].sort((a, b) => b.share - a.share);
}

/** A key without what tells it from others of its kind: a hash, an epoch or a shard. */
function kindOf(key) {
  return key
    .replace(/^(\w+)#agent#/, "$1#AGENT#")
    .replace(/[\da-f]{32}(#\d+)?/, "ID")
    .replace(/(?<=[#-])[\da-f]{1,2}$/, "SHARD");
}
