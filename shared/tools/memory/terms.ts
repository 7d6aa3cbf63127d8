/** Scripts that put no spaces between words or, like Korean, join endings to them. */
const UNSPACED = String.raw`\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}ー\p{sc=Hangul}\p{sc=Thai}`;
const RUNS = new RegExp(String.raw`([${UNSPACED}]+)|(?:(?![${UNSPACED}])[\p{L}\p{M}\p{N}])+`, "gu");

/** Among a few memories, these would look as rare as any other word. */
const COMMON = new Set([
  ...(
    "a about am an and are as at be but by can did do does for from had has have he her his how i if in is it me my " +
    "of on or our s she so t that the their they this to was we were what when where which who why with you your"
  ).split(" "),
  ..."的了是在我你他她它们這这那有和吗嗎呢吧啊不也都就个個一什么麼",
]);

/**
 * The distinct keywords of a text. Chinese gives each character and each pair of neighbours, which needs no
 * dictionary, and so finds names and new words too. Terms are never stored, so these rules may change.
 */
export function termsOf(text: string): string[] {
  const terms = new Set<string>();
  for (const [run, unspaced] of fold(text).matchAll(RUNS)) {
    if (unspaced === undefined) {
      if (!COMMON.has(run)) terms.add(stem(run));
      continue;
    }
    let before = "";
    for (const character of unspaced) {
      if (!COMMON.has(character) && /\p{sc=Han}|\p{sc=Hangul}/u.test(character)) terms.add(character);
      if (before !== "" && !(COMMON.has(before) && COMMON.has(character))) terms.add(before + character);
      before = character;
    }
  }
  return [...terms];
}

/** Without case, width or accents. */
function fold(text: string): string {
  return text
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .normalize("NFC")
    .toLowerCase();
}

/** Enough for "live", "lives", "lived" and "living" to meet. */
function stem(word: string): string {
  return word
    .replace(/(?<=[a-z]{2}[a-rt-z])s$/, "")
    .replace(/(?<=[a-z]{3})(ing|ed|e)$/, "")
    .replace(/(?<=[a-z]{2})y$/, "i");
}
