import { delimiterOf, linesOf, SEP_LINE } from "./delimiter.ts";

const FORMULA = /^[=+\-@\t\r]/;
const PLAIN_NUMBER = /^[+-][.,]?\d[\d.,]*(?:e[+-]?\d+)?%?$/i;

/** A CSV file in any encoding, with an apostrophe before each cell that a spreadsheet would run, and no other change. */
export function withoutFormulas(data: Uint8Array, usual: string): Uint8Array {
  const bytes = Buffer.from(data);
  const mark = /^(efbbbf|fffe|feff)?/.exec(bytes.toString("hex", 0, 3))?.[0] ?? "";
  const encoding = mark.length === 4 ? "utf16le" : "latin1";
  const [start, end] = [mark.length / 2, bytes.length - (encoding === "utf16le" ? bytes.length % 2 : 0)];
  const swapped = (part: Buffer): Buffer => (mark === "feff" ? part.swap16() : part);
  const text = swapped(bytes.subarray(start, end)).toString(encoding);

  // The cells may be a stranger's, so they alone cannot rule out the delimiter that the header or the name implies.
  const [guess, [header = ""]] = [delimiterOf(text, usual), linesOf(text)];
  const isSure = guess === usual || SEP_LINE.test(text) || (header.includes(guess) && !header.includes(usual));
  const safe = (isSure ? [guess] : [guess, usual]).reduce(quoteFormulas, text);
  return Buffer.concat([bytes.subarray(0, start), swapped(Buffer.from(safe, encoding)), bytes.subarray(end)]);
}

export function quoteFormulas(text: string, delimiter: string): string {
  const parts: string[] = [];
  let copied = 0;
  for (let start = 0; start < text.length; ) {
    const isQuoted = text[start] === '"';
    const close = isQuoted ? closingQuote(text, start) : start;
    let end = close;
    while (end < text.length && text[end] !== delimiter && text[end] !== "\n" && text[end] !== "\r") end++;
    const inside = start + Number(isQuoted);
    // A spreadsheet joins what follows the closing quote to the cell.
    const cell = isQuoted ? text.slice(inside, close) + text.slice(close + 1, end) : text.slice(start, end);
    if (FORMULA.test(cell) && !PLAIN_NUMBER.test(cell)) {
      parts.push(text.slice(copied, inside));
      copied = inside;
    }
    start = end + 1;
  }
  return [...parts, text.slice(copied)].join("'");
}

function closingQuote(text: string, open: number): number {
  let at = text.indexOf('"', open + 1);
  while (at !== -1 && text[at + 1] === '"') at = text.indexOf('"', at + 2);
  return at === -1 ? text.length : at;
}
