import { keywordsOf } from "../../base/search/keywords.ts";
import { searchShards } from "../../base/search/shards.ts";
import { type Catalogue, type Passage, passagesAt, type ReadPart } from "./format.ts";

/** What people ask with. Some of it is rare in documents, and would count for much. */
const FILLER = `why when does doesn don isn didn won t s m so again able want need please tell help just few put let
  without something someone anything thing lot really possible know happen 请问 怎么 如何 为什么`;
const TERMS_MAX = 64;
/** How many passages are read, to see how the terms stand in them. */
const CANDIDATES = 40;
/** A document has more of them only where the others leave room. */
const PER_DOCUMENT = 8;
/** What is added to a score for two of the query's neighbours that are side by side, and for a title that is all in it. */
const BONUS = { pair: 2, title: 4 };
const PAIR_DISTANCE_MAX = 3;
/** Each further passage of one document counts this much of the last, so that other documents get their turn. */
const REPEAT = 0.7;

type Scored = [place: number, score: number];

/** Places of passages, best first. A passage counts for more in a document that is about the query as a whole. */
export async function byKeywords(query: string, catalogue: Catalogue, read: ReadPart): Promise<number[]> {
  const terms = termsOfQuery(query);
  const [passages, documents] = await Promise.all([
    searchShards(terms, catalogue.passages, (at) => read(`passages-${at}`)),
    searchShards(terms, catalogue.documents, (at) => read(`documents-${at}`)),
  ]);
  const documentOf = (place: number): number => catalogue.documentOf[place] as number;
  /** Sorts, and says how many of its own document come before each. */
  const withRepeats = (scored: Scored[]): [...Scored, repeats: number][] => {
    const seen = new Map<number, number>();
    return scored.sort(byScore).map(([place, score]) => {
      const repeats = seen.get(documentOf(place)) ?? 0;
      seen.set(documentOf(place), repeats + 1);
      return [place, score, repeats];
    });
  };
  const candidates = withRepeats([...passages].map(([at, score]) => [at, score + (documents.get(documentOf(at)) ?? 0)]))
    .sort(([, , a], [, , b]) => Number(a >= PER_DOCUMENT) - Number(b >= PER_DOCUMENT))
    .slice(0, CANDIDATES);
  const texts = await passagesAt(
    candidates.map(([place]) => place),
    read,
  );
  return withRepeats(candidates.map(([place, score], at) => [place, score + bonusOf(texts[at] as Passage, terms)]))
    .map(([place, score, repeats]): Scored => [place, score * REPEAT ** repeats])
    .sort(byScore)
    .map(([place]) => place);
}

function termsOfQuery(query: string): string[] {
  const [all, filler] = [[...new Set(keywordsOf(query))], new Set(keywordsOf(FILLER))];
  const telling = all.filter((term) => !filler.has(term) || /^\p{sc=Han}$/u.test(term));
  return (telling.length > 0 ? telling : all).slice(0, TERMS_MAX);
}

function bonusOf({ headings, text }: Passage, terms: string[]): number {
  const title = keywordsOf(headings[0] ?? "").filter((term) => !/^\d+$/.test(term));
  const places = keywordsOf(`${headings.join("\n")}\n${text}`).map((term) => terms.indexOf(term));
  // By the place in the query of a pair's first term.
  const nearness = terms.map(() => 0);
  for (const [at, place] of places.entries()) {
    for (let distance = 1; distance <= PAIR_DISTANCE_MAX; distance++) {
      const other = places[at + distance] ?? -1;
      const first = Math.min(place, other);
      if (first >= 0 && Math.abs(place - other) === 1) nearness[first] = Math.max(nearness[first] ?? 0, 1 / distance);
    }
  }
  const titleShare = title.filter((term) => terms.includes(term)).length / (title.length || 1);
  return BONUS.pair * nearness.reduce((total, each) => total + each, 0) + BONUS.title * titleShare;
}

function byScore([place, score]: Scored, [other, its]: Scored): number {
  return its - score || place - other;
}
