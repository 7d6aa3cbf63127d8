import { randomBytes, randomUUID } from "node:crypto";
import { type Change, damaged, FORMAT, HEAD_KEY, Head, Page, pageKey, read, type Store } from "./format.ts";
import { type Indexed, indexed } from "./search.ts";

// A change counts from the one conditional write that puts it in the head. Copying it to its page comes after, and
// falls to the next writer if this one dies. Until then, readers apply it for themselves.

export interface LoadedPage {
  revision: string;
  memories: Indexed[];
  /** An estimate of what it takes in this process. */
  bytes: number;
}

/** The pages of the people who were last served by this process, by their head's id, oldest first. */
export type PageCache = Map<string, LoadedPage[]>;

const CACHE_BYTES_MAX = 64 * 1024 * 1024;
const READS_AT_ONCE = 16;

/** The memories on one shelf. */
export class Pages {
  readonly #store: Store;
  readonly #cache: PageCache;

  constructor(store: Store, cache: PageCache) {
    this.#store = store;
    this.#cache = cache;
  }

  /** Reads the head, and only those pages that have changed since this process saw them. */
  async load(): Promise<LoadedPage[]> {
    const head = await read(this.#store, HEAD_KEY, Head);
    return head === undefined ? [] : this.#pagesOf(head.value);
  }

  async count(): Promise<number> {
    return (await read(this.#store, HEAD_KEY, Head))?.value.revisions.length ?? 0;
  }

  /**
   * Makes the change that `plan` asks for, if any. False if another writer got in first or, with `yields`, has a change
   * under way: if all who came by helped with that, each would repeat its writes.
   */
  async change(
    plan: (pages: LoadedPage[]) => Change | undefined | Promise<Change | undefined>,
    signal: AbortSignal,
    yields = false,
  ): Promise<boolean> {
    const stored = await read(this.#store, HEAD_KEY, Head);
    const head = stored?.value ?? { format: FORMAT, id: randomUUID(), revisions: [] };
    if (yields && head.pending !== undefined) return false;
    await this.#settle(head);
    const pages = await this.#pagesOf(head);
    const change = await plan(pages);
    if (change === undefined) {
      if (head.pending !== undefined) await this.#tidy();
      return true;
    }
    const next = {
      ...head,
      revisions: head.revisions.toSpliced(change.page, 1, randomBytes(6).toString("base64url")),
      pending: { ...change, from: pages[change.page]?.revision },
    };
    signal.throwIfAborted();
    if (!(await this.#store.put(HEAD_KEY, next, { ifVersion: stored?.version ?? null }))) return false;
    await this.#tidy();
    return true;
  }

  /** Keeps the head small, since every recall reads it. A writer who gets in first will do the same. */
  async #tidy(): Promise<void> {
    const head = await read(this.#store, HEAD_KEY, Head);
    if (head?.value.pending === undefined) return;
    await this.#settle(head.value);
    await this.#store.put(HEAD_KEY, { ...head.value, pending: undefined }, { ifVersion: head.version });
  }

  async #settle(head: Head): Promise<void> {
    if (head.pending === undefined) return;
    const { page, unsavedOver } = await this.#read(head, head.pending.page);
    // If this write loses, it is to another copy of the same change.
    if (unsavedOver !== undefined) await this.#store.put(pageKey(head.pending.page), page, { ifVersion: unsavedOver });
    // They go before any later change is made, so none can be answered twice.
    await Promise.all((head.pending.answers ?? []).map((key) => this.#store.delete(key)));
  }

  /** `unsavedOver` is there while the stored page lacks the pending change, and is the version to write over. */
  async #read({ revisions, pending }: Head, index: number): Promise<{ page: Page; unsavedOver?: string | null }> {
    const stored = await read(this.#store, pageKey(index), Page);
    if (pending?.page !== index || pending.from !== stored?.value.revision) {
      if (stored === undefined) throw damaged(pageKey(index));
      return { page: stored.value };
    }
    const byId = new Map([...(stored?.value.memories ?? []), ...pending.put].map((memory) => [memory.id, memory]));
    const memories = [...byId.values()].filter(({ id }) => !pending.drop.includes(id));
    return {
      page: { format: FORMAT, revision: revisions[index] ?? "", memories },
      unsavedOver: stored?.version ?? null,
    };
  }

  async #pagesOf(head: Head): Promise<LoadedPage[]> {
    const pages = this.#cache.get(head.id)?.slice(0, head.revisions.length) ?? [];
    const stale = head.revisions
      .flatMap((revision, index) => (pages[index]?.revision === revision ? [] : index))
      .values();
    const reader = async (): Promise<void> => {
      for (const index of stale) pages[index] = loaded((await this.#read(head, index)).page);
    };
    await Promise.all(Array.from({ length: READS_AT_ONCE }, reader));
    if (pages.length > 0) keep(this.#cache, head.id, pages);
    return pages;
  }
}

function loaded(page: Page): LoadedPage {
  const memories = page.memories.map(indexed);
  const bytes = memories.reduce(
    (total, { terms, vector }) => total + 600 + 40 * terms.length + (vector?.values.length ?? 0),
    500,
  );
  return { revision: page.revision, memories, bytes };
}

function keep(cache: PageCache, id: string, pages: LoadedPage[]): void {
  cache.delete(id);
  cache.set(id, pages);
  let bytes = 0;
  for (const [other, theirs] of [...cache].reverse()) {
    for (const page of theirs) bytes += page.bytes;
    if (bytes > CACHE_BYTES_MAX && other !== id) cache.delete(other);
  }
}
