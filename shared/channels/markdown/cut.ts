import { boundary } from "../../base/text/cut.ts";

/** The ends of a line, a sentence and a word, best first. */
const BREAKS = [/^.*\n/s, /^.*(?:[.!?] |[。！？])/s, /^.*[ \t，、；]/s];

/** The best place after `from`, and no later than `to`, at which to cut. */
export function breakBefore(text: string, from: number, to: number): number {
  if (to >= text.length) return text.length;
  const stretch = text.slice(from, to);
  const lengths = BREAKS.map((pattern) => pattern.exec(stretch)?.[0].length ?? 0);
  const length = lengths.find((each) => each > stretch.length / 2) ?? (Math.max(...lengths) || stretch.length);
  return [from + length, to].map((index) => boundary(text, index)).find((index) => index > from) ?? to;
}

/**
 * The largest count up to `max` that fits, or 0. It tries none above twice that, so `max` costs nothing.
 * Short of `max`, the answer may be too small by the fraction `tolerance`.
 */
export function mostThatFit(max: number, tolerance: number, fits: (count: number) => boolean): number {
  let [most, tooMany] = [0, max + 1];
  while (tooMany - most > 1 + (tooMany > max ? 0 : most * tolerance)) {
    const count = tooMany > max ? Math.min(max, most * 2 + 1) : (most + tooMany) >> 1;
    if (fits(count)) most = count;
    else tooMany = count;
  }
  return most;
}
