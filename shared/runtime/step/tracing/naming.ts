import type { Leaf } from "../../../base/field-paths.ts";
import type { Source } from "../../../engine/provenance/source.ts";

// What a short value is, as the names of its field and its tool say, and as the words around it do.

const FILLERS = ["number", "no", "nr", "is", "of"];
/** A field with only such words in its name is named by its tool. */
const IDS = ["id", "number", "num", "no", "nr", "key", "index", "name", "code", "value"];
const NEUTRAL = ["", "the", "with", "its", "has", "an", "and", "for", "by", "on", "to"];
/** People call these by a number sign alone. */
const NUMBERED = ["issue", "pull", "pr", "ticket"];
const PAGING =
  /^(limit|offset|skip|take|top|first|last|count|page|(per|max)_?(page|results|items)|page_?(size|number))$/i;
const MONEY = {
  fields: ["amount", "price", "sum", "total"],
  signs: new Set([..."$€£¥", ...Intl.supportedValuesOf("currency")]),
  words: ["dollar", "euro", "pound", "yuan"],
};

/** It says how much of a list is wanted, and is too small to carry an address. */
export function isPaging({ field, value }: Leaf): boolean {
  return PAGING.test(field) && /^\d{1,4}$/.test(String(value));
}

/** Whether the words around a short value say that it is what this field takes. */
export function isNamed(
  source: Pick<Source, "sort" | "tool">,
  { before, after }: { before: string; after: string },
  field: string,
  tool: string,
): boolean {
  const own = wordsOf(field).filter((word) => !IDS.includes(word));
  const nouns = own.length > 0 ? own : nounsOf(tool);
  const [last = "", previous = ""] = wordsBefore(before).toReversed();
  const [next = ""] = wordsOf(/^ ?\p{L}*/u.exec(after)?.[0] ?? "");

  // A list may repeat the paging that it was asked for.
  if (source.sort === "result" && [last, previous + last].some((name) => PAGING.test(name))) return false;
  if (nouns.includes(last)) return true;
  if (nouns.some((word) => MONEY.fields.includes(word))) {
    const signs = [/(\b[A-Z]{3}|\S) ?$/.exec(before)?.[1], /^ ?([A-Z]{3}\b|\S)/.exec(after)?.[1]];
    if (signs.some((sign = "") => MONEY.signs.has(sign)) || MONEY.words.includes(next)) return true;
  }
  if (own.length === wordsOf(field).length) {
    // As in "set the priority to 2" and "4 guests". But "4 records" is not record 4.
    if (last === "to" && own.includes(previous)) return true;
    if (!own.some((word) => nounsOf(tool).includes(word))) return own.includes(next);
  }

  // Any other word before "id" or a number sign may say whose it is.
  const isBare = (word: string): boolean => NEUTRAL.includes(word) || word === wordsOf(tool)[0];
  if (last === "pr") return nouns.includes("pull");
  if (before.endsWith("#") && isBare(last))
    return source.sort === "typed" && nouns.some((word) => NUMBERED.includes(word));
  // One tool's ids say nothing of another's.
  const isOurs = source.tool === undefined || nounsOf(source.tool).some((word) => nouns.includes(word));
  return last === "id" && (nouns.includes(previous) || (isOurs && isBare(previous)));
}

/** Those of its own line, unless a clause has just ended. In "records 3, 4 and 7" the name is for all three. */
function wordsBefore(before: string): string[] {
  const line = before.slice(before.lastIndexOf("\n") + 1).replace(/(?<=\p{L}s:? )(#?\d+(,? and |, | & ))+/u, "");
  if (/[.!?,;]\W*$/.test(line.replace(/\b(no|nr)\./i, "$1"))) return [];
  return wordsOf(line).filter((word) => !FILLERS.includes(word));
}

/** A tool's name begins with a verb. */
function nounsOf(tool: string): string[] {
  const words = wordsOf(tool).filter((word) => word.length > 2 && !["from", "for", "the", "all"].includes(word));
  return words.slice(1);
}

function wordsOf(name: string): string[] {
  const words =
    name
      .replace(/(\p{Ll})(\p{Lu})/gu, "$1 $2")
      .toLowerCase()
      .match(/[\p{L}\p{N}]+/gu) ?? [];
  return words.map((word) => (word.length > 2 ? word.replace(/s$/, "") : word));
}
