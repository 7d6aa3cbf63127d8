import type { ReplyPart } from "../../agent/courier.ts";
import { defuse, PLAIN } from "../markdown/plain.ts";
import { splitReply } from "../markdown/split.ts";
import type { Dialect } from "../markdown/write.ts";

const CHARS_MAX = 4096;
const DELIMITERS = { bold: "*", italic: "_", strike: "~" };
const FENCE = /`(?=``)/g;
const SPACED_SCRIPT = /[\p{sc=Latin}\p{sc=Cyrillic}\p{sc=Greek}\p{sc=Arabic}\p{sc=Hebrew}]/u;

/** WhatsApp reads its markup in every message and has no escapes, so in this form too only a fence keeps code as it is. */
const plain: Dialect = {
  ...PLAIN,
  paragraph: (inner) => defuse(inner, FENCE),
  code: (text, language) => `\`\`\`\n${defuse(text, FENCE, language)}\n\`\`\``,
};

const markup: Dialect = {
  ...plain,
  codeSpan: (text) => (text.includes("`") ? text : `\`${text}\``),
  // A style holds for one line, and only for whole words. Chinese can take a space, but half a word cannot.
  style(style, inner, before, after) {
    if (SPACED_SCRIPT.test(before + after)) return inner;
    const space = (neighbour: string): string => (/[\p{L}\p{N}]/u.test(neighbour) ? " " : "");
    const lines = inner.split("\n").map((line) => line.trim() && DELIMITERS[style] + line.trim() + DELIMITERS[style]);
    return space(before) + lines.join("\n") + space(after);
  },
  bullet: "-",
};

export function split(markdown: string): ReplyPart[] {
  return splitReply(markdown, { markup, plain, fits: (message) => message.length <= CHARS_MAX });
}
