import { CHARS_PER_TOKEN_MAX, estimateTokens } from "./tokens.ts";

/** Longer than any character that people write, joined emoji included. */
const CLUSTER_CHARS_MAX = 64;

/** The last place at or before `index` where a cut splits no character. */
export function boundary(text: string, index: number): number {
  if (index >= text.length) return text.length;
  const from = Math.max(0, index - CLUSTER_CHARS_MAX);
  const cluster = new Intl.Segmenter().segment(text.slice(from, index + 2)).containing(index - from);
  if (cluster !== undefined && (cluster.index > 0 || from === 0)) return from + cluster.index;
  // An endless run of combining marks: keep at least the surrogate pairs whole.
  return (text.codePointAt(index - 1) ?? 0) > 0xffff ? index - 1 : index;
}

/** The longest start of `text` within `tokensMax`. */
export function head(text: string, tokensMax: number): string {
  let [fits, tooLong] = [0, Math.min(text.length, Math.floor(tokensMax * CHARS_PER_TOKEN_MAX)) + 1];
  if (tooLong > text.length && estimateTokens(text) <= tokensMax) return text;
  while (tooLong - fits > 1) {
    const middle = (fits + tooLong) >> 1;
    if (estimateTokens(text.slice(0, middle)) <= tokensMax) fits = middle;
    else tooLong = middle;
  }
  return text.slice(0, boundary(text, fits));
}

/** An end of `text` within `tokensMax`. */
export function tail(text: string, tokensMax: number): string {
  let end = text.slice(boundary(text, Math.max(0, text.length - Math.floor(tokensMax * CHARS_PER_TOKEN_MAX))));
  for (let from = 1; estimateTokens(end) > tokensMax && from <= end.length; ) {
    const cut = boundary(end, Math.max(from, end.length >> 3));
    [end, from] = cut === 0 ? [end, from + 1] : [end.slice(cut), 1];
  }
  return end;
}

/** Like `head`, but it ends at a line end unless the first line alone is too long. */
export function headLines(text: string, tokensMax: number): string {
  const start = head(text, tokensMax);
  return start.length === text.length ? text : start.slice(0, start.lastIndexOf("\n") + 1) || start;
}

/** `text` within about `tokensMax`, saying so if some is missing. */
export function abridge(text: string, tokensMax: number): string {
  const start = head(text, tokensMax);
  return start.length === text.length ? text : `${start}… [${count(text.length - start.length, "more character")}]`;
}

/** "1 file", "1,200 files". */
export function count(amount: number, noun: string): string {
  return `${amount.toLocaleString("en-US")} ${noun}${amount === 1 ? "" : "s"}`;
}
