import { sum } from "../../shared/base/text/tokens.ts";

/** A share, with its 95% interval. */
export interface Rate {
  rate: number;
  low: number;
  high: number;
}

export interface Tally {
  passed: number;
  failed: number;
}

const Z = 1.96;

/** Wilson's interval, which stays honest at 0 and 1. */
function wilson(rate: number, size: number): Rate {
  const spread = (Z * Z) / size;
  const middle = (rate + spread / 2) / (1 + spread);
  const reach = Math.sqrt(rate * (1 - rate) * spread + (spread * spread) / 4) / (1 + spread);
  return { rate, low: rate === 0 ? 0 : middle - reach, high: rate === 1 ? 1 : middle + reach };
}

export function rateOf({ passed, failed }: Tally): Rate | undefined {
  return passed + failed === 0 ? undefined : wilson(passed / (passed + failed), passed + failed);
}

/** Each case counts once, for the mean and for its interval, since its repeats tend to pass or fail together. */
export function meanRate(cases: readonly Tally[]): Rate | undefined {
  const rates = cases.flatMap((tally) => rateOf(tally) ?? []);
  return rates.length === 0 ? undefined : wilson(sum(rates, ({ rate }) => rate) / rates.length, rates.length);
}

/** Fisher's exact test, two-sided: how often chance alone would part two tallies this far. */
export function fisher(a: Tally, b: Tally): number {
  const [passes, inA, inB] = [a.passed + b.passed, a.passed + a.failed, b.passed + b.failed];
  const chance = (k: number): number =>
    Math.exp(logChoose(inA, k) + logChoose(inB, passes - k) - logChoose(inA + inB, passes));
  return noLikelierThan(a.passed, inA, chance);
}

/** The same for this many cases going up and down, if each were as likely to go either way. */
export function signTest(up: number, down: number): number {
  return noLikelierThan(up, up + down, (k) => Math.exp(logChoose(up + down, k) - (up + down) * Math.LN2));
}

function noLikelierThan(seen: number, most: number, chance: (k: number) => number): number {
  const [chances, bound] = [Array.from({ length: most + 1 }, (_, k) => chance(k)), chance(seen) * (1 + 1e-9)];
  return Math.min(
    1,
    sum(chances, (each) => (each <= bound ? each : 0)),
  );
}

function logChoose(n: number, k: number): number {
  let total = k < 0 || k > n ? Number.NEGATIVE_INFINITY : 0;
  for (let i = 1; i <= k && k <= n; i++) total += Math.log((n - k + i) / i);
  return total;
}
