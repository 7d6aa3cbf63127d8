import { abridge, count } from "../../base/text/cut.ts";
import { linesOf } from "./files.ts";

/** A file's new text, and the lines of it that were written. */
export interface Edited {
  text: string;
  first: number;
  last: number;
}

const MATCHES_SHOWN = 10;

const plain = (text: string): string => text.replaceAll("\r\n", "\n");
const breaksIn = (text: string): number => text.split("\n").length - 1;

/** `text` with the line ends that most of `file` has. */
export function withEndsOf(file: string, text: string): string {
  if (!file.includes("\n")) return text;
  const isCrlf = (file.split("\r\n").length - 1) * 2 > breaksIn(file);
  return isCrlf ? plain(text).replaceAll("\n", "\r\n") : plain(text);
}

/** Line ends need not match, and those outside the match stay as they are, even if they are mixed. */
export function replace(file: string, oldText: string, newText: string): Edited {
  const [haystack, needle] = [plain(file), plain(oldText)];
  const starts: number[] = [];
  for (let at = haystack.indexOf(needle); at >= 0; at = haystack.indexOf(needle, at + 1)) {
    if (starts.push(at) > MATCHES_SHOWN) break;
  }
  const [start] = starts;
  if (start === undefined) throw new Error(`"old_text" is not in the file. ${nearMiss(haystack, needle)}`);
  if (starts.length > 1) {
    const lines = starts.slice(0, MATCHES_SHOWN).map((at) => breaksIn(haystack.slice(0, at)) + 1);
    throw new Error(
      `"old_text" occurs more than once: at lines ${lines.join(", ")}${starts.length > lines.length ? " and later" : ""}. ` +
        "Add the text around the one that you mean.",
    );
  }
  const from = skip(file, 0, start);
  return splice(file, from, skip(file, from, needle.length), newText);
}

export function insert(file: string, afterLine: number, text: string): Edited {
  const total = linesOf(file).length;
  if (afterLine > total) throw new Error(`The file has ${count(total, "line")}. Give a "line" from 0 to ${total}.`);
  const lines = text.replace(/\r?\n$/, "");
  const at = file.split(/(?<=\n)/, afterLine).join("").length;
  const isOpenEnd = at > 0 && file[at - 1] !== "\n";
  return splice(file, at, at, isOpenEnd ? `\n${lines}` : `${lines}\n`);
}

function splice(file: string, from: number, to: number, text: string): Edited {
  const first = breaksIn(file.slice(0, from)) + 1;
  const last = first + breaksIn(text.replace(/\n$/, ""));
  return { text: file.slice(0, from) + withEndsOf(file, text) + file.slice(to), first, last };
}

/** The offset that lies `length` characters after `from`, if a CRLF counts as one. */
function skip(file: string, from: number, length: number): number {
  let at = from;
  for (let left = length; left > 0; left--) at += file.startsWith("\r\n", at) ? 2 : 1;
  return at;
}

function nearMiss(haystack: string, needle: string): string {
  const opening = needle.trim().split("\n")[0]?.trim();
  const index = opening ? linesOf(haystack).findIndex((line) => line.includes(opening)) : -1;
  if (index < 0) return "View the file, and copy the text exactly.";
  return `Line ${index + 1} has "${abridge(opening ?? "", 30)}". View it there, and copy the text with its spaces.`;
}
