import * as z from "zod";
import { WakeloopError } from "../../shared/base/errors.ts";
import { parseOrUndefined } from "../../shared/base/json.ts";
import { REPEATS_MAX } from "./format.ts";
import { fisher, meanRate, rateOf, signTest } from "./statistics.ts";

const Count = z.int().min(0).max(REPEATS_MAX);
const Saved = z.object({
  version: z.literal(1),
  cases: z.array(z.object({ name: z.string(), digest: z.string(), passed: Count, failed: Count })),
});
export type Saved = z.infer<typeof Saved>;

export interface Difference {
  before: number;
  after: number;
  /** How often chance alone would give a difference this large. */
  p: number;
  isBeyondNoise: boolean;
}

export interface Comparison {
  cases: ({ name: string } & Difference)[];
  /** Over the cases that both runs have scored, each counted once. */
  total?: Difference;
  leftOut: { name: string; why: "is new" | "has been edited" | "is not in this run" | "was not scored" }[];
}

const P_MAX = 0.05;

export function parseSaved(text: string | undefined, file: string): Saved {
  const { data } = Saved.safeParse(parseOrUndefined(text ?? ""));
  if (data !== undefined) return data;
  const cause = text === undefined ? `There is no file ${file}` : `${file} is not a saved run`;
  throw new WakeloopError("E_EVAL_BASELINE", `${cause}. Make one with "wakeloop eval --out FILE".`);
}

export function compare(saved: Saved, now: Saved): Comparison {
  const earlier = new Map(saved.cases.map((each) => [each.name, each]));
  const [cases, leftOut]: [Comparison["cases"], Comparison["leftOut"]] = [[], []];
  for (const current of now.cases) {
    const { name } = current;
    const old = earlier.get(name);
    earlier.delete(name);
    const [before, after] = [old && rateOf(old), rateOf(current)];
    if (old === undefined) leftOut.push({ name, why: "is new" });
    else if (old.digest !== current.digest) leftOut.push({ name, why: "has been edited" });
    else if (!before || !after) leftOut.push({ name, why: "was not scored" });
    else cases.push({ name, ...difference(before.rate, after.rate, fisher(old, current)) });
  }
  for (const name of earlier.keys()) leftOut.push({ name, why: "is not in this run" });

  const names = new Set(cases.map(({ name }) => name));
  const [before, after] = [saved, now].map((run) => meanRate(run.cases.filter(({ name }) => names.has(name))));
  const moved = (sign: number): number => cases.filter((each) => Math.sign(each.after - each.before) === sign).length;
  return {
    cases,
    leftOut,
    total: before && after && difference(before.rate, after.rate, signTest(moved(1), moved(-1))),
  };
}

function difference(before: number, after: number, p: number): Difference {
  return { before, after, p, isBeyondNoise: p < P_MAX };
}
