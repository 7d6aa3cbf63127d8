import { sum } from "../../base/text/tokens.ts";
import { type Embedding, type Indexed, isComparable, rarityAmong } from "./search.ts";

// A correction is often wordier than what it corrects, or lacks the words of the question, and so ranks lower.

/** Words that tell of a change. A correction without one is still shown if it matches the query. */
const CHANGE =
  /\b(now|since|new|no longer|any ?more|instead|actually|correction|replace[ds]|changed|switched|moved|left|quit|stopped)\b|现在|不再|[改换搬]/i;
/** Two memories are on one subject if the newer has this much of the older's keywords, weighed by rarity. */
const SHARE_MIN = 0.25;
/** Or if it is at least this near to the older, as a share of how near the query is. */
const NEARNESS_MIN = 0.9;
const CORRECTIONS_MAX = 2;

/** `memories` are in the store's order, which settles those of one millisecond. */
export function newestFirst(memories: Indexed[]): Indexed[] {
  return memories.toReversed().sort((a, b) => b.atMs - a.atMs);
}

/** The best of `found`, newest first. What may correct one of them gets its place before it does. */
export function shortlist(
  found: Indexed[],
  memories: Indexed[],
  query: Embedding | undefined,
  limit: number,
): Indexed[] {
  const [matches, best] = [new Set(found), found.slice(0, limit)];
  const pool = newestFirst(memories.filter((memory) => matches.has(memory) || CHANGE.test(memory.text)));
  const likeness = likenessTo(best, memories, query);
  const ranked = best.flatMap((older) => {
    const alike = pool
      .slice(0, pool.indexOf(older))
      .map((newer) => ({ newer, score: likeness(older, newer, matches.has(newer)) }))
      .filter(({ score }) => score >= 1)
      .sort((a, b) => b.score - a.score)
      .map(({ newer }) => newer);
    const changes = alike.filter(({ text }) => CHANGE.test(text));
    return [...(changes.length > 0 ? changes.slice(0, CORRECTIONS_MAX) : alike.slice(0, 1)), older];
  });
  const chosen = new Set([...new Set(ranked)].slice(0, limit));
  return pool.filter((memory) => chosen.has(memory));
}

/** From 1 up, the two are on one subject. Models' cosines share no scale, so the query's own is the measure. */
function likenessTo(
  best: Indexed[],
  memories: Indexed[],
  query: Embedding | undefined,
): (older: Indexed, newer: Indexed, isMatch: boolean) => number {
  const wanted = new Set(best.flatMap(({ terms }) => terms));
  const rarity = rarityAmong(memories.map(({ terms }) => ({ terms: terms.filter((term) => wanted.has(term)) })));
  return (older, newer, isMatch) => {
    const shared = older.terms.filter((term) => newer.terms.includes(term));
    const byKeywords = shared.length === 0 ? 0 : sum(shared, rarity) / sum(older.terms, rarity) / SHARE_MIN;
    if (!isMatch || query === undefined || ![older, newer].every((each) => isComparable(each, query)))
      return byKeywords;
    const [olderValues = [], newerValues = []] = [older.vector?.values, newer.vector?.values];
    const measure = cosine(olderValues, query.values);
    return Math.max(byKeywords, measure > 0 ? cosine(olderValues, newerValues) / (measure * NEARNESS_MIN) : 0);
  };
}

function cosine(a: ArrayLike<number>, b: ArrayLike<number>): number {
  let [product, squaresA, squaresB] = [0, 0, 0];
  for (let at = 0; at < a.length; at++) {
    const [x, y] = [a[at] as number, b[at] as number];
    product += x * y;
    squaresA += x * x;
    squaresB += y * y;
  }
  return product / (Math.sqrt(squaresA * squaresB) || 1);
}
