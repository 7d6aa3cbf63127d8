import { referenceTurn } from "../rig/prose.ts";
import { rotated } from "../rig/statistics.ts";

/** The first rounds fill the page cache, and warm the servers and the functions that are not under test. */
const WARM_UP_ROUNDS = 1;
const WARM_UP_TURNS = 5;

/**
 * Each sample is a new process and a new session. `asker` has only the function that asks the model cold.
 * `all` has every function cold, which for a contestant with one function is the same thing.
 */
export function measureCold({ workshop, contestants, rounds }) {
  return workshop.enter(contestants, {}, async (entrants) => {
    const samples = new Map(contestants.map((contestant) => [contestant, []]));
    for (let round = 0; round < WARM_UP_ROUNDS + rounds; round++) {
      for (const entrant of rotated(entrants, round)) {
        const sample = await sampleOf(entrant, round);
        if (round >= WARM_UP_ROUNDS) samples.get(entrant.contestant).push(sample);
      }
    }
    return samples;
  });
}

async function sampleOf(entrant, round) {
  const { asker, functions, contestant } = entrant;
  await entrant.stop();
  const first = await entrant.play(`all-${round}`, referenceTurn(round));
  const all = { answerMs: first.endedAtMs - first.sentAtMs };
  let turn = first;
  if (contestant.isOurs) {
    all.webhookLoadMs = functions.webhook.loadMs;
    all.acknowledgeMs = first.acknowledgedAtMs - functions.webhook.startedAtMs;
    await entrant.confirm(first);
    for (let count = 0; count < WARM_UP_TURNS; count++) await entrant.play(`warm-${round}`, referenceTurn(count));
    await asker.stop();
    turn = await entrant.play(`asker-${round}`, referenceTurn(round));
  }
  const own = { loadMs: asker.loadMs, askMs: turn.askedAtMs - asker.startedAtMs, peakMb: await asker.peakMb() };
  const loadedBytes = await asker.loadedBytes();
  await entrant.confirm(turn);
  // An idle process still compiles and collects for a while, which would slow the next entrant.
  await entrant.stop();
  return { ...all, ...own, loadedBytes };
}
