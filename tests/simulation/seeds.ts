import { simulate } from "./simulate.ts";

export { TO_REACH } from "./coverage.ts";
export { simulate, simulateOneFault } from "./simulate.ts";

/** Runs `count` seeds from `first`, and stops at one that fails. `reached` counts each fault and state. */
export async function runSeeds(first, count) {
  const reached = {};
  for (let seed = first; seed < first + count; seed++) {
    try {
      for (const [what, times] of (await simulate(seed)).reached) reached[what] = (reached[what] ?? 0) + times;
    } catch (error) {
      return {
        reached,
        failure: { seed, problems: error.problems, text: error.problems ? error.message : error.stack },
      };
    }
  }
  return { reached };
}
