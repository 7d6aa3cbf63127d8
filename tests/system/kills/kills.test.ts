import { setTimeout } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { Random } from "../../simulation/random.ts";
import { folderWith } from "../../support/folders.ts";
import { deploy } from "../bundles/deploy.ts";
import { gather, judge, ofKind } from "./judge.ts";
import { killRepeatedly } from "./killer.ts";
import { fireHeartbeats, placeOrders } from "./load.ts";
import { CHARGING, shopkeeper, shopSource } from "./shop.ts";

const TOTAL = Number(process.env.KILLS ?? 60);
const SHARES = { webhook: 0.15, step: 0.45, tool: 0.3, heartbeat: 0.1 };
const KILLS = Object.fromEntries(Object.entries(SHARES).map(([name, share]) => [name, Math.round(share * TOTAL)]));
const CUSTOMERS = 8;
const SEED = Number(process.env.SEED ?? 1);
/** Longer than any claim. A run that is still not at rest by then is reported as it stands. */
const SETTLE_POLLS = 60;

/** The seed fixes each actor's choices. How their processes interleave is up to the machine. */
function randomFor(actor) {
  const random = new Random(SEED * 1000 + actor);
  return () => random.next();
}

test(`${TOTAL} kills under load lose nothing, repeat no side effect, and leave no session stuck`, {
  timeout: 900_000,
}, async () => {
  const folder = folderWith({ ledger: "" });
  const stack = await deploy((model) => shopSource(model, folder), {
    respond: shopkeeper,
    concurrency: { step: 2, heartbeat: 1 },
  });
  const stop = new AbortController();
  onTestFinished(() => stop.abort());

  const killers = Object.entries(KILLS).map(async ([name, count], index) => [
    name,
    await killRepeatedly(
      stack.functions[name],
      count,
      randomFor(index),
      stop.signal,
      name === "tool" ? CHARGING : undefined,
    ),
  ]);
  const [tallies, values, ...orders] = await Promise.all([
    Promise.all(killers)
      .then(Object.fromEntries)
      .finally(() => stop.abort()),
    fireHeartbeats(stack, folder, randomFor(10), stop.signal),
    ...Array.from({ length: CUSTOMERS }, (_, index) =>
      placeOrders(stack.url, index, randomFor(20 + index), stop.signal),
    ),
  ]);

  // From here on nothing is sent, but for the sweep that a deployment runs by itself.
  await stack.fire(stack.standing.sweep);
  const look = async () => ({ ...(await gather(stack, folder)), acknowledged: orders.flat(), values });
  let evidence = await look();
  for (let polls = 0; polls < SETTLE_POLLS && judge(evidence).length > 0; polls++)
    evidence = await setTimeout(2000).then(look);

  const events = evidence.sessions.flat();
  const figures = {
    acknowledged: evidence.acknowledged.length,
    calls: ofKind(events, "settled").length,
    unknown: ofKind(events, "settled").filter(({ result }) => result.status === "unknown").length,
    cutCharges: evidence.ledger.reduce((open, line) => open + (line.startsWith("start") ? 1 : -1), 0),
    redeliveredRequests: ofKind(events, "attempted").length,
    turnsGivenUp: ofKind(events, "said").filter(({ reply }) => reply.error).length,
  };
  console.log(`Seed ${SEED}: ${JSON.stringify({ ...tallies, ...figures })}`);
  expect(judge(evidence)).toEqual([]);
  expect([stack.iam.denied(), stack.model.refusals]).toEqual([[], []]);

  for (const [name, kills] of Object.entries(KILLS)) {
    expect(tallies[name].kills, name).toBe(kills);
    expect(tallies[name].inInvocation, name).toBeGreaterThan(kills / 2);
  }
  // Without these, the run would not have reached the cases that it is for.
  expect(figures.cutCharges).toBeGreaterThan(0);
  expect(figures.redeliveredRequests).toBeGreaterThan(0);
  expect(figures.turnsGivenUp).toBeLessThan(figures.acknowledged / 4);
});
