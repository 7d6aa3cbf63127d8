// Whether a value stands whole in a text. No character is taken for one that it looks like.

/** A text that repeats a value more often than this, and never whole, is made to waste time. */
const OCCURRENCES_MAX = 1000;
const CONTEXT_CHARS = 48;

const WIDE = String.raw`\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}`;
const STOPS = String.raw`\s、。，；：！？（）「」『』【】《》“”`;
/** Brackets and quotes count only at a word's edge, since an address may hold some of them. */
const BEFORE = new RegExp(String.raw`(?:^|[${STOPS}"<|]|(?<!\d)[,;:]|\]\()[(\[{'‘«\x60*#$€£¥]{0,4}$`, "u");
const AFTER = new RegExp(
  String.raw`^(?:['’]s)?[)\]}'’»\x60*.,;:!?€£¥]{0,6}(?:$|[${STOPS}">|]|(?<=[,;])(?!\d)|(?<=\])\()`,
  "u",
);
/** These scripts put no space between their words and one in another script. */
const IS_WIDE = new RegExp(`^[${WIDE}]$`, "u");

const EMAIL = /^[!-?A-~]+@[!-?A-~]+$/;
const NUMBER = /^-?\d{1,15}(\.\d{1,15})?$/;
/** Such as an account or a phone number, which people write in groups. */
const GROUPED = /^(?=(?:\D*\d){6})\+?[A-Z\d]{8,40}$/;

/** The places, as the text before each and the text after it, where the value is not part of anything longer. */
export function* wholeIn(text: string, value: string): Generator<{ before: string; after: string }> {
  let seen = 0;
  for (const [from, to] of occurrences(text, value)) {
    if (++seen > OCCURRENCES_MAX) return;
    const [before, after] = [text.slice(Math.max(0, from - CONTEXT_CHARS), from), text.slice(to, to + CONTEXT_CHARS)];
    const found = text.slice(from, to);
    const starts = BEFORE.test(before) || changesScript(before.at(-1), found[0]);
    const ends = AFTER.test(after) || changesScript(after[0], found.at(-1));
    if (starts && ends && !isAmongGroups(before, found, after)) yield { before, after };
  }
}

function* occurrences(text: string, value: string): Generator<[from: number, to: number]> {
  const pattern = spellingsOf(value);
  if (pattern !== undefined) {
    for (const { 0: found, index } of text.matchAll(pattern)) yield [index, index + found.length];
    return;
  }
  for (let at = text.indexOf(value); at !== -1; at = text.indexOf(value, at + 1)) yield [at, at + value.length];
}

/** For the few kinds of value that are the same in several spellings. */
function spellingsOf(value: string): RegExp | undefined {
  if (value.length > 254) return undefined;
  const escaped = (text: string): string => text.replace(/[^\w]/g, "\\$&");
  if (EMAIL.test(value)) return new RegExp(escaped(value), "gi");
  const compact = value.replaceAll(" ", "");
  if (GROUPED.test(compact)) return new RegExp([...compact].map(escaped).join(" ?"), "g");
  return NUMBER.test(value)
    ? new RegExp(escaped(value) + (value.includes(".") ? "0*" : "(?:\\.0{1,2})?"), "g")
    : undefined;
}

function changesScript(outer = "", inner = ""): boolean {
  return IS_WIDE.test(outer) && /[!-~]/.test(inner);
}

/** "DE89 3704" is not whole in "DE89 3704 0044". */
function isAmongGroups(before: string, found: string, after: string): boolean {
  const [first, last] = [/^[A-Z\d+]{1,6}( |$)/.exec(found)?.[0], /(^| )[A-Z\d]{1,6}$/.exec(found)?.[0]];
  const goesOn = /\d/.test(last ?? "") && /^ \d{2,6}(?![\w:/-]|[.,]\d)/.test(after);
  const cameBefore = /\d/.test(first ?? "") && /(^|\s)[A-Z+]{0,2}\d{2,6} $/.test(before);
  return goesOn || cameBefore;
}

/** Only its letters and digits, in lower case. What is left of a value whatever a tool has done to tidy it. */
export function folded(text: string): string {
  return text.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "");
}
