/** A stretch of a message, parted around the first word that was looked for. */
export type Excerpt = [before: string, match: string, after: string];

const AROUND_CHARS = 70;
/** Letters that Unicode does not take apart into a plain one and a mark, and quotes that keyboards curl. */
const PLAIN: Readonly<Record<string, string>> = {
  ß: "ss",
  æ: "ae",
  œ: "oe",
  ø: "o",
  ł: "l",
  đ: "d",
  ı: "i",
  ς: "σ",
  "’": "'",
  "‘": "'",
};
const UNUSUAL = new RegExp(`[${Object.keys(PLAIN).join("")}]`, "g");

/** Without case, accents or width. The marks of other scripts make another letter, and stay. */
function folded(text: string): string {
  return text
    .normalize("NFKD")
    .toLowerCase()
    .replace(/[\u0300-\u036f]/g, "")
    .replace(UNUSUAL, (letter) => PLAIN[letter] ?? letter)
    .normalize("NFC");
}

/** The words of a search. Those in double quotes count as one. */
export function termsOf(search: string): string[] {
  return [...search.replace(/[“”]/g, '"').matchAll(/"([^"]+)"|\S+/g)]
    .map(([word, phrase = word]) => folded(phrase).replace(/\s+/g, " ").trim())
    .filter(Boolean);
}

/** Undefined unless the text has every term. A term may be part of a word, since Chinese has no spaces. */
export function excerptOf(given: string, terms: readonly string[]): Excerpt | undefined {
  const text = given.replace(/\s+/g, " ");
  const [plain, [first = ""]] = [folded(text), terms];
  if (!terms.every((term) => plain.includes(term))) return undefined;
  const at = plain.indexOf(first);
  const [from, to] = [offsetIn(text, at), offsetIn(text, at + first.length)];
  const [start, end] = [Math.max(0, from - AROUND_CHARS), to + AROUND_CHARS];
  return [
    (start > 0 ? "…" : "") + text.slice(start, from).replace(/^\p{Cs}/u, ""),
    text.slice(from, to),
    text.slice(to, end).replace(/\p{Cs}$/u, "") + (end < text.length ? "…" : ""),
  ];
}

/** The longest start of `text` that folds to no more than `length`. */
function offsetIn(text: string, length: number): number {
  const whole = (end: number): number => ((text.codePointAt(end - 1) ?? 0) > 0xffff ? end + 1 : end);
  let [low, high] = [0, text.length];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (folded(text.slice(0, whole(middle))).length <= length) low = middle;
    else high = middle - 1;
  }
  return low;
}
