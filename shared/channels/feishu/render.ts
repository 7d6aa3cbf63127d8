import type { ReplyPart } from "../courier.ts";
import { GFM, labelledLink } from "../markdown/gfm.ts";
import { defuse, PLAIN } from "../markdown/plain.ts";
import { splitReply } from "../markdown/split.ts";
import type { Dialect } from "../markdown/write.ts";

/** A whole request may have 30 KB. */
const BYTES_MAX = 24_000;
/** Feishu may notify even from code. */
const MENTION = /<(?=at\b)/gi;

function finish(message: string): string {
  return defuse(message, MENTION);
}

const markup: Dialect = {
  ...GFM,
  link: labelledLink,
  code: (text, language) => GFM.code(defuse(text, MENTION, language), language),
  finish,
};

const plain: Dialect = { ...PLAIN, code: (text, language) => defuse(text, MENTION, language), finish };

/** The text is in a JSON string that is itself in a JSON string. */
function fits(message: string): boolean {
  return Buffer.byteLength(JSON.stringify(JSON.stringify(message))) <= BYTES_MAX;
}

/** `markup` is for the one `md` element of a `post`, and `plain` is for a `text` message. */
export function split(markdown: string): ReplyPart[] {
  return splitReply(markdown, { markup, plain, fits });
}
