import { referenceTurn } from "../rig/prose.ts";
import { mean, rotated } from "../rig/statistics.ts";

const WARM_UP_SESSIONS = 3;
const SESSION_TURNS = 10;

/** Each sample is the mean of one session's turns, so that it has its share of garbage collection. */
export function measureWarm({ workshop, contestants, rounds }) {
  return workshop.enter(contestants, {}, async (entrants) => {
    const samples = new Map(contestants.map((contestant) => [contestant, []]));
    for (let session = 0; session < WARM_UP_SESSIONS + rounds; session++) {
      const turns = new Map(entrants.map((entrant) => [entrant, []]));
      for (let number = session * SESSION_TURNS; number < (session + 1) * SESSION_TURNS; number++) {
        for (const entrant of rotated(entrants, number))
          turns.get(entrant).push(await timeTurn(entrant, `session-${session}`, number));
      }
      if (session < WARM_UP_SESSIONS) continue;
      for (const [{ contestant }, own] of turns) {
        const means = Object.keys(own[0]).map((name) => [name, mean(own.map((turn) => turn[name]))]);
        samples.get(contestant).push(Object.fromEntries(means));
      }
    }
    return samples;
  });
}

async function timeTurn(entrant, session, number) {
  const beforeMs = entrant.cpuMs();
  entrant.world.take();
  const turn = await entrant.play(session, referenceTurn(number));
  const [cpuMs, { requests, hops }] = [entrant.cpuMs() - beforeMs, entrant.world.take()];
  await entrant.confirm(turn);
  const fetchedCpuMs = entrant.cpuMs() - beforeMs;
  return { cpuMs, fetchedCpuMs, wallMs: turn.endedAtMs - turn.sentAtMs, requests, hops };
}
