import { createHash, randomUUID } from "node:crypto";
import { inBatches, inTurn } from "../../base/async.ts";
import { VALUE_BYTES_MAX } from "../../base/json.ts";
import { nearest, packVector } from "../../base/search/vectors.ts";
import { count, head } from "../../base/text/cut.ts";
import type { ToolContext } from "../../index.ts";
import { meaningOf, passagesAt, type ReadPart } from "./format.ts";

// The passages' vectors are a cache in the agent's store, by the digest of their text. So they outlast a deploy, on
// whatever machine it was built, and whatever a race or a crash loses is embedded again.

/** More would take much of a day's tokens to make, and too long to read at a cold start. */
const PASSAGES_MAX = 20_000;
/** With fewer, the nearest passage is too likely to be among the missing. */
const SHARE_MIN = 0.9;
const TEXT_TOKENS_MAX = 450;
/** The later ones are for providers that refuse the first, or refuse one of its texts. */
const TEXTS_PER_REQUEST = [64, 8, 1];
const REQUESTS_AT_ONCE = 4;
const QUERY_PATIENCE_MS = 5000;
const PASSAGES_PATIENCE_MS = 15_000;
/** Longer than a search embeds for. A provider that refuses passages is left alone as long. */
const LEASE_MS = 30_000;

/** `revision` is new after each change, so one small read tells a process whether its copy is current. */
interface Head {
  revision: string;
  /** Until then, no other search embeds passages. */
  leasedUntilMs: number;
}

interface Page {
  /** The model and its dimensions. */
  space: string;
  vectors: [digest: string, packed: string][];
}

interface Copy {
  revision: string | undefined;
  space: string;
  vectors: Map<string, string>;
  /** The pages that hold vectors which are no longer wanted, with the digests of those that are. */
  stale: Map<string, string[]>;
}

type Context = Pick<ToolContext, "embed" | "store" | "signal">;
type Store = ToolContext["store"]["agent"];

export class Vectors {
  readonly #prefix: string;
  readonly #read: ReadPart;
  #digests: string[] | undefined;
  #copy: Copy | undefined;

  constructor(key: string, read: ReadPart) {
    this.#prefix = `knowledge/${key}/`;
    this.#read = read;
  }

  /** Places of passages, nearest first. There are none without an embedding model, or while many have no vector. */
  async nearest(query: string, ctx: Context): Promise<number[]> {
    if ((this.#digests?.length ?? 0) > PASSAGES_MAX) return [];
    const asked = await ctx.embed([head(query, TEXT_TOKENS_MAX)], { signal: AbortSignal.timeout(QUERY_PATIENCE_MS) });
    const [vector] = asked?.vectors ?? [];
    if (asked === undefined || vector === undefined) return [];
    this.#digests ??= await this.#read("digests");
    const digests = this.#digests;
    if (digests.length > PASSAGES_MAX) {
      console.warn(`Warning: knowledge: over ${count(PASSAGES_MAX, "passage")} are searched by keywords alone.`);
      return [];
    }
    const signal = AbortSignal.any([ctx.signal, AbortSignal.timeout(PASSAGES_PATIENCE_MS)]);
    const { vectors } = await inTurn(this, () => this.#update(digests, `${asked.model} ${vector.length}`, ctx, signal));
    const packed = digests.map((digest) => vectors.get(digest) ?? "");
    return packed.filter(Boolean).length < SHARE_MIN * digests.length ? [] : nearest(packed, vector);
  }

  /** Brings the copy up to the store and, unless another search is at it, the store up to the documents. */
  async #update(digests: string[], space: string, ctx: Context, signal: AbortSignal): Promise<Copy> {
    const [store, headKey] = [ctx.store.agent, `${this.#prefix}head`];
    const stored = await store.get<Head>(headKey);
    const { revision, leasedUntilMs = 0 } = stored?.value ?? {};
    if (this.#copy?.space !== space || this.#copy.revision !== revision)
      this.#copy = { revision, space, ...(await this.#load(store, space, new Set(digests))) };
    const copy = this.#copy;
    const missing = (): number[] => [
      ...new Map(digests.flatMap((digest, place) => (copy.vectors.has(digest) ? [] : [[digest, place]]))).values(),
    ];
    if (missing().length + copy.stale.size === 0 || leasedUntilMs > Date.now() || signal.aborted) return copy;

    // The revision changes first, so that what a crash leaves behind is found.
    const lease: Head = { revision: randomUUID(), leasedUntilMs: Date.now() + LEASE_MS };
    if (!(await store.put(headKey, lease, { ifVersion: stored?.version ?? null }))) return copy;
    for (const size of TEXTS_PER_REQUEST) {
      for await (const batches of inBatches(inBatches(missing(), size), REQUESTS_AT_ONCE)) {
        if (signal.aborted) break;
        const answers = await Promise.allSettled(batches.map((places) => this.#embed(places, copy, ctx, signal)));
        if (answers.every(({ status }) => status === "rejected")) break;
      }
    }
    await this.#prune(store, copy);
    const isRefused = missing().length > 0 && !signal.aborted;
    copy.revision = randomUUID();
    await store.put(headKey, { revision: copy.revision, leasedUntilMs: isRefused ? Date.now() + LEASE_MS : 0 });
    return copy;
  }

  async #embed(places: number[], copy: Copy, ctx: Context, signal: AbortSignal): Promise<void> {
    const texts = (await passagesAt(places, this.#read)).map((passage) => head(meaningOf(passage), TEXT_TOKENS_MAX));
    const { vectors = [] } = (await ctx.embed(texts, { signal, isShared: true })) ?? {};
    const digests = places.map((place) => this.#digests?.[place] as string);
    for (const [at, vector] of vectors.entries()) copy.vectors.set(digests[at] as string, packVector(vector));
    await this.#save(ctx.store.agent, copy, digests);
  }

  async #load(store: Store, space: string, wanted: Set<string>): Promise<Pick<Copy, "vectors" | "stale">> {
    const [vectors, stale] = [new Map<string, string>(), new Map<string, string[]>()];
    let after: string | undefined;
    do {
      const { entries, next } = await store.list<Page>({ prefix: `${this.#prefix}page/`, after });
      for (const { key, value: page } of entries) {
        const live = page.space === space ? page.vectors.filter(([digest]) => wanted.has(digest)) : [];
        for (const [digest, packed] of live) vectors.set(digest, packed);
        if (live.length < page.vectors.length)
          stale.set(
            key,
            Array.from(live, ([digest]) => digest),
          );
      }
      after = next;
    } while (after !== undefined);
    return { vectors, stale };
  }

  /** A page is never changed, and is named by what it holds. */
  async #save(store: Store, { space, vectors }: Copy, digests: string[]): Promise<void> {
    const entries = digests.map((digest): [string, string] => [digest, vectors.get(digest) as string]);
    const entryBytes = JSON.stringify(entries[0] ?? "").length + 1;
    for await (const batch of inBatches(entries, Math.floor((0.9 * VALUE_BYTES_MAX) / entryBytes))) {
      const page: Page = { space, vectors: batch };
      await store.put(`${this.#prefix}page/${createHash("sha256").update(JSON.stringify(page)).digest("hex")}`, page);
    }
  }

  /** What was taken out of the documents does not stay in the table. */
  async #prune(store: Store, copy: Copy): Promise<void> {
    await this.#save(store, copy, [...new Set([...copy.stale.values()].flat())]);
    for (const key of copy.stale.keys()) await store.delete(key);
    copy.stale.clear();
  }
}
