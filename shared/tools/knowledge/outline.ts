import { head } from "../../base/text/cut.ts";
import { CHARS_PER_TOKEN_MAX, estimateTokens } from "../../base/text/tokens.ts";
import type { Passage } from "./format.ts";

/** With its headings, a passage fits the 512 tokens that many embedding models take. */
const PASSAGE_TOKENS_MAX = 340;
const HEADING_TOKENS_MAX = 40;
const HEADINGS_MAX = 4;
const HEADER_TOKENS_MAX = 100;
/** Where a long paragraph may be cut, best first. */
const BREAKS = [/^.*\n/s, /^.*(?:[.!?]\s|[。！？；])/s, /^.*[\s，、]/s];

/** Takes a document's headings and paragraphs in order, and makes passages that never cross a heading. */
export class Outline {
  readonly #path: string;
  readonly #passages: Passage[] = [];
  #trail: { level: number; text: string; isEmpty: boolean }[] = [];
  #open: Passage | undefined;
  #page: number | undefined;

  constructor(path: string) {
    this.#path = path;
  }

  /** Level 0 is the document's title. */
  heading(level: number, given: string): void {
    const text = given.replace(/\s+/g, " ").trim();
    const short = head(text, HEADING_TOKENS_MAX);
    if (short === "") return;
    const [title, ...others] = this.#trail;
    // A page's title is often its first heading, followed by the name of the site.
    const suffix = title?.level === 0 && title.text.startsWith(short) ? title.text.slice(short.length) : "";
    if (title?.isEmpty && others.length === 0 && /^ ?[|·–—-] /.test(suffix)) title.text = short;
    this.#leave(level);
    this.#trail.push({ level, text: short, isEmpty: true });
    if (short !== text) this.paragraph(text);
  }

  page(number: number): void {
    [this.#page, this.#open] = [number, undefined];
  }

  paragraph(text: string): void {
    for (const piece of piecesOf(text.trimEnd(), PASSAGE_TOKENS_MAX)) this.#add(piece);
  }

  /** Each piece of a long table begins with its first row, without which the others mean little. */
  table([header = "", ...rows]: readonly string[]): void {
    const tokens = estimateTokens(header);
    if (rows.length === 0 || tokens > HEADER_TOKENS_MAX) this.paragraph([header, ...rows].join("\n"));
    else for (const piece of piecesOf(rows.join("\n"), PASSAGE_TOKENS_MAX - tokens)) this.#add(`${header}\n${piece}`);
  }

  end(): Passage[] {
    this.#leave(0);
    return this.#passages;
  }

  /** A heading with nothing under it may be all that is said, as on a slide. */
  #leave(level: number): void {
    const last = this.#trail.at(-1);
    if (last?.isEmpty && last.level >= level && last.level > 0) this.#add(last.text);
    this.#trail = this.#trail.filter((each) => each.level < level);
    this.#open = undefined;
  }

  #add(text: string): void {
    for (const each of this.#trail) each.isEmpty = false;
    if (this.#open !== undefined && estimateTokens(this.#open.text + text) <= PASSAGE_TOKENS_MAX) {
      this.#open.text += `\n\n${text}`;
      return;
    }
    const headings = [...new Set(this.#trail.map((each) => each.text))];
    headings.splice(1, Math.max(0, headings.length - HEADINGS_MAX));
    this.#open = { path: this.#path, headings, page: this.#page, text };
    this.#passages.push(this.#open);
  }
}

function* piecesOf(text: string, tokensMax: number): Generator<string, void> {
  for (let at = 0; at < text.length; ) {
    const most = head(text.slice(at, at + Math.ceil(tokensMax * CHARS_PER_TOKEN_MAX) + 2), tokensMax);
    const isLast = at + most.length === text.length;
    const cuts = isLast ? [] : BREAKS.map((pattern) => pattern.exec(most)?.[0] ?? "");
    const piece = cuts.find(({ length }) => length > most.length / 2) ?? most;
    at += piece.length;
    if (piece.trim() !== "") yield piece.trimEnd();
  }
}
