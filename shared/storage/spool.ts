import * as z from "zod/mini";
import type { Blobs } from "../base/ports.ts";
import { boundary } from "../base/text/cut.ts";
import { DiffPlace, leadIn, placeAfter } from "../base/text/diff-place.ts";
import { estimateTokens, sum } from "../base/text/tokens.ts";
import type { Section } from "../engine/outcome.ts";
import { inlineSpool, type Passage, Piece, type Spool } from "../engine/outcome.ts";
import { getBlob, putBlob } from "./format.ts";
import type { Storage } from "./items.ts";
import { blobKey, type SessionName } from "./keys.ts";

const PAGE_CHARS = 256 * 1024;
const TAIL_CHARS_MAX = 16 * 1024;
/** What a piece weighs besides its text, so that a page of tiny values is bounded too. */
const PIECE_CHARS = 32;

/** A page that starts within a diff says where, on its first piece, so that it can be read without those before it. */
const Placed = z.extend(Piece, { diffPlace: z.optional(DiffPlace) });
export type Placed = z.infer<typeof Placed>;
export const Page = z.array(Placed);

/** Takes any number of values, and holds one page of them in memory. */
export class SpoolWriter {
  readonly #storage: Storage;
  readonly #owner: SessionName;
  /** Its lists are only ever appended to or replaced, which is what makes a mark cheap. */
  readonly #spool: Spool;
  #weight: number;
  /** Where the tail starts, once that has been worked out. */
  #start: { diffPlace: DiffPlace | undefined } | undefined;

  constructor(storage: Storage, owner: SessionName, earlier?: Spool) {
    this.#storage = storage;
    this.#owner = owner;
    this.#spool = earlier ? structuredClone(earlier) : inlineSpool([]);
    this.#weight = sum(this.#spool.tail, weightOf);
  }

  /** `text` must not be empty: a value needs an offset of its own. */
  async add({ text, summary }: Passage, order: number): Promise<void> {
    const spool = this.#spool;
    this.#start ??= { diffPlace: await this.#placeAfterPages() };
    spool.values += 1;
    spool.chars += text.length;
    spool.tokens += estimateTokens(text);
    for (let from = 0; from < text.length; ) {
      const most = text.slice(from, boundary(text, from + PAGE_CHARS));
      const more = from + most.length < text.length || undefined;
      const piece = { text: (more && most.slice(0, most.lastIndexOf("\n") + 1)) || most, summary, order, more };
      spool.tail.push(piece);
      this.#weight += weightOf(piece);
      from += piece.text.length;
      if (this.#weight < PAGE_CHARS) continue;
      spool.pages.push(await this.#write(spool.tail, this.#start.diffPlace));
      this.#start = { diffPlace: spool.tail.reduce(placeAfterPiece, this.#start.diffPlace) };
      [spool.tail, this.#weight] = [[], 0];
    }
  }

  /** The function that it returns gives everything up to now, small enough for a message, or undefined for nothing. */
  mark(): () => Promise<Spool | undefined> {
    const [spool, weight, diffPlace] = [{ ...this.#spool }, this.#weight, this.#start?.diffPlace];
    const [pageCount, tailCount] = [spool.pages.length, spool.tail.length];
    return async () => {
      if (spool.values === 0) return undefined;
      const [pages, tail] = [spool.pages.slice(0, pageCount), spool.tail.slice(0, tailCount)];
      // Only a page can say where it starts.
      return tail.length === 0 || (weight <= TAIL_CHARS_MAX && !needsPlace(tail, diffPlace))
        ? { ...spool, pages, tail }
        : { ...spool, pages: [...pages, await this.#write(tail, diffPlace)], tail: [] };
    };
  }

  async #placeAfterPages(): Promise<DiffPlace | undefined> {
    const last = this.#spool.pages.at(-1);
    const pieces = last === undefined ? [] : await getBlob(this.#storage.blobs, last.key, Page);
    return pieces.reduce(placeAfterPiece, pieces[0]?.diffPlace);
  }

  /** Each key is random, so two attempts at one call never write over each other. */
  async #write(pieces: Piece[], diffPlace: DiffPlace | undefined): Promise<Spool["pages"][number]> {
    const key = blobKey(this.#storage, "output", this.#owner);
    const [first, ...rest] = pieces;
    await putBlob(
      this.#storage.blobs,
      key,
      needsPlace(pieces, diffPlace) ? [{ ...first, diffPlace }, ...rest] : pieces,
    );
    return { key, chars: sum(pieces, (piece) => piece.text.length) };
  }
}

/** A value's end ends its last line. */
function placeAfterPiece(place: DiffPlace | undefined, { text, more }: Piece): DiffPlace | undefined {
  return placeAfter(place, more || text.endsWith("\n") ? text : `${text}\n`);
}

function needsPlace([first]: Piece[], place: DiffPlace | undefined): boolean {
  return leadIn(place, first?.text ?? "") !== "";
}

function weightOf({ text, summary = "" }: Piece): number {
  return text.length + summary.length + PIECE_CHARS;
}

/** The pieces from the one that holds offset `from`, loading a page only when it is reached. */
export async function* piecesOf(blobs: Blobs, spool: Spool, from: number): AsyncGenerator<Placed & { offset: number }> {
  let offset = 0;
  for (const page of [...spool.pages, undefined]) {
    if (page !== undefined && offset + page.chars <= from) {
      offset += page.chars;
      continue;
    }
    const pieces: Placed[] = page === undefined ? spool.tail : await getBlob(blobs, page.key, Page);
    let diffPlace = pieces[0]?.diffPlace;
    for (const piece of pieces) {
      if (offset + piece.text.length > from) yield { ...piece, diffPlace, offset };
      diffPlace = placeAfterPiece(diffPlace, piece);
      offset += piece.text.length;
    }
  }
}

/** The values between two offsets, loading only the pages that hold them. */
export async function readSpool(blobs: Blobs, spool: Spool, from = 0, to = spool.chars): Promise<Section[]> {
  const sections: Section[] = [];
  let place: DiffPlace | undefined;
  for await (const { text: whole, summary, order, more, offset, diffPlace } of piecesOf(blobs, spool, from)) {
    if (sections.length === 0) place = placeAfter(diffPlace, whole.slice(0, Math.max(0, from - offset)));
    const start = sections.at(-1)?.order === order ? (sections.pop()?.text ?? "") : "";
    const end = offset + whole.length;
    sections.push({
      text: start + whole.slice(Math.max(0, from - offset), to - offset),
      summary,
      order,
      ends: !more && end <= to,
    });
    if (end >= to) break;
  }
  const [first] = sections;
  const lead = first && leadIn(place, first.text);
  return first && lead ? sections.with(0, { ...first, leadIn: lead }) : sections;
}
