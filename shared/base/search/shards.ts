import MiniSearch, { type AsPlainObject } from "minisearch";

// A BM25 index that is made once and cut up by term, so that a search reads only the shards of its own terms.

/** What every search needs. */
export interface Totals {
  shards: number;
  /** Of each document. */
  lengths: number[];
}

/** Each term, with the documents that hold it: the step from the last one's place, then how often, and so on. */
export type Shard = [term: string, postings: number[]][];

const POSTINGS_PER_SHARD = 20_000;
const BM25 = { k: 1.5, b: 0.5, d: 0 };
const OPTIONS = {
  fields: ["terms"],
  tokenize: (terms: string) => terms.split(" "),
  processTerm: (term: string) => term,
};

export class ShardWriter {
  readonly #whole = new MiniSearch(OPTIONS);

  /** The terms of the next document. */
  add(terms: readonly string[]): void {
    this.#whole.add({ id: this.#whole.documentCount, terms: terms.join(" ") });
  }

  end(): { totals: Totals; shards: Shard[] } {
    const { index, fieldLength } = this.#whole.toJSON();
    const lengths = Object.values(fieldLength).map(([length = 0]) => length);
    const shards = Array.from({ length: Math.ceil(total(lengths) / POSTINGS_PER_SHARD) || 1 }, (): Shard => []);
    for (const [term, { 0: counts = {} }] of index) {
      const places = Object.keys(counts).map(Number);
      const postings = places.flatMap((place, at) => [place - (places[at - 1] ?? 0), counts[place] as number]);
      shards[shardOf(term, shards.length)]?.push([term, postings]);
    }
    return { totals: { shards: shards.length, lengths }, shards };
  }
}

/** The score of each document that holds any of the terms, by its place. */
export async function searchShards(
  terms: readonly string[],
  { shards, lengths }: Totals,
  read: (shard: number) => Promise<Shard>,
): Promise<Map<number, number>> {
  const wanted = new Set(terms);
  const slice: AsPlainObject = {
    ...new MiniSearch(OPTIONS).toJSON(),
    documentCount: lengths.length,
    averageFieldLength: [total(lengths) / lengths.length],
  };
  for (const shard of new Set(terms.map((term) => shardOf(term, shards)))) {
    for (const [term, postings] of (await read(shard)).filter(([term]) => wanted.has(term))) {
      const counts: Record<number, number> = {};
      for (let [at, place] = [0, 0]; at < postings.length; at += 2) {
        place += postings[at] as number;
        counts[place] = postings[at + 1] as number;
        slice.documentIds[place] = place;
        slice.fieldLength[place] = [lengths[place] as number];
      }
      slice.index.push([term, { 0: counts }]);
    }
  }
  const found = MiniSearch.loadJS(slice, OPTIONS).search([...wanted].join(" "), { bm25: BM25 });
  // MiniSearch multiplies by the number of terms that match, which lets the filler of a sentence beat its subject.
  return new Map(found.map(({ id, score, queryTerms }) => [id, score / queryTerms.length]));
}

function shardOf(term: string, shards: number): number {
  let hash = 0;
  for (let at = 0; at < term.length; at++) hash = (hash * 31 + term.charCodeAt(at)) % 0x7fffffff;
  return hash % shards;
}

function total(numbers: readonly number[]): number {
  return numbers.reduce((sum, each) => sum + each, 0);
}
