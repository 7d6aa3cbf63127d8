import type { ReplyPart } from "../../agent/courier.ts";
import { defuse, mentionsAsCode, PLAIN } from "../markdown/plain.ts";
import { splitReply } from "../markdown/split.ts";
import type { Dialect } from "../markdown/write.ts";

/** Counted after the markup is parsed. */
export const CHARS_MAX = 4096;
/** Tags and addresses are not counted above, so they need a bound of their own. */
const MARKUP_BYTES_MAX = 30_000;
const TAGS = { bold: "b", italic: "i", strike: "s" };
/** A last "@" may be followed by a name in another style. */
const MENTION = /((?<![A-Za-z\d])@(?=\w|$)[\w@]*)/;
const MENTION_START = /(?<![A-Za-z\d])@(?=\w)/g;

function escapeHtml(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

/** An invisible character would spoil an address. */
function withoutMention(href: string): string {
  return href.replace(/(?<![A-Za-z\d])@/g, "%40");
}

const markup: Dialect = {
  ...PLAIN,
  text: escapeHtml,
  codeSpan: (text) => `<code>${escapeHtml(text)}</code>`,
  style: (style, inner) => `<${TAGS[style]}>${inner}</${TAGS[style]}>`,
  link: (inner, href) => `<a href="${escapeHtml(href)}">${inner}</a>`,
  code: (text, language) =>
    language === ""
      ? `<pre>${escapeHtml(text)}</pre>`
      : `<pre><code class="language-${language}">${escapeHtml(text)}</code></pre>`,
  flatQuote: (inner) => `<blockquote>${inner}</blockquote>`,
  // Code can be neither styled nor linked.
  restyle: (runs) =>
    mentionsAsCode(runs, MENTION).map((run) => {
      if (run.href === undefined) return run.code ? { text: run.text, code: true } : run;
      const { code: _, ...link } = run;
      return {
        ...link,
        text: run.text === run.href ? withoutMention(run.href) : defuse(run.text, /(?<![A-Za-z\d])@/g),
      };
    }),
};

const plain: Dialect = {
  ...PLAIN,
  link: (inner, href, text) => {
    const address = withoutMention(href);
    return text === href ? address : PLAIN.link(inner, address, text);
  },
  code: (text, language) => defuse(text, MENTION_START, language),
  finish: (message) => defuse(message, MENTION_START),
};

function fits(message: string, isPlain: boolean): boolean {
  if (isPlain) return message.length <= CHARS_MAX;
  return (
    Buffer.byteLength(message) <= MARKUP_BYTES_MAX && message.replace(/<[^>]*>|(?<=&)\w+;/g, "").length <= CHARS_MAX
  );
}

/** `markup` is for `parse_mode: "HTML"`. */
export function split(markdown: string): ReplyPart[] {
  return splitReply(markdown, { markup, plain, fits });
}
