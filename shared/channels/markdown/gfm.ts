import type { Row } from "./parse.ts";
import { ZERO_WIDTH } from "./plain.ts";
import { type Dialect, type Style, type Table, writeRuns } from "./write.ts";

const DELIMITERS = { bold: "**", italic: "*", strike: "~~" };
const ALIGNMENTS = { left: ":--", center: ":-:", right: "--:", none: "---" };
const PUNCTUATION = /[\p{P}\p{S}]/u;

/** Only what could be syntax is escaped, since a platform with a lesser parser shows the backslash. */
const SYNTAX = [
  /[\\`*~[\]]/,
  /(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])/u,
  /<(?![\s=])|&(?=#?\w+;)/,
  // Before a link, it would make an image.
  /!$/,
  // A bare address would swallow the backtick that opens a code span.
  /:(?=\/\/)|(?<=www)\./,
];
const INLINE_SYNTAX = new RegExp(SYNTAX.map(({ source }) => source).join("|"), "giu");
const BLOCK_SYNTAX = /(?<=^|\n)(?:[#>+=|-]|:(?=-))|(?<=(?:^|\n)\d{1,9})[.)](?!\S)/g;

/** Written afresh from the parsed reply, so that the platform finds no syntax but ours. */
export const GFM: Dialect = {
  text: (text) => text.replace(INLINE_SYNTAX, "\\$&"),
  codeSpan(text) {
    const [ticks, space] = [longerThanAny(text, 1), /^`|`$|^ .*\S.* $/s.test(text) ? " " : ""];
    return ticks + space + text + space + ticks;
  },
  style,
  link: (inner, href, text) => (text === href && inner === GFM.text(text) ? `<${href}>` : labelledLink(inner, href)),
  paragraph: (inner) => inner.replace(BLOCK_SYNTAX, "\\$&"),
  heading: (inner, level) => `${"#".repeat(level)} ${inner.replace(/(?<=^|\s)#(?=#*$)/, "\\#")}`,
  code(text, language) {
    const fence = longerThanAny(text, 3);
    return `${fence}${language}\n${text}\n${fence}`;
  },
  table,
  // Not dashes, which after a bullet would make the whole line a rule.
  rule: "***",
  bullet: "-",
};

export function labelledLink(inner: string, href: string): string {
  // An address in a label starts no link of its own.
  return `[${inner.replaceAll("\\://", "://")}](${href.replaceAll("(", "%28").replaceAll(")", "%29")})`;
}

function longerThanAny(text: string, ticksMin: number): string {
  return "`".repeat((text.match(/`+/g) ?? []).reduce((most, ticks) => Math.max(most, ticks.length + 1), ticksMin));
}

/** A delimiter does not count between punctuation and a letter, as in `**注意：**请看`, or beside another. */
function style(name: Style, inner: string, before: string, after: string): string {
  const edge = (inside: string, outside: string): string[] => {
    const isTouching = /[*~]|[^\s\p{P}]/u.test(outside);
    const isBlocked = isTouching && (PUNCTUATION.test(inside) || !inside.isWellFormed());
    return [outside === "*" ? ZERO_WIDTH : "", DELIMITERS[name], isBlocked ? ZERO_WIDTH : ""];
  };
  return [...edge(inner.slice(0, 1), before), inner, ...edge(inner.slice(-1), after).reverse()].join("");
}

function table({ header, rows, align }: Table, dialect: Dialect): string {
  // Parsers disagree on whether a pipe after two backslashes ends a cell.
  const escapePipes = (cell: string): string => cell.replaceAll("\\|", `\\${ZERO_WIDTH}|`).replaceAll("|", "\\|");
  const cells = (row: Row): string[] => row.map((cell) => escapePipes(writeRuns(cell, dialect)));
  const lines = [cells(header), align.map((side) => ALIGNMENTS[side ?? "none"]), ...rows.map(cells)];
  return lines.map((line) => `| ${line.join(" | ")} |`).join("\n");
}
