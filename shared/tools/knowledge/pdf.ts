import { getDocumentProxy } from "unpdf";
import type { Outline } from "./outline.ts";

/** A heading's type is at least this much larger than the body's. */
const LARGER = 1.12;
const HEADING_CHARS_MAX = 150;

interface Line {
  text: string;
  /** Of its smallest type, in points. */
  size: number;
}

/** A PDF seldom marks its headings, so they are the lines in larger type. */
export async function readPdf(bytes: Uint8Array, outline: Outline): Promise<void> {
  const pages = await linesOf(bytes);
  const chars = new Map<number, number>();
  for (const { text, size } of pages.flat()) chars.set(size, (chars.get(size) ?? 0) + text.length);
  const [bodySize = 0] = [...chars].sort(([, a], [, b]) => b - a)[0] ?? [];
  const levels = [...chars.keys()].filter((size) => size >= bodySize * LARGER).sort((a, b) => b - a);
  for (const [at, lines] of pages.entries()) {
    outline.page(at + 1);
    for (const { text, size } of runsOf(lines)) {
      const isHeading = levels.includes(size) && text.length <= HEADING_CHARS_MAX && /\p{L}/u.test(text);
      if (isHeading) outline.heading(levels.indexOf(size) + 1, text);
      else outline.paragraph(text);
    }
  }
}

/** Joins the neighbours that are of one size. */
function runsOf(lines: Line[]): Line[] {
  const runs: Line[] = [];
  for (const line of lines) {
    const last = runs.at(-1);
    if (last?.size === line.size) last.text += `\n${line.text}`;
    else runs.push({ ...line });
  }
  return runs;
}

async function linesOf(bytes: Uint8Array): Promise<Line[][]> {
  const pdf = await getDocumentProxy(new Uint8Array(bytes), { verbosity: 0 });
  const pages: Line[][] = [];
  try {
    for (let number = 1; number <= pdf.numPages; number++) {
      const page = await pdf.getPage(number);
      const lines: Line[] = [{ text: "", size: Infinity }];
      for (const item of (await page.getTextContent()).items) {
        if (!("str" in item)) continue;
        const line = lines.at(-1) as Line;
        line.text += item.str;
        if (item.str.trim() !== "") line.size = Math.min(line.size, Math.round(item.height * 2) / 2);
        if (item.hasEOL) lines.push({ text: "", size: Infinity });
      }
      page.cleanup();
      pages.push(lines.filter(({ text }) => text.trim() !== ""));
    }
  } finally {
    await pdf.destroy();
  }
  return pages;
}
