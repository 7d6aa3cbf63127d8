export interface Patch {
  /** The path and the line counts, as in "src/a.ts (+3 -1)". */
  summary: string;
  text: string;
}

const HEADER = "diff --git ";

/**
 * Splits the output of `git diff --numstat --patch -z` into files, holding one at a time. The counts and the
 * patches come from one command, so they agree even while the working tree changes.
 */
export async function* patchesOf(output: AsyncIterable<Uint8Array>): AsyncGenerator<Patch, void> {
  let summaries: string[] | undefined;
  let [counts, text, header] = ["", "", ""];
  const patch = (): Patch => ({ summary: summaries?.shift() ?? header.trim(), text });

  for await (let line of linesOf(output)) {
    if (summaries === undefined) {
      counts += line;
      const end = counts.indexOf("\0\0", Math.max(0, counts.length - line.length - 1));
      if (end === -1) continue;
      summaries = summariesOf(counts.slice(0, end));
      line = counts.slice(end + 2);
    }
    // A file that changed its type, as into a link, has two patches under the same header.
    if (line.startsWith(HEADER) && line !== header) {
      if (text !== "") yield patch();
      [text, header] = ["", line];
    }
    text += line;
  }
  if (text !== "") yield patch();
}

async function* linesOf(output: AsyncIterable<Uint8Array>): AsyncGenerator<string, void> {
  const decoder = new TextDecoder();
  let rest = "";
  for await (const bytes of output) {
    const lines = decoder.decode(bytes, { stream: true }).split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    for (const line of lines) yield `${line}\n`;
  }
  if (rest !== "") yield rest;
}

/** Each entry is "added TAB removed TAB path NUL". A rename has no path there, and two paths follow. */
function summariesOf(counts: string): string[] {
  const entries = counts.matchAll(/([\d-]+)\t([\d-]+)\t(?:\0([^\0]+)\0)?([^\0]+)/g);
  return [...entries].map(([, added, removed, oldPath, path]) => {
    const name = oldPath === undefined ? path : `${oldPath} → ${path}`;
    return `${name} (${added === "-" ? "binary" : `+${added} -${removed}`})`;
  });
}
