// Models write names, sums, globs and paths outside code, where CommonMark would take some of their characters for
// syntax. Those are hidden from the lexer. In doubt a character is kept, since a stray mark misleads less than a lost one.

export const CJK = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\u3000-\u303f\uff00-\uffef]/u;
/** Of a script in which a mark with no space beside it is inside a word. */
const ALNUM = String.raw`\p{sc=Latin}\p{sc=Greek}\p{sc=Cyrillic}\d`;
const raw = String.raw;
const anyOf = (flags: string, ...sources: string[]): RegExp => new RegExp(sources.join("|"), flags);

const CODE = /(?<![`\\])(`+)(?!`).*?(?<!`)\1(?!`)/su.source;
/** A word, or a Windows path with the spaces in its folders' names. */
const WORD = /[^\s`\u3000-\u303f\uff00-\uffef]+(?:(?<=:\\\S{1,200})(?: [A-Z\d(][\w()]*){1,3}\\[^\s`]*)*/u.source;
const CODE_OR_WORD = anyOf("gsu", CODE, WORD);
/** `\\server`. It could also be an escaped `\server`. */
const BARE_HOST = /(?<![^\s("'*])\\\\(?=[\w.$?-]{3})/;

/** Signs that no backslash in a word is an escape. */
const VERBATIM = anyOf(
  "u",
  // C:\  %HOME%\  ..\  ~\
  raw`(?:(?<![\w\\])[A-Za-z]:|%\w{1,40}%|(?<![^\s("'*]|\\\*)(?:\.\.?|~|¯))\\(?!\\)`,
  // \\server, but not \\server\\share
  raw`${BARE_HOST.source}(?![^\\]*\\\\)`,
  // src\lib, but not LaTeX's \(2\pi\)
  raw`^(?!.*\\[()[\]]).*(?<!\\)\\[\p{L}\d]`,
  // \d  \.ssh  ^\[.*
  raw`(?<!\\)\\[bdswBDSW](?![A-Za-z])|(?<!\\|[Ww]{3})\\\.\**[\w\\/+?$([{]|\.\*\??\\|\\[^\w\\]\(?\.\*`,
);

/** `__init__` and `__FILE__`. Models all but never write bold like this, and then it is one of a few words. */
const DUNDER = /(?<![A-Za-z\d_])__(?:[a-z][a-z\d_]{1,60}?|[A-Z][A-Z\d_]{1,60}?)__(?![A-Za-z\d_])/u.source;
const STRESSED = /^__(bold|strong|emphasis|important|note|warning|not|never|always|must|only|very|really|this)__$/i;
/** `_config_.yml`, `_site_/a` and the start of `*_test.go`. */
const FILE_NAME = raw`(?<![\p{L}\d_])_\w{1,60}_(?=\.[a-z]|/[\p{L}\d])|(?<![*\w])\*_(?=\p{L})(?!\p{L}+_\*)`;
/** The `[` of `handlers[name](event)` and of `[a-z](x|y)`, which have no address. */
const INDEX = raw`(?<=\w)\[(?=[^[\]]{0,80}\]\([^:/()]{0,80}\))|\[(?=\^?(?:\w-\w){1,5}\W{0,5}\]\([^:/()]{0,80}\))`;
/** Those inside a word are no syntax to any parser. */
const UNDERSCORES = raw`(?<![\p{L}\d_])_+|(?<!_)_+(?![\p{L}\d_])`;
const PIECES = anyOf("gsu", CODE, raw`\\.`, DUNDER, FILE_NAME, INDEX, raw`\*+|${UNDERSCORES}|(?<!~)~(?=[^~])`);

// These three are tried at the start of a run of asterisks or underscores.
const NEITHER_OPENS_NOR_CLOSES = anyOf(
  "uy",
  // 2*3  (a+b)*c  x**2, but not *n*th
  raw`(?<=[${ALNUM})\]%])(?<!(?<![${ALNUM}*])\*{1,2}\p{L}{1,30})(?:\*(?=[${ALNUM}(]|[-.]\d)|\*\*(?=\d))`,
  // 3米*4米
  raw`(?<=\d\p{L}{1,2})\*(?=\d)`,
  // src/*/  **/*  *.js
  raw`(?<=[/\\])\*{1,2}[/\\]|\*\*/\*(?!\*)|\*\.(?:[${ALNUM}{]|\*(?!\*))`,
  // .*  a.*b
  raw`(?<=(?:^|[\s(^/|=])\.)\*(?!\*)|(?<=\.)\*[${ALNUM}$+?]`,
  // COUNT(*)  "*"  user:*:id
  raw`(?<=[([{])\*[)\]},]|(?<=")\*+"|(?<=')\*+'|(?<=:)\*:`,
);
const CANNOT_OPEN = anyOf(
  "uy",
  raw`(?:\*+|_+)(?:[\s)\]},;]|$)`,
  // file*  f***  *-dev
  raw`(?<=[${ALNUM}.)\]])\*(?!\*)|(?<=[${ALNUM}])\*{3}|\*(?:/|-\p{L})`,
  // src/*test  src/**.  lib/_x, but not **yes**/**no**
  raw`(?<=(?<![*_])[/\\])(?!\*\*[\p{L}\d])`,
  // name_  self._name
  raw`(?<=[\p{L}\d.$])_`,
);
const CANNOT_CLOSE = anyOf(
  "uy",
  raw`(?<=^|[\s([{])`,
  raw`(?<=(?<!${CJK.source})["',;=/-])\*+[${ALNUM}]`,
  raw`_+[\p{L}\d]`,
);

/** A run of asterisks or underscores. */
interface Delimiter {
  at: number;
  marks: string;
}

/** Each literal becomes a lone surrogate, which well-formed text cannot hold. `text` is a paragraph of bounded length. */
export function hideLiterals(text: string): string {
  if (!/[\\*_[~]/.test(text)) return text;
  const hidden = text.replace(CODE_OR_WORD, (word) =>
    !word.startsWith("`") && VERBATIM.test(word) ? word.replaceAll("\\", hide) : word,
  );
  const chars = hidden.split("");
  for (const { at, marks } of literalsIn(hidden, text)) chars.splice(at, marks.length, ...hide(marks).split(""));
  return chars.join("");
}

/** Undoes `hideLiterals`, with `prefix` before each literal. */
export function showLiterals(text: string, prefix = ""): string {
  return text.replace(/[\udc00-\udc7f]/gu, (char) => prefix + String.fromCharCode(char.charCodeAt(0) - 0xdc00));
}

export function hide(text: string): string {
  return text.replace(/[\\*_[~|\t]/g, (char) => String.fromCharCode(0xdc00 + char.charCodeAt(0)));
}

function* literalsIn(hidden: string, text: string): Generator<Delimiter> {
  const open = { "*": [] as Delimiter[], _: [] as Delimiter[] };
  for (const { index: at, 0: marks } of hidden.matchAll(PIECES)) {
    const [piece, mark] = [{ at, marks }, marks[0]];
    const is = (rule: RegExp): boolean => Object.assign(rule, { lastIndex: at }).test(text);
    if (mark === "`" || mark === "\\" || (STRESSED.test(marks) && !is(/(?<=\.)|\w+(\.[a-z]|\()/y))) continue;
    if ((mark !== "*" && mark !== "_") || marks !== mark.repeat(marks.length) || is(NEITHER_OPENS_NOR_CLOSES))
      yield piece;
    else if (!is(CANNOT_CLOSE) && closes(piece, open[mark], !is(CANNOT_OPEN))) yield* close(piece, open[mark], text);
    else if (!is(CANNOT_OPEN)) open[mark].push(piece);
    else if (text[at + marks.length]?.trim() || (is(CANNOT_CLOSE) && text[at - 1]?.trim())) yield piece;
  }
  yield* open["*"].filter(({ at }) => OPERAND_END.test(text.slice(at - 1, at)));
}

/** One that could also open closes only its like, or `*a**b**c*` would end early. */
function closes(closer: Delimiter, open: Delimiter[], canOpen: boolean): boolean {
  return open.some(({ marks }) => !canOpen || marks === closer.marks || marks.length + closer.marks.length > 3);
}

/** Takes what `closer` ends off `open`, and gives the delimiters that turn out to be literal. */
function close(closer: Delimiter, open: Delimiter[], text: string): Delimiter[] {
  const index = open.findLastIndex(({ marks }) => marks === closer.marks);
  const [opener, ...unclosed] = index === -1 ? [] : open.splice(index);
  if (opener !== undefined) return isEmphasis(opener, closer, text) ? unclosed : [opener, ...unclosed, closer];
  // As in `***a** b*` and `**a *b***`.
  for (let left = closer.marks.length; left > 0 && open.length > 0; ) {
    const { at, marks } = open.pop() as Delimiter;
    if (marks.length > left) open.push({ at, marks: marks.slice(left) });
    left -= marks.length;
  }
  return [];
}

const OPERAND_END = new RegExp(`[${ALNUM})]$`, "u");
const OPERAND_START = new RegExp(`^[${ALNUM}(-]`, "u");

function isEmphasis(opener: Delimiter, closer: Delimiter, text: string): boolean {
  const before = text.slice(Math.max(0, opener.at - 12), opener.at);
  const inner = text.slice(opener.at + opener.marks.length, closer.at);
  const after = text.slice(closer.at + closer.marks.length).slice(0, 12);
  // _id or class_  _private_var to file_name_, but not _one_name_
  if (opener.marks === "_" && /^(?:id|[a-z\d]+_\w+)\W.*\w$/s.test(inner)) return false;
  // **/dist/**
  if (opener.marks === "**" && /^\/.+\/$/s.test(inner)) return false;
  // 体积=长*宽*高
  if (opener.marks === "*" && /\p{L}\*\p{L}/u.test(`${before.slice(-1)}*${after.slice(0, 1)}`))
    return !/= ?\p{L}+$/u.test(before) && !/^\p{L}+ ?=/u.test(after);
  // 2**n - 2**k and a**b**c, but not un**believ**able
  if (!OPERAND_END.test(before) || !OPERAND_START.test(after)) return true;
  return (
    CJK.test(inner.slice(0, 2)) || (/^\p{L}+$/u.test(inner) && (/\p{L}{2}$/u.test(before) || /^\p{L}{2}/u.test(after)))
  );
}
