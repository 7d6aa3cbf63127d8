/** Excel's way to name a file's delimiter. */
export const SEP_LINE = /^"?sep=(.)"?(?:\r\n?|\n)/i;

/** Where two fit as well, the earlier wins: a comma is the likeliest to be part of a cell. */
const DELIMITERS = ["\t", ";", ",", "|"];
const SAMPLE_CHARS = 65_536;
const SAMPLE_LINES = 50;

/** The one that splits most lines alike. Papa Parse's own guess is misled by decimal commas and by title lines. */
export function delimiterOf(text: string, usual = ","): string {
  const named = SEP_LINE.exec(text)?.[1];
  if (named !== undefined) return named;
  const lines = linesOf(text);
  const scores = DELIMITERS.map((delimiter) => {
    const widths = lines.map((line) => line.split(delimiter).length).filter((width) => width > 1);
    const alike = Math.max(0, ...widths.map((width) => widths.filter((other) => other === width).length));
    if (lines[0]?.includes(delimiter)) return alike + 0.5;
    return alike > lines.length / 2 ? alike : 0;
  });
  const best = Math.max(...scores);
  return best === 0 ? usual : (DELIMITERS[scores.indexOf(best)] ?? usual);
}

/** The first lines, without what is quoted. */
export function linesOf(text: string): string[] {
  const sample = text.slice(0, SAMPLE_CHARS).replace(/"[^"]*"/g, "_");
  return sample.match(/[^\r\n]+/g)?.slice(0, SAMPLE_LINES) ?? [];
}
