import type { Run } from "./parse.ts";
import { type Dialect, type Table, writeRuns } from "./write.ts";

/** Invisible, and neither a space nor punctuation to any parser. */
export const ZERO_WIDTH = "\u200b";

/** A wider cell sticks out, so that one long cell does not pad every row. */
const COLUMN_WIDTH_MAX = 40;
const WIDE =
  /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\u3000-\u303f\uff01-\uff60\p{Emoji_Presentation}]/gu;

/** No markup at all. Every other dialect starts from it. */
export const PLAIN: Dialect = {
  text: (text) => text,
  codeSpan: (text) => text,
  style: (_style, inner) => inner,
  link: (inner, href, text) =>
    [text, `http://${text}`, `mailto:${text}`].includes(href) ? inner : `${inner} (${href})`,
  paragraph: (inner) => inner,
  code: (text) => text,
  table: (table, dialect) => dialect.code(monospace(table), ""),
  rule: "———",
  bullet: "•",
  flatQuote: (inner) => `> ${inner.replaceAll("\n", "\n> ")}`,
};

/**
 * Breaks what the platform would act on, where `pattern` matches its first character.
 * JSON gets an escape instead of an invisible character, so that it still has the same value.
 */
export function defuse(text: string, pattern: RegExp, language = ""): string {
  return text.replace(pattern, (char) =>
    language === "json" ? `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}` : char + ZERO_WIDTH,
  );
}

/** Puts what `mention` captures in code, where it notifies nobody and can still be copied. */
export function mentionsAsCode(runs: Run[], mention: RegExp): Run[] {
  return runs.flatMap((run) => {
    if (run.code || run.text === run.href) return [run];
    const pieces = run.text
      .split(mention)
      .map((text, index): Run => (index % 2 ? { ...run, text, code: true } : { ...run, text }));
    return pieces.filter(({ text }) => text !== "");
  });
}

function monospace({ header, rows, align }: Table): string {
  const cells = [header, ...rows].map((row) => row.map((cell) => writeRuns(cell, PLAIN)));
  const widths = header.map((_, column) =>
    Math.min(
      COLUMN_WIDTH_MAX,
      cells.reduce((most, row) => Math.max(most, width(row[column] ?? "")), 1),
    ),
  );
  const pad = (cell: string, column: number): string => {
    const padding = " ".repeat(Math.max(0, (widths[column] ?? 0) - width(cell)));
    return align[column] === "right" ? padding + cell : cell + padding;
  };
  const [top, ...lines] = cells.map((row) => row.map(pad).join(" | ").trimEnd());
  return [top, widths.map((each) => "-".repeat(each)).join("-|-"), ...lines].join("\n");
}

function width(text: string): number {
  return text.replace(WIDE, "  ").replace(/\p{M}/gu, "").length;
}
