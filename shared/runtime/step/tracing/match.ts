import type { Leaf } from "../../../base/field-paths.ts";
import { wholeIn } from "../../../base/text/whole-value.ts";
import type { Source } from "../../../engine/provenance/source.ts";

// Whether one source holds one value. A short value is in any text by chance, so there it must also be called by its name.

const SHORT = /^(-?\d{1,4}(\.\d{1,2})?|.{1,2}|true|false)$/su;
/** These stand beside any name, and may mean everything to a tool. */
const SWEEPING = /^([^\p{L}\p{N}]+|all|any|and|for|not|the|yes|you)$/iu;
const ADDRESS = /^(https?:\/\/)?((?:[\w-]+\.)+[a-z]{2,}(?::\d+)?(?:[/?]\S*?)??)\/?$/i;
const FILLERS = ["number", "no", "nr", "is", "of"];
const MONEY = {
  fields: ["amount", "price", "sum", "total"],
  before: /([$€£¥]|\b[A-Z]{3}) ?$/,
  after: /^ ?([€£¥]|[A-Z]{3}\b|(dollar|euro|pound|yuan)s?\b)/,
};

/** Two characters make a name in Chinese. */
export function isShort(value: Leaf["value"]): boolean {
  const text = String(value);
  return SWEEPING.test(text) || (SHORT.test(text) && !/^\p{sc=Han}{2}$/u.test(text));
}

/** `tool` is the one that is to be given the value. */
export function holds(
  source: Pick<Source, "sort" | "tool">,
  text: string,
  { field, value }: Leaf,
  tool: string,
): boolean {
  const wanted = String(value);
  if (!isShort(value)) return formsOf(wanted).some((form) => !wholeIn(text, form).next().done);
  if (source.sort === "typed" && text.trim() === wanted) return true;
  if (SWEEPING.test(wanted)) return false;
  const nouns = [...wordsOf(field), ...nounsOf(tool)].filter((word) => word !== "id");
  // One tool's ids say nothing of another's.
  const isIdOfOurs = source.tool === undefined || nounsOf(source.tool).some((word) => nouns.includes(word));
  for (const { before, after } of wholeIn(text, wanted)) {
    const line = before.slice(before.lastIndexOf("\n") + 1);
    const words = /[.!?,;]\W*$/.test(line.replace(/\b(no|nr)\./i, "$1"))
      ? []
      : wordsOf(line).filter((word) => !FILLERS.includes(word));
    const [last = "", previous = ""] = words.toReversed();
    if (
      nouns.includes(last) ||
      (last === "id" && (nouns.includes(previous) || (isIdOfOurs && !/[a-z](_id|Id)\W*$/.test(line))))
    )
      return true;
    if (nouns.some((word) => MONEY.fields.includes(word)) && (MONEY.before.test(before) || MONEY.after.test(after)))
      return true;
  }
  return false;
}

/** An address may gain or lose its scheme and a last slash, but one that was given as https does not become http. */
function formsOf(value: string): string[] {
  const [, scheme, bare] = (value.length < 8192 && ADDRESS.exec(value)) || [];
  if (bare === undefined) return [value];
  const schemes = scheme === "http://" ? ["", scheme] : ["", "http://", "https://"];
  return schemes.flatMap((each) => [each + bare, `${each}${bare}/`]);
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
