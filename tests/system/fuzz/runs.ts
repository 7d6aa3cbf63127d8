import fc from "fast-check";

const TIMES = Number(process.env.FUZZ_TIMES ?? 1);
const SEED = Number(process.env.FUZZ_SEED ?? 1);

/** For a test's timeout. It guards against a hang, and grows with the runs. */
export const TIMEOUT_MS = 180_000 * TIMES;

/** A failure prints its seed and its case. It is not shrunk, because some properties keep state between runs. */
export const check = (property, runs) =>
  fc.assert(property, { seed: SEED, numRuns: Math.ceil(runs * TIMES), endOnFailure: true, includeErrorInReport: true });
