import { joinRankings } from "../../base/search/join.ts";
import { type ToolContext, type ToolReturn, toolReturn } from "../../index.ts";
import { type Passage, passagesAt, type ReadPart } from "./format.ts";
import { byKeywords } from "./rank.ts";
import { Vectors } from "./vectors.ts";

const FOUND_MAX = 5;
const QUERY_CHARS_MAX = 2000;
/** A shorter result stays in later prompts whole. */
const KEEP_CHARS_MAX = 4000;

type Search = (query: string, ctx: ToolContext) => Promise<string | ToolReturn>;

/** `key` tells this folder's vectors from another's. */
export async function searcher(key: string, read: ReadPart): Promise<Search> {
  const catalogue = await read("catalogue");
  const vectors = new Vectors(key, read);
  return async (given, ctx) => {
    const query = given.trim().slice(0, QUERY_CHARS_MAX);
    if (query === "") throw new Error("The query is empty. Give a question, or a few keywords.");
    const rankings = await Promise.all([
      byKeywords(query, catalogue, read),
      // Whatever goes wrong there, the keywords still answer.
      vectors.nearest(query, ctx).catch(() => []),
    ]);
    ctx.signal.throwIfAborted();
    const found = await passagesAt(joinRankings(...rankings).slice(0, FOUND_MAX), read);
    if (found.length === 0) return "Nothing matches. Try other words, in the language of the documents.";
    const text = found.map((passage) => `[${placeOf(passage)}]\n${passage.text}`).join("\n\n");
    const summary = `Passages of ${[...new Set(found.map(({ path }) => path))].join(", ")}`;
    // The model composes the query, but that only chooses among the owner's documents.
    return toolReturn(text, { trusted: true, ...(text.length > KEEP_CHARS_MAX && { summary }) });
  };
}

function placeOf({ path, page, headings }: Passage): string {
  return [page === undefined ? path : `${path}, page ${page}`, ...headings].join(" › ");
}
