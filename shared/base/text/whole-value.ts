// Whether a value stands whole in a text. No character is taken for one that it looks like.

/** A text that repeats a value more often than this, and never whole, is made to waste time. */
const OCCURRENCES_MAX = 1000;
const CONTEXT_CHARS = 48;

const WIDE = String.raw`\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}`;
const STOPS = String.raw`\s、。，；：！？（）「」『』【】《》“”„—\p{Emoji_Presentation}`;
/** Brackets, quotes and signs count only at a word's edge, since an address may hold some of them. */
const BEFORE = new RegExp(
  String.raw`(?:^|[${STOPS}"<>|]|(?<!\d)[,;:]|\]\(|(?:^|\s)[\w-]{1,30}=)[(\[{'‘«¿\x60*#@$€£¥]{0,4}$`,
  "u",
);
const AFTER = new RegExp(
  String.raw`^(?:['’]s)?[)\]}'’»\x60*.,;:!?$€£¥]{0,6}(?:$|[${STOPS}">|]|</|(?<=[,;])(?!\d)|(?<=\])\()`,
  "u",
);
/** These scripts put no space between their words and one in another script. */
const IS_WIDE = new RegExp(`^[${WIDE}]$`, "u");

/** A mail address, an IBAN, a UUID and a ticket's key. */
const CASELESS =
  /^([!-?A-~]+@[!-?A-~]+|[A-Z]{2}\d\d[A-Z\d]{11,30}|[\dA-F]{8}(-[\dA-F]{4}){4}[\dA-F]{8}|[A-Z]{2,10}-\d+)$/i;
const NUMBER = /^(-?\d{1,15})(?:\.(\d{1,15}))?$/;
/** Such as an account, which people write in groups. */
const GROUPED = /^(?=(?:\D*\d){6})\+?[A-Z\d]{8,40}$/;
/** It has more digits than a date. */
const PHONE = /^(?=(?:\D*\d){9})\+?\(?\d+(?:(?:[ -]|\) ?| \()\d+)*$/;
const WORDS = /^\p{L}[\p{L}\p{M}'’, -]*$/u;
const FILE = /^[\w.-]*\/[\w./-]*\.\w+$/;

/** The places, as the text before each and the text after it, where the value is not part of anything longer. */
export function* wholeIn(text: string, value: string): Generator<{ before: string; after: string }> {
  let seen = 0;
  for (const [from, to] of occurrences(text, value)) {
    if (++seen > OCCURRENCES_MAX) return;
    const [before, after] = [text.slice(Math.max(0, from - CONTEXT_CHARS), from), text.slice(to, to + CONTEXT_CHARS)];
    const found = text.slice(from, to);
    const isItalic = before.endsWith("_") && after.startsWith("_");
    const starts = BEFORE.test(isItalic ? before.slice(0, -1) : before) || changesScript(before.at(-1), found[0]);
    const ends = AFTER.test(isItalic ? after.slice(1) : after) || changesScript(after[0], found.at(-1));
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
  const compact = value.replaceAll(" ", "");
  if (GROUPED.test(compact) && !PHONE.test(value) && !NUMBER.test(value))
    return new RegExp([...compact].map(escaped).join(" ?"), CASELESS.test(compact) ? "gi" : "g");
  if (CASELESS.test(value)) return new RegExp(escaped(value), "gi");
  if (PHONE.test(value)) {
    const digits = [...value.replace(/\D/g, "")].join(String.raw`(?:[ -]|\) ?| \()?`);
    return new RegExp(value.startsWith("+") ? `\\+${digits}` : digits, "g");
  }
  const [, whole, decimals] = NUMBER.exec(value) ?? [];
  if (whole !== undefined) {
    const digits = GROUPED.test(whole) ? [...whole].join(" ?") : whole;
    const thousands = whole.replace(/\B(?=(\d{3})+$)/g, ",");
    return new RegExp(`(?:${digits}|${thousands})${decimals ? `\\.${decimals}0*` : "(?:\\.0{1,2})?"}`, "g");
  }
  // People leave out the capitals of names, and a model begins a sentence with one.
  if (WORDS.test(value)) return new RegExp(value.replace(/(?<=^| )[\p{Lu}\p{Ll}]/gu, eitherCase), "g");
  return FILE.test(value) ? new RegExp(`${escaped(value)}(?::\\d+){0,2}`, "g") : undefined;
}

/** Only where each case leads back to the other, which it does not from a dotless i or the Kelvin sign. */
function eitherCase(letter: string): string {
  const [lower, upper] = [letter.toLowerCase(), letter.toUpperCase()];
  return lower.toUpperCase() === upper && upper.toLowerCase() === lower ? `[${lower}${upper}]` : letter;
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
