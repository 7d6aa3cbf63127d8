import { setTimeout as sleep } from "node:timers/promises";
import { DURABLE_PEERS } from "../contestants/durable.ts";
import { PLAIN } from "../contestants/wakeloop.ts";
import { referenceTurn } from "../rig/prose.ts";
import { mean, rotated, sum } from "../rig/statistics.ts";

export const DELAY_MS = 10;
export const SESSION_TURNS = 10;
/** How long a real model and a real tool are taken to need. */
const WAITS = { requests: 2, requestMs: 4000, toolMs: 500 };
const WARM_UP_SESSIONS = 3;
/** The delays are slept through, so a round takes about 20 s. */
const ROUNDS_MAX = 5;

/** For each contestant: `quick` and `delayed`, which have a sample for each round, and the counts of a turn in `used`. */
export async function measureDurable({ workshop, contestants, rounds }) {
  const all = [PLAIN, ...(contestants.some(({ isPeer }) => isPeer) ? DURABLE_PEERS : [])];
  const times = await workshop.enter(all, {}, (entrants) => timeSessions(entrants, Math.min(rounds, ROUNDS_MAX)));
  const counts = await workshop.enter(all, { isMetered: true }, (entrants) => Promise.all(entrants.map(countTurn)));
  return new Map(all.map((contestant, at) => [contestant, { ...times[at], ...counts[at] }]));
}

async function timeSessions(entrants, rounds) {
  let sessions = 0;
  /** The mean turn of a new session, for each entrant. */
  async function playSession(delayMs) {
    const [session, turns] = [sessions++, new Map(entrants.map((entrant) => [entrant, []]))];
    for (let number = session * SESSION_TURNS; number < sessions * SESSION_TURNS; number++) {
      for (const entrant of rotated(entrants, number))
        turns.get(entrant).push(await observe(entrant, `session-${session}`, number, delayMs));
    }
    return [...turns.values()].map(meanOf);
  }

  for (let count = 0; count < WARM_UP_SESSIONS; count++) await playSession(0);
  const [quick, delayed] = [[], []];
  for (let round = 0; round < rounds; round++) {
    quick.push(await playSession(0));
    delayed.push(await playSession(DELAY_MS));
  }
  const own = (samples, at) => samples.map((sample) => sample[at]);
  return entrants.map((_, at) => ({ quick: own(quick, at), delayed: own(delayed, at) }));
}

/**
 * `used` is a session's mean turn. `waiting` is what `WAITS` add: the requests are found by playing one turn again
 * with a slow model, and the time is worked out.
 */
async function countTurn(entrant) {
  const turns = [];
  for (let number = 0; number < SESSION_TURNS; number++) turns.push(await observe(entrant, "quick", number));
  await observe(entrant, "slow", 0);
  entrant.world.model.onRequest = () => sleep(WAITS.requestMs);
  const slow = await observe(entrant, "slow", 1);
  const waiting = Object.fromEntries(Object.keys(slow).map((name) => [name, slow[name] - turns[1][name]]));
  const { asker, functions } = entrant;
  waiting.gbSeconds =
    gbSecondsOf(WAITS.requests * WAITS.requestMs, asker.memoryMb) +
    gbSecondsOf(WAITS.toolMs, (functions.tool ?? asker).memoryMb);
  return { used: meanOf(turns), waiting };
}

async function observe(entrant, session, number, delayMs = 0) {
  const { world } = entrant;
  const before = totalsOf(entrant);
  world.take();
  world.delayMs = delayMs;
  const turn = await entrant.play(session, referenceTurn(number));
  world.delayMs = 0;
  const [after, used] = [totalsOf(entrant), world.take()];
  await entrant.confirm(turn);
  return {
    ...{ peerCalls: 0, operations: 0, operationBytes: 0, queueOperations: 0, ...used },
    ...Object.fromEntries(Object.keys(after).map((name) => [name, after[name] - before[name]])),
    askMs: turn.askedAtMs - turn.sentAtMs,
    answerMs: turn.endedAtMs - turn.sentAtMs,
  };
}

function totalsOf({ functions, cpuMs }) {
  const [sandboxes, { user, system }] = [Object.values(functions), process.cpuUsage()];
  return {
    cpuMs: cpuMs(),
    rigCpuMs: (user + system) / 1000,
    invocations: sum(sandboxes.map(({ invocations }) => invocations)),
    gbSeconds: sum(sandboxes.map(({ busyMs, memoryMb }) => gbSecondsOf(busyMs, memoryMb))),
  };
}

const meanOf = (turns) =>
  Object.fromEntries(Object.keys(turns[0]).map((name) => [name, mean(turns.map((turn) => turn[name]))]));
const gbSecondsOf = (ms, memoryMb) => (ms / 1000) * (memoryMb / 1024);
