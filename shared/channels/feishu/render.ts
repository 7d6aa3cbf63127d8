import type { ReplyPart } from "../../agent/courier.ts";
import { ADDRESS } from "../addresses.ts";
import { GFM, labelledLink } from "../markdown/gfm.ts";
import { type Run, textOf } from "../markdown/parse.ts";
import { defuse, PLAIN } from "../markdown/plain.ts";
import { splitReply } from "../markdown/split.ts";
import { type Dialect, groupBy } from "../markdown/write.ts";

/** A whole request may have 30 KB. */
const BYTES_MAX = 24_000;
/** Feishu may notify even from code. */
const MENTION = /<(?=at\b)/gi;
/** A `text` message obeys these, and they could hide the joints of an address. */
const TAG = /<(?=\/?[abius][\s>])/gi;

function finish(message: string): string {
  return defuse(message, MENTION);
}

const markup: Dialect = {
  ...GFM,
  link: labelledLink,
  code: (text, language) => GFM.code(defuse(text, MENTION, language), language),
  finish,
};

/** Plain text has no code, and Feishu previews each address that it finds there. So one that stood in code is broken. */
const plain: Dialect = {
  ...PLAIN,
  codeSpan: (text) => withoutAddresses(text),
  code: (text, language) => defuse(withoutAddresses(text, language), MENTION, language),
  restyle: withLinksApart,
  finish: (message) => defuse(finish(message), TAG),
};

function withoutAddresses(text: string, language?: string): string {
  return text.replace(ADDRESS, (address) => defuse(address, /\.|:(?=\/)|(?<=https?):/gi, language));
}

/** Words that touched a link would become part of its address. */
function withLinksApart(runs: Run[]): Run[] {
  return groupBy(runs, (run) => run.href).flatMap((group, index, groups): Run[] => {
    const previous = groups[index - 1];
    if (previous === undefined) return group;
    const isApart =
      previous[0]?.href === undefined
        ? /[\s(]/.test(textOf(previous).slice(-1))
        : group[0]?.href === undefined && /^[.,;:!?)]{0,2}(\s|$)/.test(textOf(group));
    const isJoint = !/\s/.test(textOf(group)) && index < groups.length - 1 && previous[0]?.href !== undefined;
    return isApart && !isJoint ? group : [{ text: " " }, ...group];
  });
}

/** The text is in a JSON string that is itself in a JSON string. */
function fits(message: string): boolean {
  return Buffer.byteLength(JSON.stringify(JSON.stringify(message))) <= BYTES_MAX;
}

/** `markup` is for the one `md` element of a `post`, and `plain` is for a `text` message. */
export function split(markdown: string): ReplyPart[] {
  return splitReply(markdown, { markup, plain, fits });
}
