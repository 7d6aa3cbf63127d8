import type { MarkedToken, Token, Tokens } from "marked";
import { lexBlocks, lexInline } from "./lex.ts";
import { hide, showLiterals } from "./literals.ts";

/** Text in one style. Since styles do not nest, a paragraph can be cut anywhere. */
export interface Run {
  text: string;
  bold?: true;
  italic?: true;
  strike?: true;
  code?: true;
  href?: string | undefined;
}

export type Row = Run[][];

export type Content =
  | { kind: "text"; runs: Run[] }
  | { kind: "heading"; runs: Run[]; level: number }
  | { kind: "code"; text: string; language: string }
  | { kind: "table"; header: Row; rows: Row[]; align: Tokens.Table["align"] }
  | { kind: "rule" };

/** Blocks in the same quote or item share the object. */
export type Container = { kind: "quote" } | { kind: "item"; number: number | undefined };

export type Block = Content & {
  /** Outermost first. */
  within: Container[];
  /** The containers that start with this block. */
  opens: Container[];
};

const TRAITS = ["bold", "italic", "strike", "code", "href"] as const;
const LINKABLE = /^(https?:\/\/[\p{L}\p{N}[]|mailto:[^\s@]+@)/iu;
const ENTITIES = new Map(Object.entries({ amp: "&", lt: "<", gt: ">", quot: '"', apos: "'", nbsp: "\u00a0" }));

/** A reply as a flat list of blocks, none of them blank. */
export function parse(markdown: string): Block[] {
  const text = markdown.toWellFormed().replace(/\r\n?/g, "\n").replaceAll("\0", "\ufffd");
  const blocks = blocksOf(lexBlocks(text), []);
  // A reply that is all syntax, such as "#", is shown as it was written.
  return blocks.length > 0 ? blocks : place({ kind: "text", runs: [{ text: text.trim() }] }, []);
}

export function textOf(runs: Run[]): string {
  return runs.map((run) => run.text).join("");
}

export function isBlank(content: Content): boolean {
  if (content.kind === "code") return content.text.trim() === "";
  return "runs" in content && textOf(content.runs).trim() === "";
}

function place(content: Content, within: Container[]): Block[] {
  return isBlank(content) ? [] : [{ ...content, within, opens: [] }];
}

/** Models indent by two spaces even under `1.`, where CommonMark wants three. That too is inside the item. */
function blocksOf(tokens: Token[], outer: Container[]): Block[] {
  let last: { indent: number; within: Container[] } | undefined;
  const isUnderLast = (raw: string): boolean => last !== undefined && raw.search(/[^ ]/) >= last.indent + 2;
  return (tokens as MarkedToken[]).flatMap((token) => {
    if (token.type === "space") return [];
    if (token.type === "list") {
      const next = new Map<Container[], number>();
      return token.items.flatMap((item) => {
        const { raw } = item;
        const within = (isUnderLast(raw) && last?.within) || outer;
        const number = token.ordered ? (next.get(within) ?? Number.parseInt(raw, 10)) : undefined;
        if (number !== undefined) next.set(within, number + 1);
        const blocks = itemOf(item, number, within);
        if (within === outer)
          last = { indent: raw.search(/[^ ]/), within: blocks[0]?.within.slice(0, outer.length + 1) ?? outer };
        return blocks;
      });
    }
    if (!isUnderLast(token.raw)) last = undefined;
    const within = last?.within ?? outer;
    if (token.type === "blockquote") return contained(token.tokens, within, { kind: "quote" });
    return contentsOf(token).flatMap((content) => place(content, within));
  });
}

function contained(tokens: Token[], within: Container[], container: Container): Block[] {
  const blocks = blocksOf(tokens, [...within, container]);
  blocks[0]?.opens.push(container);
  return blocks;
}

function itemOf(item: Tokens.ListItem, number: number | undefined, within: Container[]): Block[] {
  const blocks = contained(item.tokens, within, { kind: "item", number });
  // "42." is an answer, not an empty list.
  if (blocks[0] === undefined) return place({ kind: "text", runs: [{ text: showLiterals(item.raw).trim() }] }, within);
  if (item.task && "runs" in blocks[0]) blocks[0].runs.unshift({ text: item.checked ? "☑ " : "☐ " });
  return blocks;
}

function contentsOf(token: MarkedToken): Content[] {
  switch (token.type) {
    case "paragraph":
    case "text":
      return [{ kind: "text", runs: inline(token.text) }];
    case "heading":
      return [{ kind: "heading", runs: inline(token.text), level: token.depth }];
    case "code": {
      const info = showLiterals(token.lang ?? "");
      const language = /^[\w+#.-]{1,30}(?!\S)/.exec(info)?.[0] ?? "";
      // What follows a fence may be a file's name, or words that missed their line.
      const caption = { text: info === language && token.text.trim() !== "" ? "" : info };
      return [
        { kind: "text", runs: [caption] },
        { kind: "code", text: showLiterals(token.text), language },
      ];
    }
    case "table": {
      const lines = token.raw.split("\n").filter((line) => line.trim() !== "");
      // GFM would make rows of the sentences that follow with no blank line.
      const after = lines.splice(Math.max(2, lines.findLastIndex((line) => line.includes("|")) + 1));
      const [header = [], , ...rows] = lines.map((line) => rowOf(line, token.header.length));
      return [
        { kind: "table", header, rows, align: token.align },
        { kind: "text", runs: inline(after.join("\n")) },
      ];
    }
    case "hr":
      return [{ kind: "rule" }];
    default:
      return [];
  }
}

/** GFM drops the cells that the header has no column for. Here a pipe in code then parts none, and the rest join the last. */
function rowOf(line: string, columns: number): Row {
  const cellsOf = (row: string): string[] => row.split(/(?<!\\)\|/);
  const row = line.trim().replace(/^\||(?<!\\)\|$/g, "");
  const cells = cellsOf(cellsOf(row).length > columns ? row.replace(/`[^`]+`/g, hidePipes) : row);
  const kept = [...cells.slice(0, columns - 1), cells.slice(columns - 1).join("|")];
  return kept.map((cell) => inline(cell.trim().replaceAll("\\|", "|")).map(withoutBreaks));
}

function hidePipes(code: string): string {
  return code.replace(/\\?\|/g, hide("|"));
}

/** A cell is one line on every platform. A `<br>` that stands as a word is being spoken of. */
function withoutBreaks(run: Run, _index: number, cell: Run[]): Run {
  if (run.code || (cell.length === 1 && /^<br ?\/?>$/.test(run.text))) return run;
  return { ...run, text: run.text.replace(/(?<! )<br ?\/?> ?| <br ?\/?>(?! )/g, " ") };
}

/** Neighbours in one style are joined, so that an escape or an entity hides no mention. */
function inline(text: string): Run[] {
  const runs: Run[] = [];
  for (const run of runsOf(lexInline(text), {})) {
    const last = runs.at(-1);
    if (last !== undefined && TRAITS.every((trait) => last[trait] === run[trait])) last.text += run.text;
    else runs.push(run);
  }
  return runs.map((run) => ({ ...run, text: showLiterals(run.text) }));
}

function runsOf(tokens: Token[], style: Omit<Run, "text">): Run[] {
  return (tokens as MarkedToken[]).flatMap((token): Run[] => {
    switch (token.type) {
      case "strong":
        return runsOf(token.tokens, { ...style, bold: true });
      case "em":
        return runsOf(token.tokens, { ...style, italic: true });
      case "del":
        return runsOf(token.tokens, { ...style, strike: true });
      case "link":
      case "image":
        return linkOf(token, style);
      case "codespan":
        return [{ ...style, text: token.text, code: true }];
      case "br":
        return [{ ...style, text: "\n" }];
      case "escape":
        return [{ ...style, text: token.text }];
      default:
        return [{ ...style, text: decode(token.raw) }];
    }
  });
}

/** An image becomes a link, and an address that is not to be linked is shown as text. */
function linkOf(token: Tokens.Link | Tokens.Image, style: Omit<Run, "text">): Run[] {
  const isLinked = LINKABLE.test(token.href) && style.href === undefined;
  const address = showLiterals(decode(token.href));
  const inner = isLinked ? { ...style, href: address.replace(/[\s<>"`|\\\p{Cc}]/gu, encodeURIComponent) } : style;
  const isBare = !/^!?\[/.test(token.raw);
  const label = isBare ? [{ ...inner, text: decode(token.text) }] : runsOf(token.tokens, inner);
  const hasLabel = textOf(label).trim() !== "";
  const notes = [isLinked || isBare || !hasLabel ? "" : address, token.title].filter(Boolean);
  return [
    ...(hasLabel ? label : [{ ...inner, text: address }]),
    ...notes.map((note) => ({ ...style, text: ` (${note})` })),
  ];
}

function decode(text: string): string {
  return text.replace(/&(?:#(\d{1,7}|x[\da-f]{1,6})|(\w+));/gi, (entity, digits?: string, name?: string) => {
    if (name !== undefined) return ENTITIES.get(name) ?? entity;
    const code = Number(`0${digits}`);
    return code >= 0x20 && code <= 0x10ffff ? String.fromCodePoint(code).toWellFormed() : entity;
  });
}
