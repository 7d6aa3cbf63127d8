import type { ReplyPart } from "../../agent/courier.ts";
import { breakBefore, mostThatFit } from "./cut.ts";
import { type Block, isBlank, parse, type Row, type Run, textOf } from "./parse.ts";
import { type Dialect, groupBy, write } from "./write.ts";

export interface Format {
  markup: Dialect;
  plain: Dialect;
  fits(message: string, isPlain: boolean): boolean;
}

/** Each try writes a whole message, and filling its last twentieth would take most of the tries. */
const TOLERANCE = 0.05;

type Fits = (block: Block) => boolean;

/** Cuts the blocks that are too long for a message, then fills messages with whole blocks. */
export function splitReply(markdown: string, { markup, plain, fits }: Format): ReplyPart[] {
  const allFit = (some: Block[]): boolean => fits(write(some, markup), false) && fits(write(some, plain), true);
  const blocks = parse(markdown).flatMap((block) => cutBlock(block, (piece) => allFit([piece])));
  const parts: ReplyPart[] = [];
  for (let from = 0, to = 0; from < blocks.length; from = to) {
    const most = mostThatFit(blocks.length - from, TOLERANCE, (count) => allFit(blocks.slice(from, from + count)));
    to = bestEnd(blocks, from, from + Math.max(1, most));
    parts.push({ markup: write(blocks.slice(from, to), markup), plain: write(blocks.slice(from, to), plain) });
  }
  return parts;
}

/** Where it can, a message ends neither inside an item nor on a heading. */
function bestEnd(blocks: Block[], from: number, to: number): number {
  for (let end = to; end > from; end--) {
    const [last, next] = [blocks[end - 1], blocks[end]];
    if (next === undefined || (next.opens.length === next.within.length && last?.kind !== "heading")) return end;
  }
  return to;
}

function cutBlock(block: Block, fits: Fits): Block[] {
  if (fits(block)) return [block];
  const pieces = cutContent(block, fits).filter((piece) => !isBlank(piece));
  return pieces.map((piece, index) => (index === 0 ? piece : { ...piece, opens: [] }));
}

function cutContent(block: Block, fits: Fits): Block[] {
  switch (block.kind) {
    case "code":
      return cutText(block.text, fits, (from, to) => ({
        ...block,
        text: block.text.slice(from, to).replace(/\n$/, ""),
      }));
    case "table":
      return cutTable(block, fits);
    case "rule":
      return [block];
    default:
      return cutRuns(block, fits);
  }
}

function cutRuns(block: Extract<Block, { runs: Run[] }>, fits: Fits): Block[] {
  const runs = groupBy(block.runs, (run) => run.href).flatMap((group) =>
    group[0]?.href === undefined || fits({ ...block, runs: group }) ? group : unlink(group, group[0].href),
  );
  const starts = [0];
  for (const run of runs) starts.push((starts.at(-1) ?? 0) + run.text.length);
  const runAt = (offset: number): number => mostThatFit(runs.length, 0, (index) => (starts[index] ?? 0) <= offset);
  const piece = (from: number, to: number): Block => {
    const first = runAt(from);
    const sliced = runs.slice(first, runAt(to - 1) + 1).map((run, index) => {
      const start = starts[first + index] ?? 0;
      // A link is never cut: it goes whole with the piece in which it starts.
      if (run.href !== undefined) return { ...run, text: start < from ? "" : run.text };
      return { ...run, text: run.text.slice(Math.max(0, from - start), to - start) };
    });
    return { ...block, runs: sliced.filter(({ text }) => text !== "") };
  };
  return cutText(textOf(runs), fits, piece);
}

function cutText(text: string, fits: Fits, piece: (from: number, to: number) => Block): Block[] {
  const pieces: Block[] = [];
  for (let from = 0, to = 0; from < text.length; from = to) {
    let most = mostThatFit(text.length - from, TOLERANCE, (count) => fits(piece(from, from + count)));
    // Less text can take more room, since a last character may need an escape.
    do {
      to = breakBefore(text, from, from + Math.max(1, most));
      most = (to - from) >> 1;
    } while (most > 0 && !fits(piece(from, to)));
    pieces.push(piece(from, to));
  }
  return pieces;
}

/** Each piece repeats the header. A row that cannot fit under it goes as text. */
function cutTable(table: Extract<Block, { kind: "table" }>, fits: Fits): Block[] {
  const { header, rows, within, opens } = table;
  const asText = (lines: Row[]): Block[] => {
    const runs = lines.flatMap((row) => row.flatMap((cell, column) => [{ text: column ? " | " : "\n" }, ...cell]));
    return cutBlock({ kind: "text", runs, within, opens }, fits);
  };
  if (!fits({ ...table, rows: rows.slice(0, 1) })) return asText([header, ...rows]);
  const pieces: Block[][] = [];
  for (let from = 0, most = 0; from < rows.length; from += Math.max(1, most)) {
    const piece = (count: number): Block => ({ ...table, rows: rows.slice(from, from + count) });
    most = mostThatFit(rows.length - from, TOLERANCE, (count) => fits(piece(count)));
    pieces.push(most > 0 ? [piece(most)] : asText(rows.slice(from, from + 1)));
  }
  return pieces.flat();
}

/** A link too long for any message, as text that can be cut. */
function unlink(link: Run[], href: string): Run[] {
  const label = link.map((run) => ({ ...run, href: undefined }));
  return textOf(link) === href ? label : [...label, { text: ` (${href})` }];
}
