import { createHash, randomInt } from "node:crypto";
import { messageOf, WakeloopError } from "../../base/errors.ts";
import { shelvesOf } from "../../base/hidden.ts";
import { count } from "../../base/text/cut.ts";
import type { ToolContext } from "../../index.ts";
import { DIMENSIONS_MAX, type Memory, PAGE_MEMORIES_MAX, type Store } from "./format.ts";
import { type LoadedPage, type PageCache, Pages } from "./pages.ts";
import { type Embedding, type Indexed, isComparable, packed, search } from "./search.ts";
import { newestFirst, shortlist } from "./shortlist.ts";
import { Writer } from "./writer.ts";

const MEMORIES_MAX = 10_000;
const QUERY_CHARS_MAX = 1000;
/** Some providers take few texts in one request, and one text that is refused then holds up few others. */
const TEXTS_PER_REQUEST = 8;

type Context = Pick<ToolContext, "embed" | "signal"> & { store: Store };

interface Shelf {
  store: Store;
  pages: Pages;
}

/** A page, and where it is. */
interface Placed extends LoadedPage {
  shelf: Shelf;
  page: number;
}

export interface Recalled {
  /** Best first. */
  found: Indexed[];
  /** Up to `limit` to show, newest first. */
  shown(limit: number): Indexed[];
  total: number;
  /** How the search fell short, if it did. */
  remark?: string;
  /** Gives new vectors to the memories of one page that lack them. */
  renew?(): Promise<void>;
}

/** What can be done with one person's memories. The provider is given `patienceMs` for each request. */
export class Memories {
  readonly #ctx: Context;
  readonly #cache: PageCache;
  readonly #patienceMs: number;

  constructor(ctx: Context, cache: PageCache, patienceMs: number) {
    this.#ctx = ctx;
    this.#cache = cache;
    this.#patienceMs = patienceMs;
  }

  /** The id follows from the text, so neither a retry nor a second telling makes a second memory. It makes it the newest. */
  async remember(text: string): Promise<{ id: string; problem?: string }> {
    const id = createHash("sha256").update(text).digest("hex").slice(0, 12);
    // Before the provider is asked, whose answers may come in any order.
    const atMs = Date.now();
    const { embeddings, problem } = await this.#embed([text]);
    const memory = { id, text, atMs, vector: embeddings[0] && packed(embeddings[0]) };
    const [home, ...others] = await this.#shelves();
    const elsewhere = await load(others);
    const { store, pages } = elsewhere.findLast((page) => holds([page], id))?.shelf ?? home;
    const room = MEMORIES_MAX - all(elsewhere).length;
    await new Writer(store, pages, room, this.#ctx.signal).submit({ id, memory });
    // Pages are never taken away, so while there are few of them it had room.
    if ((await pages.count()) * PAGE_MEMORIES_MAX >= room && !holds(await pages.load(), id)) {
      throw new WakeloopError(
        "E_MEMORY_FULL",
        `This was not kept: the person has ${MEMORIES_MAX.toLocaleString("en")} memories, which is the limit. Forget some first.`,
      );
    }
    return { id, problem };
  }

  async forget(id: string): Promise<boolean> {
    const shelves = await this.#shelves();
    const placed = await load(shelves);
    for (const shelf of shelves) {
      const elsewhere = all(placed.filter((page) => page.shelf !== shelf));
      await new Writer(shelf.store, shelf.pages, MEMORIES_MAX - elsewhere.length, this.#ctx.signal).submit({ id });
    }
    return holds(placed, id);
  }

  /** An empty query finds the newest. */
  async recall(asked: string): Promise<Recalled> {
    const pages = await load(await this.#shelves());
    const [memories, query] = [all(pages), endsOf(asked.trim())];
    const total = memories.length;
    if (total === 0 || query === "") {
      const found = newestFirst(memories);
      return { found, shown: (limit) => found.slice(0, limit), total };
    }
    const { embeddings, problem } = await this.#embed([query]);
    const [embedding] = embeddings;
    const found = search(memories, query, embedding);
    const recalled = { found, shown: (limit: number) => shortlist(found, memories, embedding, limit), total };
    if (embedding === undefined) return { ...recalled, remark: `Searched by keywords alone, because ${problem}` };
    const waiting = memories.filter((memory) => !isComparable(memory, embedding)).length;
    if (waiting === 0) return recalled;
    const remark = `${waiting} of ${total} were searched by keywords alone, because they have no vector from ${embedding.model} yet.`;
    return { ...recalled, remark, renew: () => this.#renew(pages, embedding) };
  }

  /** Accounts that have become one person each keep the memories that they came with. */
  async #shelves(): Promise<[Shelf, ...Shelf[]]> {
    const [home, ...others] = await shelvesOf(this.#ctx.store);
    const open = (store: Store): Shelf => ({ store, pages: new Pages(store, this.#cache) });
    return [open(home), ...others.map(open)];
  }

  /** It gives way to any other writer. The next search tries again. */
  async #renew(pages: Placed[], like: Embedding): Promise<void> {
    const waiting = pages
      .map(({ memories, shelf, page }) => ({
        shelf,
        page,
        stale: memories.filter((memory) => !isComparable(memory, like)),
      }))
      .filter(({ stale }) => stale.length > 0);
    // At random, so that a page which always fails does not hold up the rest.
    const { shelf, page, stale } = waiting[randomInt(waiting.length)] as (typeof waiting)[number];
    const vectors = new Map<string, Memory["vector"]>();
    const requests = Array.from({ length: Math.ceil(stale.length / TEXTS_PER_REQUEST) }, async (_, index) => {
      const batch = stale.slice(index * TEXTS_PER_REQUEST, (index + 1) * TEXTS_PER_REQUEST);
      const { embeddings } = await this.#embed(batch.map(({ text }) => text));
      for (const [at, { id }] of batch.entries()) if (embeddings[at]) vectors.set(id, packed(embeddings[at]));
    });
    await Promise.all(requests);
    await shelf.pages.change((now) => {
      // Taken from the page as it is now, so that what was forgotten meanwhile stays forgotten.
      const put = (now[page]?.memories ?? []).flatMap(({ id, text, atMs }) =>
        vectors.has(id) ? { id, text, atMs, vector: vectors.get(id) } : [],
      );
      return put.length === 0 ? undefined : { page, put, drop: [] };
    }, this.#ctx.signal);
  }

  /** `problem` follows "because". Memory works without vectors, so no failure here is thrown. */
  async #embed(texts: string[]): Promise<{ embeddings: Embedding[]; problem?: string }> {
    const none = (problem: string): { embeddings: Embedding[]; problem: string } => ({ embeddings: [], problem });
    const signal = AbortSignal.timeout(this.#patienceMs);
    try {
      const answer = await this.#ctx.embed(texts, { signal });
      if (answer === undefined) return none("the agent has no embedding model.");
      if (answer.vectors.some(({ length }) => length > DIMENSIONS_MAX))
        return none(`${answer.model} gives over ${count(DIMENSIONS_MAX, "dimension")}. Set embeddingModel.dimensions.`);
      return { embeddings: answer.vectors.map((values) => ({ model: answer.model, values })) };
    } catch (error) {
      return none(
        signal.aborted ? "the embedding model took too long." : `the embedding model failed: ${messageOf(error)}`,
      );
    }
  }
}

async function load(shelves: Shelf[]): Promise<Placed[]> {
  const each = shelves.map(async (shelf) => (await shelf.pages.load()).map((own, page) => ({ ...own, shelf, page })));
  return (await Promise.all(each)).flat();
}

/** Two shelves may hold the same memory. */
function all(pages: Placed[]): Indexed[] {
  const memories = pages.flatMap((page) => page.memories);
  if (pages[0]?.shelf === pages.at(-1)?.shelf) return memories;
  return [...new Map(memories.map((memory) => [memory.id, memory])).values()];
}

function holds(pages: LoadedPage[], id: string): boolean {
  return pages.some(({ memories }) => memories.some((memory) => memory.id === id));
}

/** A long message has its question before or after whatever was pasted. */
function endsOf(text: string): string {
  const half = QUERY_CHARS_MAX / 2;
  return text.length <= QUERY_CHARS_MAX ? text : `${text.slice(0, half)}\n${text.slice(-half)}`;
}
