import MiniSearch from "minisearch";
import { stem } from "porter2";
import { eng } from "stopword";
import { termsIn } from "./terms.ts";

const STOP_WORDS = new Set(eng);
/** No term has it. Stop words are kept behind it, since only they tell `scale_up` from `scale_out`. */
const MINOR = "~";
const MINOR_WEIGHT = 0.01;
/** A shorter term begins too many other words. */
const PREFIX_CHARS_MIN = 4;
const QUERY_CHARS_MAX = 2000;

const WORD = /[A-Za-z\d]+/g;
/** Where a word of `getUserID` or `URLTool` begins. There is none inside `PDFs`. */
const HUMP = /(?<=[a-z])(?=[A-Z])|(?<=[A-Z\d])(?=[A-Z][a-z])(?![A-Z]s(?![a-z]))/;
/** The stemmer leaves a word with no vowel, such as "pdfs", as it is. */
const SHORT_PLURAL = /^([^aeiouy]{3,})s$/;

/** BM25 over documents in any language, with stems and stop words for English. Load it with `import()`. */
export class KeywordIndex<Field extends string> {
  readonly #index: MiniSearch;

  /** `weights` says how much a match in each field counts. */
  constructor(documents: readonly Record<Field, string>[], weights: Record<Field, number>) {
    this.#index = new MiniSearch({
      fields: Object.keys(weights),
      tokenize: termsOf,
      processTerm: (term) => term,
      searchOptions: {
        boost: weights,
        bm25: { k: 1.2, b: 0.75, d: 0 },
        prefix: (term) => !isMinor(term) && term.length >= PREFIX_CHARS_MIN,
        boostTerm: (term) => (isMinor(term) ? MINOR_WEIGHT : 1),
      },
    });
    this.#index.addAll(documents.map((document, id) => ({ ...document, id })));
  }

  /** The places in the list of the documents that match by more than stop words, best first. */
  search(query: string): number[] {
    return (
      this.#index
        .search(query.slice(0, QUERY_CHARS_MAX))
        .filter(({ queryTerms }) => !queryTerms.every(isMinor))
        // MiniSearch multiplies by the number of terms that match, which lets the filler of a sentence beat its subject.
        .map(({ id, score, queryTerms }) => ({ id, score: score / queryTerms.length }))
        .sort((a, b) => b.score - a.score || a.id - b.id)
        .map(({ id }) => id)
    );
  }
}

function termsOf(text: string): string[] {
  return termsIn(text.replace(WORD, withParts), (word) =>
    STOP_WORDS.has(word) ? MINOR + word : stem(word.replace(SHORT_PLURAL, "$1")),
  );
}

/** A text's terms without its stop words. */
export function keywordsOf(text: string): string[] {
  return termsOf(text).filter((term) => !isMinor(term));
}

/** The whole stays too, so that "github" finds "GitHub". */
function withParts(word: string): string {
  const parts = word.split(HUMP);
  return parts.length === 1 ? word : [word, ...parts].join(" ");
}

function isMinor(term: string): boolean {
  return term.startsWith(MINOR);
}
