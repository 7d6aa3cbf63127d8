import type { Blobs } from "../../base/ports.ts";
import { abridge, boundary, headLines } from "../../base/text/cut.ts";
import { leadIn, lineAt, placeAfter } from "../../base/text/diff-place.ts";
import { estimateTokens, sum } from "../../base/text/tokens.ts";
import type { PagedOutput } from "../../engine/outcome.ts";
import { charsToLoad, TEXT_TOKENS_MIN } from "../../engine/prompt/reading.ts";
import { type Placed, piecesOf } from "../../storage/paged-output.ts";

const AROUND_CHARS = 80;

/** A call's stored output as one text, which it serves a page at a time and never holds whole. */
export class StoredText {
  readonly #blobs: Blobs;
  readonly #outputs: readonly PagedOutput[];
  readonly #pageTokens: number;
  readonly #chars: number;

  constructor(blobs: Blobs, outputs: readonly PagedOutput[], pageTokens: number) {
    this.#blobs = blobs;
    this.#outputs = outputs;
    this.#pageTokens = pageTokens;
    this.#chars = sum(outputs, (paged) => paged.chars);
  }

  /** From the piece that holds offset `from`. */
  async *pieces(from = 0): AsyncGenerator<Placed & { offset: number }> {
    let base = 0;
    for (const paged of this.#outputs) {
      for await (const segment of piecesOf(this.#blobs, paged, from - base))
        yield { ...segment, offset: base + segment.offset };
      base += paged.chars;
    }
  }

  /** As much as fits from `from` on or, with `isOneValue`, up to the end of the value that is there. */
  async page(from: number, isOneValue = false): Promise<string> {
    if (from >= this.#chars) throw new Error(`The output ends at offset ${this.#chars}. Give a smaller one.`);
    let [shown, to, free, isCut] = ["", from, this.#pageTokens, false];
    let isInValue = false;
    for await (const { text: whole, offset, more, summary, diffPlace } of this.pieces(from)) {
      const start = boundary(whole, Math.max(0, from - offset));
      const rest = whole.slice(start, start + charsToLoad(free));
      const lead = shown === "" ? leadIn(placeAfter(diffPlace, whole.slice(0, start)), rest) : "";
      const heading = (summary && !isInValue ? `[${summary}]\n` : "") + lead;
      const room = free - estimateTokens(heading);
      const text = headLines(rest, shown === "" ? Math.max(room, Math.min(free, TEXT_TOKENS_MIN)) : room);
      isInValue = more === true;
      isCut = text.length < rest.length;
      if (isCut && shown !== "" && !text.endsWith("\n")) break;
      const part = heading + text + (more || isCut || text.endsWith("\n") ? "" : "\n");
      [shown, to, free] = [shown + part, offset + start + text.length, free - estimateTokens(part)];
      if (isCut || free <= 0 || (isOneValue && !more)) break;
    }
    const isOver = to >= this.#chars || (isOneValue && !isCut && free > 0);
    return `${shown}\n[Offsets ${from} to ${to} of ${this.#chars}. ${isOver ? "That is the end." : `Go on with offset ${to}.`}]`;
  }

  /** The value whose summary is `wanted` or, failing that, the first whose summary holds it. */
  async value(wanted: string): Promise<string> {
    let nearest: number | undefined;
    for await (const { summary, offset } of this.pieces()) {
      if (summary === wanted) return this.page(offset, true);
      if (summary?.toLowerCase().includes(wanted.toLowerCase())) nearest ??= offset;
    }
    if (nearest === undefined)
      throw new Error(`No chunk's summary holds "${abridge(wanted, 40)}". Try "search" instead.`);
    return this.page(nearest, true);
  }

  /** Literal and blind to case. A model's text is never run as a pattern. */
  async search(wanted: string, from: number): Promise<string> {
    const pattern = new RegExp(wanted.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "gi");
    const lines: string[] = [];
    let [free, carried, next] = [this.#pageTokens, "", from];
    for await (const segment of this.pieces(from)) {
      const text = carried + segment.text;
      let [place, placedAt] = [segment.diffPlace, 0];
      for (const { index } of text.matchAll(pattern)) {
        const at = segment.offset - carried.length + index;
        if (at < next) continue;
        const [start, end] = [Math.max(0, index - AROUND_CHARS), index + wanted.length + AROUND_CHARS];
        const around = text.slice(boundary(text, start), boundary(text, end)).replace(/\s+/g, " ");
        const inPiece = Math.max(0, at - segment.offset);
        [place, placedAt] = [placeAfter(place, segment.text.slice(placedAt, inPiece)), inPiece];
        const where = lineAt(place, segment.text.slice(inPiece, inPiece + 1));
        const labels = [segment.summary && ` [${abridge(segment.summary, 30)}]`, where && ` (${where})`];
        const line = `Offset ${at}${labels.join("")}: ${around}`;
        free -= estimateTokens(line) + 1;
        if (free < 0 && lines.length > 0)
          return `${lines.join("\n")}\n[There are more. Search again with offset ${at}.]`;
        lines.push(line);
        next = at + wanted.length;
      }
      // A match may lie across two pieces of one value.
      carried = segment.more ? text.slice(boundary(text, Math.max(0, text.length - wanted.length - AROUND_CHARS))) : "";
    }
    return (
      lines.join("\n") || `"${abridge(wanted, 40)}" is not in the output${from > 0 ? ` after offset ${from}` : ""}.`
    );
  }
}
