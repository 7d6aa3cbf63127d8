// A tag in code, in a quotation or in a sentence about it is text like any other.

export interface Span {
  from: number;
  to: number;
}

/** The first match of a global pattern at or after a place. */
export type Find = (pattern: RegExp, from: number) => Span | undefined;

/** It remembers each pattern's last match, so that many searches from ever later places read the text once. */
export function finder(text: string): Find {
  const found = new Map<RegExp, Span | undefined>();
  return (pattern, from) => {
    if (!found.has(pattern) || (found.get(pattern)?.from ?? from) < from) {
      pattern.lastIndex = from;
      const match = pattern.exec(text);
      found.set(pattern, match ? { from: match.index, to: pattern.lastIndex } : undefined);
    }
    return found.get(pattern);
  };
}

export const BLANK_LINE = /\n[ \t\r]{0,80}\n/g;
export const LINE_END = /\n/g;
const UNINDENTED = /\n(?! {4}|\t)/g;

/** An answer's first line may follow its reasoning with no break. */
export const LINE_START = String.raw`(?<=^|\n|</think>|\|>)`;
/** The beginning of a fence, a block quote, indented code or inline code. */
export const QUOTING = String.raw`${LINE_START}[ \t]{0,40}(?:(?:[-*+]|\d{1,9}[.)]) {1,4})?(?:\`{3,}|~{3,}|>)|(?<=\S\r?\n\r?\n)(?: {4}|\t)|\`+`;

/** Gives, for a match of `QUOTING`, where the code or the quotation ends. */
export function quotingIn(text: string, find: Find): (start: Span) => number {
  const [partners, latest] = [new Map<number, number>(), new Map<number, number>()];
  for (const { index, 0: run } of text.matchAll(/`+/g)) {
    partners.set(latest.get(run.length) ?? -1, index + run.length);
    latest.set(run.length, index + run.length);
  }
  return ({ from, to }) => {
    const start = text.slice(from, to);
    const [mark, lineEnd] = [start.at(-1) ?? "", find(LINE_END, to)?.from ?? text.length];
    if (mark === ">") return lineEnd;
    if (mark !== "`" && mark !== "~") return find(UNINDENTED, to)?.from ?? text.length;
    const run = start.slice(start.indexOf(mark));
    const partner = partners.get(to) ?? Number.POSITIVE_INFINITY;
    if (run.length < 3) return partner <= (find(BLANK_LINE, to)?.from ?? text.length) ? partner : to;
    if (partner <= lineEnd) return partner;
    const isFence =
      start !== run || /^[\n>]?$/.test(text.charAt(from - 1)) || /^\w*\r?\n/.test(text.slice(to, to + 20));
    return isFence ? fenceEnd(text, run, lineEnd) : to;
  };
}

function fenceEnd(text: string, run: string, from: number): number {
  const fences = /\n[ \t]*(`{3,}|~{3,})(?=[ \t\r]*(?:\n|<|$))/g;
  fences.lastIndex = from;
  for (let match = fences.exec(text); match; match = fences.exec(text)) {
    if (match[1]?.startsWith(run)) return fences.lastIndex;
  }
  return text.length;
}

const NEAR_CHARS = 24;

/** What the words on either side of a tag, or of a whole block, say about it. */
export function surroundings(text: string, { from, to }: Span) {
  const [before, after] = [text.slice(Math.max(0, from - NEAR_CHARS), from), text.slice(to, to + NEAR_CHARS)];
  const isCalled =
    /^[ -](?:tags?|tokens?|blocks?|markers?|elements?|sections?|pairs?|delimiters?)\b|^ ?(?:标签|标记|タグ|태그)/;
  return {
    isQuoted: /(?:^|[\s(:=>[])(?:["'`]|\*{1,2})$|[“‘„«「(]$/.test(before),
    isNamed: isCalled.test(after),
    /** It heads a sentence, a list item or a table's cell. */
    isSubject:
      /^ (?:is|are|and|or|marks|means|opens|closes|starts|begins|ends|tells|signals) /.test(after) ||
      /(?:^|\n) *(?:[-*]|\d+\.) $|\| $/.test(before),
    isIntroduced:
      /\b(?:the|an?|in|inside|within|between|with|like|as|tags?|tokens?|called|us(?:e[sd]?|ing)|(?:emit|write|output|print|add)s?) $/i.test(
        before,
      ),
    /** As a type's parameter does, or what a colon announces. */
    isAttached: /\w$|: $/.test(before),
    endsLine: /^ *(?:\n|$)/.test(after),
    isMidSentence: /[\p{L}\p{N},] $|[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]$/u.test(before),
    isObject: /\b(?:is|are|and|or|of|by|to|for|at|from|before|after|until) $/.test(before) && !/^ ?\p{Lu}/u.test(after),
    goesOn: /^ \p{Ll}/u.test(after),
    isAmongHan: /\p{sc=Han} $/u.test(before) && /^ \p{sc=Han}/u.test(after),
    isPunctuated: /^(?:[,;:?)，。、]|[.!](?![.\w[]))/.test(after),
  };
}

/** Whether a sentence speaks of this tag, which stands alone. */
export function isMentioned(text: string, tag: Span): boolean {
  const is = surroundings(text, tag);
  if (is.isQuoted || is.isNamed || is.isSubject || is.isIntroduced || is.isObject || is.isPunctuated || is.isAmongHan)
    return true;
  return is.isMidSentence && (is.goesOn || (is.endsLine && /^<\/\w\w/.test(text.slice(tag.from, tag.to))));
}

/** Whether it does so beyond doubt or, in a text that is still being written, may be about to. */
export function isCited(text: string, tag: Span, isPartial = false): boolean {
  const is = surroundings(text, tag);
  return is.isQuoted || (is.isIntroduced && (is.isNamed || (isPartial && text.length < tag.to + NEAR_CHARS)));
}

/** Longer reasoning is nobody's example. */
const EXAMPLE_CHARS_MAX = 60;

/** Whether a sentence speaks of these two tags, which are on one line, or gives the block as an example. */
export function isExample(text: string, open: Span, close: Span, isCall: boolean): boolean {
  const [first, last] = [surroundings(text, open), surroundings(text, close)];
  if (
    first.isQuoted ||
    first.isNamed ||
    (isMentioned(text, open) && text[close.from - 1] === " " && isMentioned(text, close))
  )
    return true;
  if (isCall) return first.isMidSentence && (last.goesOn || last.isPunctuated);
  if (close.from - open.to > EXAMPLE_CHARS_MAX) return false;
  const isPlaceholder = /^[\s.…/和与及或と]*$/.test(text.slice(open.to, close.from));
  return last.isNamed || first.isIntroduced || (isPlaceholder && (first.isMidSentence || last.isSubject));
}
