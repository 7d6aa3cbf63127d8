import type { ReplyPart } from "../../agent/courier.ts";
import { GFM } from "../markdown/gfm.ts";
import { defuse, PLAIN } from "../markdown/plain.ts";
import { splitReply } from "../markdown/split.ts";
import type { Dialect } from "../markdown/write.ts";

const CHARS_MAX = 2000;
const HEADING_LEVEL_MAX = 3;
const DELIMITERS = { bold: "**", italic: "*", strike: "~~" };
const SYNTAX = /[\\`*~[\]|]|<(?![\s=])|(?<![A-Za-z\d])_|_(?![A-Za-z\d])/g;

/** Discord reads Markdown in every message, so this form too has escapes, and fences to keep code as it is. */
const plain: Dialect = {
  ...PLAIN,
  text: (text) => text.replace(SYNTAX, "\\$&"),
  codeSpan: (text) => GFM.codeSpan(defuse(text, /`(?=`)/g)),
  link: (inner, href, text) => (text === href ? `<${href}>` : `${inner} (<${href}>)`),
  paragraph: GFM.paragraph,
  // Any three backticks end a fence, however long it is.
  code: (text, language) => `\`\`\`${language}\n${defuse(text, /`(?=``)/g, language)}\n\`\`\``,
};

const markup: Dialect = {
  ...plain,
  style: (style, inner, before, after) =>
    [before, after].includes("*")
      ? GFM.style(style, inner, before, after)
      : DELIMITERS[style] + inner + DELIMITERS[style],
  // Discord masks no mailto link, and no link whose label looks like an address.
  link: (inner, href, text) =>
    /^mailto:/i.test(href) || text.includes("://") ? plain.link(inner, href, text) : GFM.link(inner, href, text),
  heading: (inner, level) => `${"#".repeat(Math.min(level, HEADING_LEVEL_MAX))} ${inner}`,
  bullet: "-",
};

/** Mentions are left as they are: `allowed_mentions` silences them. */
export function split(markdown: string): ReplyPart[] {
  return splitReply(markdown, { markup, plain, fits: (message) => message.length <= CHARS_MAX });
}
