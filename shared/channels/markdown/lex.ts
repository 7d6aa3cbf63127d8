import { Lexer, type Token, Tokenizer, type Tokens } from "marked";
import { breakBefore } from "./cut.ts";

// `marked` takes quadratic time, or runs out of stack, on some texts. What is beyond these bounds stays as text.
export const DEPTH_MAX = 8;
const COLUMNS_MAX = 40;
const INLINE_CHARS_MAX = 3000;

const CJK = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\u3000-\u303f\uff00-\uffef]/u;
const STRONG = /^\*\*(?![\s*])(?:[^*]|\*(?!\*))+(?<![\s*])\*\*(?!\*)/;
const STRIKE = /^~~(?![\s~])(?:[^~]|~(?!~))+(?<![\s~])~~(?!~)/;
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

  /** CommonMark wants a space beside `**注意：**`, and Chinese has none. */
  override emStrong(src: string, masked: string, before = ""): Tokens.Em | Tokens.Strong | undefined {
    const length = STRONG.exec(masked.slice(-src.length))?.[0].length;
    if (length === undefined || !CJK.test(before + src.slice(0, length + 1)))
      return super.emStrong(src, masked, before);
    return { type: "strong", ...this.#between(src.slice(0, length)) };
  }

  /** One tilde means "about", or a range. */
  override del(src: string, masked: string): Tokens.Del | undefined {
    const length = STRIKE.exec(masked.slice(-src.length))?.[0].length;
    return length === undefined ? undefined : { type: "del", ...this.#between(src.slice(0, length)) };
  }

  /** A bare address ends at Chinese punctuation too. */
  override url(src: string): Tokens.Link | undefined {
    return /^(https?:\/\/|www\.)/i.test(src) ? super.url(URL_CHARS.exec(src)?.[0] ?? "") : undefined;
  }

  #between(raw: string): Omit<Tokens.Strong, "type"> {
    const text = raw.slice(2, -2);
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

/** The blocks alone: their text is left for `lexInline`. */
export function lexBlocks(markdown: string): Token[] {
  return lexer().blockTokens(markdown);
}

export function lexInline(text: string): Token[] {
  const stretches: Token[][] = [];
  for (let from = 0, to = 0; from < text.length; from = to) {
    to = breakBefore(text, from, from + INLINE_CHARS_MAX);
    stretches.push(lexer().inlineTokens(text.slice(from, to)));
  }
  return stretches.flat();
}
