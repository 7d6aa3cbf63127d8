import { type Block, type Container, type Content, type Run, textOf } from "./parse.ts";

export type Style = "bold" | "italic" | "strike";
export type Table = Extract<Content, { kind: "table" }>;

/** How a platform spells each thing. `inner` is already written, and `text` is not yet escaped. */
export interface Dialect {
  text(text: string): string;
  codeSpan(text: string): string;
  /** `inner` has no space at either end. `before` and `after` are the characters beside it, or "*" for another style. */
  style(style: Style, inner: string, before: string, after: string): string;
  link(inner: string, href: string, text: string): string;
  paragraph(inner: string): string;
  /** Without it, a heading is a bold paragraph. */
  heading?(inner: string, level: number): string;
  code(text: string, language: string): string;
  table(table: Table, dialect: Dialect): string;
  rule: string;
  bullet: string;
  /** For platforms where nothing nests. A quote is then outermost, and code stays unindented, so it can be copied. */
  flatQuote?: ((inner: string) => string) | undefined;
  /** Has the last word on a paragraph's runs. */
  restyle?(runs: Run[]): Run[];
  /** Has the last word on a message. */
  finish?(message: string): string;
}

const STYLES: Style[] = ["bold", "italic", "strike"];

/** One message. It stands alone: an item that began in an earlier message indents nothing. */
export function write(blocks: Block[], dialect: Dialect): string {
  const shown = new Set(blocks.flatMap((block) => block.opens));
  const isQuoted = (block: Block): boolean =>
    dialect.flatQuote !== undefined && "runs" in block && block.within.some(({ kind }) => kind === "quote");
  const stretches = groupBy(blocks, isQuoted).map((stretch) => {
    const written = stretch.map(
      (block, index) => gap(stretch[index - 1], block, shown, dialect) + writeBlock(block, shown, dialect),
    );
    return dialect.flatQuote && stretch.some(isQuoted) ? dialect.flatQuote(written.join("")) : written.join("");
  });
  const message = stretches.join("\n\n");
  return dialect.finish?.(message) ?? message;
}

function gap(previous: Block | undefined, block: Block, shown: Set<Container>, dialect: Dialect): string {
  if (previous === undefined) return "";
  const [above, opened] = [previous.within.at(-1), block.opens.at(-1)];
  if (previous.kind === "text" && above?.kind === "item" && shown.has(above) && opened?.kind === "item") {
    // In Markdown, only a list that starts at 1 can interrupt a paragraph.
    if (!block.within.includes(above) || (opened.number ?? 1) === 1) return "\n";
  }
  const shared = block.within.filter((container) => previous.within.includes(container));
  return `\n${margin(shared, [], shown, dialect).trimEnd()}\n`;
}

/** What starts a line: the marks of its quotes, and for each item its marker or as many spaces. */
function margin(within: Container[], opens: Container[], shown: Set<Container>, dialect: Dialect): string {
  const marks = within.map((container) => {
    if (container.kind === "quote") return dialect.flatQuote ? "" : "> ";
    const marker = container.number === undefined ? `${dialect.bullet} ` : `${container.number}. `;
    return opens.includes(container) ? marker : " ".repeat(shown.has(container) ? marker.length : 0);
  });
  return marks.join("");
}

function writeBlock(block: Block, shown: Set<Container>, dialect: Dialect): string {
  const [first, content] = [margin(block.within, block.opens, shown, dialect), writeContent(block, dialect)];
  if (dialect.flatQuote && !("runs" in block)) return first.trim() === "" ? content : `${first.trimEnd()}\n${content}`;
  return first + content.replaceAll("\n", `\n${margin(block.within, [], shown, dialect)}`);
}

function writeContent(content: Content, dialect: Dialect): string {
  switch (content.kind) {
    case "text":
      return dialect.paragraph(writeRuns(content.runs, dialect));
    case "heading":
      if (dialect.heading) return dialect.heading(writeRuns(content.runs, dialect), content.level);
      return writeContent({ kind: "text", runs: content.runs.map((run) => ({ ...run, bold: true })) }, dialect);
    case "code":
      return dialect.code(content.text, content.language);
    case "table":
      return dialect.table(content, dialect);
    case "rule":
      return dialect.rule;
  }
}

export function writeRuns(runs: Run[], dialect: Dialect): string {
  const written = groupBy(dialect.restyle?.(runs) ?? runs, (run) => run.href).map((group) => {
    const [inner, href] = [writeStyled(group, STYLES, dialect), group[0]?.href];
    return href === undefined ? inner : dialect.link(inner, href, textOf(group));
  });
  const lines = written.join("").split("\n");
  return lines
    .map((line) => line.trim())
    .filter(Boolean)
    .join("\n");
}

function writeStyled(runs: Run[], styles: Style[], dialect: Dialect, outside = ["", ""]): string {
  const [style, ...others] = styles.filter((each) => runs.some((run) => run[each]));
  if (style === undefined) {
    const groups = groupBy(runs, (run) => run.code);
    return groups.map((group) => dialect[group[0]?.code ? "codeSpan" : "text"](textOf(group))).join("");
  }
  const edge = (run: Run | undefined, at: number): string | undefined => {
    const char = run?.code ? "`" : run?.text.at(at);
    return char?.trim() && styles.some((each) => run?.[each]) ? "*" : char;
  };
  const written = groupBy(runs, (run) => run[style]).map((group, index, groups) => {
    const before = edge(groups[index - 1]?.at(-1), -1) ?? outside[0] ?? "";
    const after = edge(groups[index + 1]?.[0], 0) ?? outside[1] ?? "";
    const inner = writeStyled(group, others, dialect, [before, after]);
    const core = inner.trim();
    if (!group[0]?.[style] || core === "") return inner;
    const [lead, trail] = [inner.slice(0, -inner.trimStart().length), inner.slice(inner.trimEnd().length)];
    return lead + dialect.style(style, core, lead ? " " : before, trail ? " " : after) + trail;
  });
  return written.join("");
}

/** Neighbours that agree on `key`. */
export function groupBy<T>(items: T[], key: (item: T) => unknown): T[][] {
  const groups: [T, ...T[]][] = [];
  for (const item of items) {
    const last = groups.at(-1);
    if (last !== undefined && key(last[0]) === key(item)) last.push(item);
    else groups.push([item]);
  }
  return groups;
}
