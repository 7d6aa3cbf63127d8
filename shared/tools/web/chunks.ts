import { head, headLines } from "../../base/text/cut.ts";
import { estimateTokens } from "../../base/text/tokens.ts";

export interface Chunk {
  text: string;
  /** What it holds: its headings or, where there are none, its lines. */
  label: string;
}

interface Section {
  text: string;
  heading?: string;
}

export const CHUNK_TOKENS_MAX = 3000;
const HEADING_TOKENS_MAX = 20;
const HEADINGS_MAX = 6;

/** Whole sections, packed together. Only one that is too long alone is cut, at line ends. */
export function* chunksOf(text: string, isMarkdown: boolean): Generator<Chunk, void> {
  let line = 1;
  for (const sections of packed(isMarkdown ? sectionsOf(text) : [{ text }])) {
    const chunk = sections.map((section) => section.text).join("");
    const breaks = chunk.split("\n").length - 1;
    const headings = sections.flatMap(({ heading }) => heading || []);
    if (headings.length > HEADINGS_MAX) headings.splice(HEADINGS_MAX - 1, headings.length - HEADINGS_MAX, "…");
    const lastLine = line + breaks - (chunk.endsWith("\n") ? 1 : 0);
    yield { text: chunk, label: headings.join("; ") || `lines ${line} to ${lastLine}` };
    line += breaks;
  }
}

function* packed(sections: Iterable<Section>): Generator<Section[], void> {
  let [pack, tokens]: [Section[], number] = [[], 0];
  for (const section of sections) {
    for (let rest = section.text; rest !== ""; ) {
      const text = headLines(rest, CHUNK_TOKENS_MAX);
      if (pack.length > 0 && tokens + estimateTokens(text) > CHUNK_TOKENS_MAX) {
        yield pack;
        [pack, tokens] = [[], 0];
      }
      const isStart = rest.length === section.text.length;
      pack.push({ text, heading: isStart ? section.heading : section.heading && `${section.heading} (continued)` });
      tokens += estimateTokens(text);
      rest = rest.slice(text.length);
    }
  }
  if (pack.length > 0) yield pack;
}

function* sectionsOf(markdown: string): Generator<Section, void> {
  let [start, heading, openFence] = [0, "", ""];
  for (const { index, groups = {} } of markdown.matchAll(
    /^(?:[ \t]*(?:[-*] +|\d+\. +)?(?<fence>`{3,}|~{3,})|#{1,6} )(?<rest>.*)/gm,
  )) {
    const { fence, rest = "" } = groups;
    if (openFence) {
      if (fence?.startsWith(openFence) && rest.trim() === "") openFence = "";
    } else if (fence) {
      if (!rest.includes("`")) openFence = fence;
    } else {
      yield { text: markdown.slice(start, index), heading };
      const words = rest.slice(0, 500).replace(/\[([^\]]*)\]\([^)]*\)/g, "$1");
      [start, heading] = [index, head(words.replaceAll("`", "").trim(), HEADING_TOKENS_MAX)];
    }
  }
  yield { text: markdown.slice(start), heading };
}
