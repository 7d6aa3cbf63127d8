import { isUtf8 } from "node:buffer";
import { decodeText } from "../../base/text/decode.ts";

export interface Patch {
  /** The file's path, after its old one if it was renamed. */
  paths: string[];
  /** The path and the line counts, as in "src/a.ts (+3 -1)". */
  summary: string;
  text: string;
}

type Entry = Omit<Patch, "text">;

const HEADER = /^(diff --git|\* Unmerged path) /;
const NAMES_MAX = 20;

export function entryOf(paths: string[], counts: string): Entry {
  return { paths, summary: `${paths.join(" → ")} (${counts})` };
}

/** A path as a patch's header has it: quoted if it could be taken for more than a name. */
export function quoted(path: string): string {
  return /["\\\p{Cc}]/u.test(path) ? JSON.stringify(path) : path;
}

export function headerOf(oldPath: string, path: string): string {
  return `diff --git ${quoted(`a/${oldPath}`)} ${quoted(`b/${path}`)}`;
}

/** The first few of `total` names. */
export function someOf(names: string[], total = names.length): string {
  const shown = names.slice(0, NAMES_MAX);
  return [...shown, ...(total > shown.length ? [`${total - shown.length} more`] : [])].join(", ");
}

/**
 * Splits the output of `git diff --numstat --patch -z` into files, holding one at a time. The counts and the
 * patches come from one command, so they agree even while the working tree changes.
 */
export async function* patchesOf(output: AsyncIterable<Buffer>): AsyncGenerator<Patch, void> {
  let entries: Entry[] | undefined;
  let [counts, raw, header] = ["", "", ""];
  const patch = async (): Promise<Patch> => ({
    paths: [],
    summary: header.trim(),
    ...entries?.shift(),
    text: await decodePatch(raw),
  });

  for await (let line of linesOf(output)) {
    if (entries === undefined) {
      counts += line;
      const end = counts.indexOf("\0\0", Math.max(0, counts.length - line.length - 1));
      if (end === -1) continue;
      entries = entriesOf(bytesOf(counts.slice(0, end)).toString());
      line = counts.slice(end + 2);
    }
    // A file that changed its type, as into a link, has two patches under the same header.
    if (HEADER.test(line) && line !== header) {
      if (raw !== "") yield patch();
      [raw, header] = ["", line];
    }
    raw += line;
  }
  if (raw !== "") yield patch();
}

/** Takes a character for each byte. One patch can mix encodings: names, old lines and new lines each have their own. */
export async function decodePatch(raw: string): Promise<string> {
  const whole = bytesOf(raw);
  if (isUtf8(whole)) return whole.toString();
  const lines = raw.split("\n");
  const foreign = lines.filter((line) => !isUtf8(bytesOf(line)));
  // One guess for all of them is better than one each.
  const guessed = (await decodeText(bytesOf(foreign.join("\n")))).split("\n").values();
  const text = lines.map((line) => (isUtf8(bytesOf(line)) ? bytesOf(line).toString() : guessed.next().value));
  return `${text.join("\n")}\\ Some lines are not UTF-8, and their encoding was guessed\n`;
}

export function bytesOf(raw: string): Buffer {
  return Buffer.from(raw, "latin1");
}

/** A character for each byte, since a file's encoding is not known until its patch is whole. */
async function* linesOf(output: AsyncIterable<Buffer>): AsyncGenerator<string, void> {
  let rest = "";
  for await (const bytes of output) {
    const lines = bytes.toString("latin1").split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    for (const line of lines) yield `${line}\n`;
  }
  if (rest !== "") yield rest;
}

/** Each entry is "added TAB removed TAB path NUL". A rename has no path there, and two paths follow. */
function entriesOf(counts: string): Entry[] {
  const entries = counts.matchAll(/([\d-]+)\t([\d-]+)\t(?:\0([^\0]+)\0)?([^\0]+)/g);
  return [...entries].map(([, added, removed, oldPath, path = ""]) =>
    entryOf(oldPath === undefined ? [path] : [oldPath, path], added === "-" ? "binary" : `+${added} -${removed}`),
  );
}
