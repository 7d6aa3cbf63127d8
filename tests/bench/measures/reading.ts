import { setTimeout } from "node:timers/promises";
import { READER } from "../contestants/wakeloop.ts";
import { referenceTurn, sliceAt } from "../rig/prose.ts";

export const FILES = { files: 200, bytes: 5000 };
export const READ_PARALLEL = [1, 8];
export const MODEL_MS = 1000;
const NOTE_CHARS = 300;

/** In real time, from cold functions. The model takes as long for the turn's two other requests. */
export async function measureReading({ workshop }) {
  const runs = [];
  for (const readParallel of READ_PARALLEL) {
    const env = { BENCH_READ_PARALLEL: String(readParallel) };
    runs.push({ readParallel, ...(await workshop.enter([READER], { env }, ([entrant]) => read(entrant))) });
  }
  return runs;
}

async function read(entrant) {
  const [{ model }, seen] = [entrant.world, new Set()];
  const arrivalsMs = [];
  let batches = 0;
  model.onRequest = () => {
    arrivalsMs.push(performance.now());
    return setTimeout(MODEL_MS);
  };
  model.aside = (prompt) => {
    for (const [mark] of prompt.matchAll(/(Start|End) of file \d+\./g)) seen.add(mark);
    return sliceAt(++batches * NOTE_CHARS, NOTE_CHARS).text;
  };
  const call = { name: "read_files", input: FILES };
  const turn = await entrant.play("reading", { ...referenceTurn(0), call, result: "That was the last file." });
  await entrant.confirm(turn);
  if (seen.size !== FILES.files * 2) throw new Error(`The model saw only ${seen.size} of the files' starts and ends.`);
  // The first request makes the call, and the last has all the notes.
  return { batches, readingMs: arrivalsMs.at(-1) - arrivalsMs[1], turnMs: turn.endedAtMs - turn.sentAtMs };
}
