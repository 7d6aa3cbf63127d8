import type { ReplyPart } from "../../agent/courier.ts";
import { withoutLinks } from "../addresses.ts";
import { GFM } from "../markdown/gfm.ts";
import { escapeLiterals } from "../markdown/lex.ts";
import { defuse, PLAIN } from "../markdown/plain.ts";
import { splitReply } from "../markdown/split.ts";
import type { Dialect } from "../markdown/write.ts";

/** The limit is 12,000, but Slack measures the blocks that it makes of the Markdown. */
const CHARS_MAX = 8000;
/** Slack may notify even from code. There only a real mention is broken, so that `<!DOCTYPE` can be copied. */
const MENTION = /<(?=@|!(?:channel|here|everyone|group|subteam))/gi;

const markup: Dialect = {
  ...GFM,
  text: (text) => GFM.text(defuse(text, /<(?=[!@])/g)),
  code: (text, language) => GFM.code(defuse(text, MENTION, language), language),
  finish: (message) => defuse(message, MENTION),
};

const plain: Dialect = {
  ...PLAIN,
  finish: (message) => message.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;"),
};

/** `markup` is for one `markdown` block, and `plain` is for `text` with `mrkdwn: false`. */
export function split(markdown: string): ReplyPart[] {
  return splitReply(markdown, { markup, plain, fits: (message) => message.length <= CHARS_MAX });
}

/** For a stream, which can only grow, so the Markdown is not written afresh. */
export function draftOf(markdown: string): string {
  return withoutLinks(escapeLiterals(markdown.replace(/[\ud800-\udbff]$/, "")));
}
