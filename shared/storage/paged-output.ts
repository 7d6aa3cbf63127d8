import * as z from "zod/mini";
import type { Blobs } from "../base/ports.ts";
import { boundary } from "../base/text/cut.ts";
import { DiffPlace, leadIn, placeAfter } from "../base/text/diff-place.ts";
import { estimateTokens, sum } from "../base/text/tokens.ts";
import { inlineOutput, OutputSegment, type PagedOutput, type ResultPart, type Section } from "../engine/outcome.ts";
import { getBlob, putBlob } from "./format.ts";
import type { Storage } from "./items.ts";
import { blobKey, type SessionName } from "./keys.ts";

const PAGE_CHARS = 256 * 1024;
const TAIL_CHARS_MAX = 16 * 1024;
/** What a piece weighs besides its text, so that a page of tiny values is bounded too. */
const SEGMENT_CHARS = 32;

/** A page that starts within a diff says where, on its first piece, so that it can be read without those before it. */
const Placed = z.extend(OutputSegment, { diffPlace: z.optional(DiffPlace) });
export type Placed = z.infer<typeof Placed>;
export const Page = z.array(Placed);

/** Takes any number of values, and holds one page of them in memory. */
export class PagedWriter {
  readonly #storage: Storage;
  readonly #owner: SessionName;
  /** Its lists are only ever appended to or replaced, which is what makes a mark cheap. */
  readonly #paged: PagedOutput;
  #weight: number;
  /** Where the tail starts, once that has been worked out. */
  #start: { diffPlace: DiffPlace | undefined } | undefined;

  constructor(storage: Storage, owner: SessionName, earlier?: PagedOutput) {
    this.#storage = storage;
    this.#owner = owner;
    this.#paged = earlier ? structuredClone(earlier) : inlineOutput([]);
    this.#weight = sum(this.#paged.tail, weightOf);
  }

  /** `text` must not be empty: a value needs an offset of its own. */
  async add({ text, summary }: ResultPart, order: number): Promise<void> {
    const paged = this.#paged;
    this.#start ??= { diffPlace: await this.#placeAfterPages() };
    paged.values += 1;
    paged.chars += text.length;
    paged.tokens += estimateTokens(text);
    for (let from = 0; from < text.length; ) {
      const most = text.slice(from, boundary(text, from + PAGE_CHARS));
      const more = from + most.length < text.length || undefined;
      const segment = { text: (more && most.slice(0, most.lastIndexOf("\n") + 1)) || most, summary, order, more };
      paged.tail.push(segment);
      this.#weight += weightOf(segment);
      from += segment.text.length;
      if (this.#weight < PAGE_CHARS) continue;
      paged.pages.push(await this.#write(paged.tail, this.#start.diffPlace));
      this.#start = { diffPlace: paged.tail.reduce(placeAfterSegment, this.#start.diffPlace) };
      [paged.tail, this.#weight] = [[], 0];
    }
  }

  /** The function that it returns gives everything up to now, small enough for a message, or undefined for nothing. */
  mark(): () => Promise<PagedOutput | undefined> {
    const [paged, weight, diffPlace] = [{ ...this.#paged }, this.#weight, this.#start?.diffPlace];
    const [pageCount, tailCount] = [paged.pages.length, paged.tail.length];
    return async () => {
      if (paged.values === 0) return undefined;
      const [pages, tail] = [paged.pages.slice(0, pageCount), paged.tail.slice(0, tailCount)];
      // Only a page can say where it starts.
      return tail.length === 0 || (weight <= TAIL_CHARS_MAX && !needsPlace(tail, diffPlace))
        ? { ...paged, pages, tail }
        : { ...paged, pages: [...pages, await this.#write(tail, diffPlace)], tail: [] };
    };
  }

  async #placeAfterPages(): Promise<DiffPlace | undefined> {
    const last = this.#paged.pages.at(-1);
    const pieces = last === undefined ? [] : await getBlob(this.#storage.blobs, last.key, Page);
    return pieces.reduce(placeAfterSegment, pieces[0]?.diffPlace);
  }

  /** Each key is random, so two attempts at one call never write over each other. */
  async #write(pieces: OutputSegment[], diffPlace: DiffPlace | undefined): Promise<PagedOutput["pages"][number]> {
    const key = blobKey(this.#storage, "output", this.#owner);
    const [first, ...rest] = pieces;
    await putBlob(
      this.#storage.blobs,
      key,
      needsPlace(pieces, diffPlace) ? [{ ...first, diffPlace }, ...rest] : pieces,
    );
    return { key, chars: sum(pieces, (segment) => segment.text.length) };
  }
}

/** A value's end ends its last line. */
function placeAfterSegment(place: DiffPlace | undefined, { text, more }: OutputSegment): DiffPlace | undefined {
  return placeAfter(place, more || text.endsWith("\n") ? text : `${text}\n`);
}

function needsPlace([first]: OutputSegment[], place: DiffPlace | undefined): boolean {
  return leadIn(place, first?.text ?? "") !== "";
}

function weightOf({ text, summary = "" }: OutputSegment): number {
  return text.length + summary.length + SEGMENT_CHARS;
}

/** The pieces from the one that holds offset `from`, loading a page only when it is reached. */
export async function* piecesOf(
  blobs: Blobs,
  paged: PagedOutput,
  from: number,
): AsyncGenerator<Placed & { offset: number }> {
  let offset = 0;
  for (const page of [...paged.pages, undefined]) {
    if (page !== undefined && offset + page.chars <= from) {
      offset += page.chars;
      continue;
    }
    const pieces: Placed[] = page === undefined ? paged.tail : await getBlob(blobs, page.key, Page);
    let diffPlace = pieces[0]?.diffPlace;
    for (const segment of pieces) {
      if (offset + segment.text.length > from) yield { ...segment, diffPlace, offset };
      diffPlace = placeAfterSegment(diffPlace, segment);
      offset += segment.text.length;
    }
  }
}

/** The values between two offsets, loading only the pages that hold them. */
export async function readPaged(blobs: Blobs, paged: PagedOutput, from = 0, to = paged.chars): Promise<Section[]> {
  const sections: Section[] = [];
  let place: DiffPlace | undefined;
  for await (const { text: whole, summary, order, more, offset, diffPlace } of piecesOf(blobs, paged, from)) {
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
