// Only ever imported lazily, so a bundler gives this file a chunk of its own, which a thread can load.

import { TEXT_CHARS_MAX, TOO_LARGE } from "../pdf.ts";

export const url: string = import.meta.url;

/** By the folder of the file's main part. */
const READERS = new Map([
  ["word", async () => (await import("./word.ts")).readDocument],
  ["xl", async () => (await import("./excel.ts")).readWorkbook],
  ["ppt", async () => (await import("./powerpoint.ts")).readPresentation],
]);

/** The parts that hold more than the readers give. */
const NOT_SHOWN = Object.entries({
  pictures: /^\w+\/media\//,
  charts: /^(word|xl)\/charts\//,
  diagrams: /^(word|xl)\/diagrams\//,
  "embedded files": /^\w+\/embeddings\/(?!microsoft_excel)/,
  comments: /^ppt\/comments\//,
});

export async function read(bytes: Uint8Array): Promise<string> {
  const archive = await (await import("./archive.ts")).Archive.open(bytes);
  const [main = ""] = await archive.related("", "officeDocument");
  const reader = await READERS.get(main.split("/")[0] ?? "")?.();
  if (reader === undefined) throw new Error("It is not a Word, Excel or PowerPoint file.");

  let text = "";
  for await (const line of reader(archive, main)) {
    text += `${line}\n`;
    if (text.length > TEXT_CHARS_MAX) throw new Error(TOO_LARGE);
  }
  const missing = NOT_SHOWN.filter(([, part]) => archive.paths.some((path) => part.test(path))).map(([what]) => what);
  return (missing.length > 0 ? `${text}\n[Not shown: its ${missing.join(", ")}.]` : text).trim();
}
