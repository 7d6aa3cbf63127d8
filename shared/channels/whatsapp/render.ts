import type { ReplyPart } from "../../agent/courier.ts";
import { type Run, textOf } from "../markdown/parse.ts";
import { defuse, PLAIN } from "../markdown/plain.ts";
import { splitReply } from "../markdown/split.ts";
import type { Dialect, Style } from "../markdown/write.ts";

const CHARS_MAX = 4096;
const DELIMITERS = { bold: "*", italic: "_", strike: "~" };
const FENCE = /`(?=``)/g;
const SPACED_SCRIPT = /[\p{sc=Latin}\p{sc=Cyrillic}\p{sc=Greek}\p{sc=Arabic}\p{sc=Hebrew}]/u;
/** With neither the punctuation that follows it, nor the Chinese around it. */
const WORD =
  /([^\s`\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\u3000-\u303f\uff00-\uffef]{1,200}(?<![.,;:!?])|[.,;:!?]+)/u;
const MARKS = (Object.entries(DELIMITERS) as [Style, string][]).map(([style, mark]) => ({
  style,
  opener: new RegExp(String.raw`(?<![\p{L}\p{N}])[${mark}]\S`, "u"),
  closer: new RegExp(String.raw`\S[${mark}](?![\p{L}\p{N}])`, "u"),
}));

/** WhatsApp reads its markup in every message and has no escapes, so in this form too only code stays as it is. */
const plain: Dialect = {
  ...PLAIN,
  codeSpan: (text) => (text.includes("`") ? text : `\`${text}\``),
  restyle: literalsAsCode,
  paragraph: (inner) => defuse(inner, FENCE),
  code: (text, language) => `\`\`\`\n${defuse(text, FENCE, language)}\n\`\`\``,
};

const markup: Dialect = {
  ...plain,
  // A style holds for one line, and only for whole words. Chinese can take a space, but half a word cannot.
  style(style, inner, before, after) {
    if (SPACED_SCRIPT.test(before + after)) return inner;
    const space = (neighbour: string): string => (/[\p{L}\p{N}]/u.test(neighbour) ? " " : "");
    const lines = inner.split("\n").map((line) => line.trim() && DELIMITERS[style] + line.trim() + DELIMITERS[style]);
    return space(before) + lines.join("\n") + space(after);
  },
  bullet: "-",
};

/** Puts in code, and in no style, each word whose marks could pair with each other or with those of a style. */
function literalsAsCode(runs: Run[]): Run[] {
  const text = textOf(runs);
  if (!/[*_~]/.test(text)) return runs;
  const live = MARKS.filter(({ style, opener, closer }) => {
    const start = text.search(opener);
    return runs.some((run) => run[style]) || (start !== -1 && closer.test(text.slice(start + 1)));
  });
  const isAtRisk = (word: string): boolean => live.some(({ opener, closer }) => opener.test(word) || closer.test(word));
  return runs.flatMap((run) => {
    if (!isAtRisk(run.text)) return run;
    const words = run.code || run.text === run.href ? [run.text] : run.text.split(WORD).filter(Boolean);
    return words.map((text): Run => (isAtRisk(text) ? { text, code: true, href: run.href } : { ...run, text }));
  });
}

export function split(markdown: string): ReplyPart[] {
  return splitReply(markdown, { markup, plain, fits: (message) => message.length <= CHARS_MAX });
}
