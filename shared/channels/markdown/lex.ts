import { Lexer, type Token, Tokenizer, type Tokens } from "marked";
import { breakBefore } from "./cut.ts";
import { CJK, hide, hideLiterals, showLiterals } from "./literals.ts";

// `marked` takes quadratic time, or runs out of stack, on some texts. What is beyond these bounds stays as text.
export const DEPTH_MAX = 8;
const COLUMNS_MAX = 40;
const INLINE_CHARS_MAX = 3000;

const EMPHASIS = [
  /^(\*{3})(?![\s*])[^*]+(?<![\s*])\1(?!\*)/,
  /^(\*\*)(?![\s*])(?:[^*]|\*(?!\*))+(?<![\s*])\1(?!\*)/,
  /^(\*)(?![\s*])[^*]+(?<![\s*])\1(?!\*)/,
];
const STRIKE = /^~~(?![\s~])(?:[^~]|~(?!~))+(?<![\s~])~~(?!~)/;
const FENCE = /^([ >]*)(`{3,}(?!`)(?=[^`\n]*$)|~{3,}(?!~))[\s\S]*?(?:^[ >]*\2|(?![\s\S]))/.source;
const FENCE_OR_BULLET = new RegExp(`${FENCE}|^ *[•◦▪](?= )`, "gm");
const FENCE_OR_PARAGRAPH = new RegExp(`${FENCE}|${/.+(?:\n(?![ >]*(?:```|~~~|[-*+|] |\d+\. )).+)*/.source}`, "gm");
const URL_CHARS = /^[^\s<>"`|\\\u3000-\u303f\uff00-\uffef“”]*/;

/** GFM as models write it, with no syntax that hides text. */
class ChatTokenizer extends Tokenizer {
  #depth = 0;

  override html(): undefined {}
  override tag(): undefined {}
  override def(): undefined {}

  /** A quote ends at the first line without its mark. Else each such line would have the quote read again. */
  override blockquote(src: string): Tokens.Blockquote | undefined {
    if (!/^ {0,3}>/.test(src)) return undefined;
    return this.#nested(() => super.blockquote(src.slice(0, src.search(/\n(?! {0,3}>)|$/))));
  }

  override list(src: string): Tokens.List | undefined {
    return this.#nested(() => super.list(src));
  }

  /** Only one line is underlined. Else each line of a long item would search all that follow. */
  override lheading(src: string): Tokens.Heading | undefined {
    return super.lheading(/^.*\n.*\n?/.exec(src)?.[0] ?? "");
  }

  override table(src: string): Tokens.Table | undefined {
    const header = /^.*/.exec(src)?.[0] ?? "";
    return header.split("|").length > COLUMNS_MAX ? undefined : super.table(src);
  }

  /** CommonMark wants a space beside `**注意：**`, and Chinese has none. Nor, at times, has `**Note:**`. */
  override emStrong(src: string, masked: string, before = ""): Tokens.Em | Tokens.Strong | undefined {
    const rest = src.startsWith("*") ? masked.slice(-src.length) : "";
    const [{ length } = "", marks = ""] = EMPHASIS.map((pattern) => pattern.exec(rest)).find(Boolean) ?? [];
    const raw = src.slice(0, length);
    if (raw === "" || !(CJK.test(before + src.slice(0, length + 1)) || raw.endsWith(":**")))
      return super.emStrong(src, masked, before);
    return marks === "*" ? { type: "em", ...this.#between(raw, 1) } : { type: "strong", ...this.#between(raw, 2) };
  }

  /** `<std::string>` and `<host:port>` are no addresses. */
  override autolink(src: string): Tokens.Link | undefined {
    return /^<(https?:|mailto:|[^\s:<>@]+@)/i.test(src) ? super.autolink(src) : undefined;
  }

  /** One tilde means "about", or a range. */
  override del(src: string, masked: string): Tokens.Del | undefined {
    const length = STRIKE.exec(masked.slice(-src.length))?.[0].length;
    return length === undefined ? undefined : { type: "del", ...this.#between(src.slice(0, length), 2) };
  }

  /** A bare address ends at Chinese punctuation too. */
  override url(src: string): Tokens.Link | undefined {
    return /^(https?:\/\/|www\.)/i.test(src) ? super.url(URL_CHARS.exec(src)?.[0] ?? "") : undefined;
  }

  #between(raw: string, marks: number): Omit<Tokens.Strong, "type"> {
    const text = raw.slice(marks, -marks);
    return { raw, text, tokens: this.lexer.inlineTokens(text) };
  }

  #nested<T>(lex: () => T): T | undefined {
    if (this.#depth >= DEPTH_MAX) return undefined;
    this.#depth++;
    const token = lex();
    this.#depth--;
    return token;
  }
}

function lexer(): Lexer {
  return new Lexer({ gfm: true, tokenizer: new ChatTokenizer() });
}

/** The blocks alone: their text is left for `lexInline`. Tabs in code are hidden, since a list would make spaces of them. */
export function lexBlocks(markdown: string): Token[] {
  const mended = markdown.replace(FENCE_OR_BULLET, (found, indent?: string) => {
    if (indent === undefined) return `${found.slice(0, -1)}-`;
    const withTabs = (line: string): string => (line.startsWith(indent) ? line.replaceAll("\t", hide) : line);
    return indent === "" ? found : found.replace(/(?<=\n).+/g, withTabs);
  });
  return lexer().blockTokens(mended);
}

/** The tokens' texts have their literals hidden. */
export function lexInline(text: string): Token[] {
  return stretchesOf(text).flatMap((stretch) => lexer().inlineTokens(hideLiterals(stretch)));
}

/** The Markdown as it was written, with an escape for each literal that another parser could take for syntax. */
export function escapeLiterals(markdown: string): string {
  return markdown
    .toWellFormed()
    .replace(FENCE_OR_PARAGRAPH, (block, indent?: string) =>
      indent === undefined ? showLiterals(stretchesOf(block).map(hideLiterals).join(""), "\\") : block,
    );
}

function stretchesOf(text: string): string[] {
  const stretches: string[] = [];
  for (let from = 0, to = 0; from < text.length; from = to) {
    to = breakBefore(text, from, from + INLINE_CHARS_MAX);
    stretches.push(text.slice(from, to));
  }
  return stretches;
}
