import * as z from "zod/mini";
import type { Blobs } from "../ports.ts";
import { type Passage, Piece, type Spool } from "../session/outcome.ts";
import { boundary } from "../text/cut.ts";
import { estimateTokens, sum } from "../text/tokens.ts";
import { getBlob, putBlob } from "./format.ts";
import type { Storage } from "./items.ts";
import { blobKey, type SessionName } from "./keys.ts";

const PAGE_CHARS = 256 * 1024;
const TAIL_CHARS_MAX = 16 * 1024;
/** What a piece weighs besides its text, so that a page of tiny values is bounded too. */
const PIECE_CHARS = 32;

const Page = z.array(Piece);

/** Takes any number of values, and holds one page of them in memory. */
export class SpoolWriter {
  readonly #storage: Storage;
  readonly #owner: SessionName;
  readonly #spool: Spool = { pages: [], tail: [], values: 0, chars: 0, tokens: 0 };
  #weight = 0;

  constructor(storage: Storage, owner: SessionName) {
    this.#storage = storage;
    this.#owner = owner;
  }

  /** `text` must not be empty: a value needs an offset of its own. */
  async add({ text, summary }: Passage, order: number): Promise<void> {
    const spool = this.#spool;
    spool.values += 1;
    spool.chars += text.length;
    spool.tokens += estimateTokens(text);
    for (let from = 0; from < text.length; ) {
      const to = boundary(text, from + PAGE_CHARS);
      spool.tail.push({ text: text.slice(from, to), summary, order, more: to < text.length || undefined });
      this.#weight += to - from + (summary?.length ?? 0) + PIECE_CHARS;
      if (this.#weight >= PAGE_CHARS) await this.#flush();
      from = to;
    }
  }

  /** Everything so far, small enough to put in a message, or undefined if there is nothing. */
  async stored(): Promise<Spool | undefined> {
    if (this.#weight > TAIL_CHARS_MAX) await this.#flush();
    const spool = this.#spool;
    return spool.values === 0 ? undefined : { ...spool, pages: [...spool.pages], tail: [...spool.tail] };
  }

  async #flush(): Promise<void> {
    const { pages, tail } = this.#spool;
    const key = blobKey("output", this.#owner, this.#storage.randomId());
    await putBlob(this.#storage.blobs, key, tail);
    pages.push({ key, chars: sum(tail, (piece) => piece.text.length) });
    this.#spool.tail = [];
    this.#weight = 0;
  }
}

/** A value, or the stretch of it that lies in the range asked for. */
export interface Section extends Passage {
  order: number;
  /** Whether the value's last character is here. */
  ends: boolean;
}

/** The values between two offsets, loading only the pages that hold them. */
export async function readSpool(blobs: Blobs, spool: Spool, from = 0, to = spool.chars): Promise<Section[]> {
  const sections: Section[] = [];
  let offset = 0;
  const take = ({ text: whole, summary, order, more }: Piece): void => {
    const text = whole.slice(Math.max(0, from - offset), Math.max(0, to - offset));
    offset += whole.length;
    if (text === "") return;
    const start = sections.at(-1)?.order === order ? (sections.pop()?.text ?? "") : "";
    sections.push({ text: start + text, summary, order, ends: !more && offset <= to });
  };
  for (const page of spool.pages) {
    if (offset + page.chars <= from || offset >= to) offset += page.chars;
    else (await getBlob(blobs, page.key, Page)).forEach(take);
  }
  spool.tail.forEach(take);
  return sections;
}

/** A spool of values that are in memory anyway. */
export function inlineSpool(texts: string[]): Spool {
  return {
    pages: [],
    tail: texts.map((text, order) => ({ text, order })),
    values: texts.length,
    chars: sum(texts, (text) => text.length),
    tokens: sum(texts, estimateTokens),
  };
}
