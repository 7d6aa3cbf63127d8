import { text as joined } from "node:stream/consumers";
import mammoth from "mammoth";
import type { Archive } from "./archive.ts";
import { WORD_BYTES_MAX } from "./limits.ts";
import { tableRow, within } from "./markup.ts";

/** Mammoth's tree of a document. Its own outputs are HTML, or text without tables, lists and notes. */
type Node =
  | { type: "text"; value: string }
  | { type: "tab" | "break" | "bookmarkStart" | "noteReference" }
  | { type: "checkbox"; checked: boolean }
  | { type: "image"; altText?: string }
  | { type: "commentReference"; commentId: string }
  | { type: "hyperlink"; children: Node[]; href?: string }
  | { type: "run"; children: Node[]; isStrikethrough: boolean; verticalAlignment: string }
  | Paragraph
  | { type: "table"; children: { children: { children: Node[]; colSpan: number; rowSpan: number }[] }[] };

interface Paragraph {
  type: "paragraph";
  children: Node[];
  styleName: string | null;
  /** The paragraphs of one level of one list share this object. */
  numbering: { level: string; isOrdered: boolean } | null;
}

interface Document {
  children: Node[];
  notes: { resolve(reference: Node): { body: Node[] } | null };
  comments: { commentId: string; authorName: string | null; body: Node[] }[];
}

/** Fields, right-to-left text and words with a phonetic guide. Mammoth drops these elements with the text in them. */
const WRAPPERS = /<\/?w:(?:fldSimple|dir|bdo|ruby|rubyBase)(?:\s[^<>]*)?>/g;
/** What else it drops, by a word of its warning. */
const DROPPED = Object.entries({ oMath: "equations", altChunk: "inserted documents" });
const LEVELS = 9;
const COLUMNS_MAX = 63;

/** The body as Markdown, with tracked changes accepted, and then its notes, comments, headers and footers. */
export async function* readDocument(archive: Archive, main: string): AsyncGenerator<string, void> {
  archive.bytesMax = WORD_BYTES_MAX;
  const { document, dropped } = await parse(archive);
  const writer = new Writer(document);
  yield* writer.blocks(document.children);
  for (const [body, number] of writer.notes) yield `[^${number}]: ${writer.blocks(body).join("\n")}`;
  for (const [index, { authorName, body }] of document.comments.entries())
    yield `[^c${index + 1}]: A comment by ${authorName ?? "someone"}: ${writer.blocks(body).join("\n")}`;

  const margins = new Set<string>();
  for (const type of ["header", "footer"]) {
    for (const path of await archive.related(main, type)) {
      for await (const paragraph of archive.elements(path, "p")) {
        const runs = within(paragraph, "r").flatMap((run) => [...within(run, "tab"), ...within(run, "t")]);
        const text = runs
          .map(({ name, text }) => (name === "tab" ? "\t" : text))
          .join("")
          .trim();
        if (text) margins.add(`[Page ${type}] ${text}`);
      }
    }
  }
  yield* margins;
  if (writer.hasNumbers) yield "[The numbers of list items were counted, and the document may show others.]";
  if (dropped.length > 0) yield `[Not shown: its ${dropped.join(", ")}.]`;
}

async function parse(archive: Archive): Promise<{ document: Document; dropped: string[] }> {
  let document!: Document;
  // Mammoth takes this in place of its own unzipping, which has no limit. Its types leave it out, so its version is pinned.
  const file = {
    exists: (path: string) => archive.has(path),
    read: async (path: string) =>
      (await joined(archive.unpack(path))).replace(WRAPPERS, "").replaceAll("<w:cr/>", "<w:br/>"),
  };
  const { messages } = await mammoth.convertToHtml({ file } as never, {
    includeEmbeddedStyleMap: false,
    transformDocument(parsed: Document) {
      document = parsed;
      return { ...parsed, children: [] };
    },
  });
  const dropped = DROPPED.filter(([word]) => messages.some(({ message }) => message.includes(word)));
  return { document, dropped: dropped.map(([, what]) => what) };
}

class Writer {
  /** The footnotes and endnotes that have been referred to, with their numbers. */
  readonly notes = new Map<Node[], number>();
  readonly #document: Document;
  readonly #counts = new Map<NonNullable<Paragraph["numbering"]>, number>();
  /** The number of the latest item at each level. */
  readonly #outline: number[] = [];

  constructor(document: Document) {
    this.#document = document;
  }

  get hasNumbers(): boolean {
    return this.#counts.size > 0;
  }

  blocks(nodes: Node[]): string[] {
    return nodes.map((node) => this.#write(node)).filter((text) => text !== "");
  }

  #write(node: Node): string {
    const inner = (children: Node[]): string => this.blocks(children).join("");
    switch (node.type) {
      case "text":
        return node.value;
      case "tab":
        return "\t";
      case "break":
        return "\n";
      case "bookmarkStart":
        return "";
      case "checkbox":
        return node.checked ? "[x]" : "[ ]";
      case "image":
        return node.altText ? `[Picture: ${node.altText}]` : "[Picture]";
      case "noteReference": {
        const body = this.#document.notes.resolve(node)?.body ?? [];
        if (!this.notes.has(body)) this.notes.set(body, this.notes.size + 1);
        return `[^${this.notes.get(body)}]`;
      }
      case "commentReference":
        return `[^c${this.#document.comments.findIndex(({ commentId }) => commentId === node.commentId) + 1}]`;
      case "hyperlink": {
        const text = inner(node.children);
        return node.href && node.href !== text ? `[${text}](${node.href})` : text;
      }
      case "run": {
        const text = inner(node.children);
        if (node.isStrikethrough && text.trim()) return `~~${text}~~`;
        return node.verticalAlignment === "superscript" && /^[-\d]+$/.test(text) ? `^${text}` : text;
      }
      case "paragraph": {
        const [mark, text] = [this.#markOf(node), inner(node.children).trim()];
        return text && mark + text;
      }
      case "table":
        return `\n${this.#rowsOf(node).join("\n")}\n`;
    }
  }

  #markOf({ styleName, numbering }: Paragraph): string {
    const [heading, depth = 1] = /^(?:heading (\d)|title)$/i.exec(styleName ?? "") ?? [];
    const hashes = heading ? `${"#".repeat(Number(depth))} ` : "";
    if (!numbering) return hashes;
    const level = Math.min(Number(numbering.level), LEVELS - 1);
    const start = hashes || "  ".repeat(level);
    if (!numbering.isOrdered) return `${start}- `;
    for (const other of this.#counts.keys()) if (Number(other.level) > level) this.#counts.delete(other);
    const count = (this.#counts.get(numbering) ?? 0) + 1;
    this.#counts.set(numbering, count);
    this.#outline.splice(level, LEVELS, count);
    return `${start}${this.#outline.join(".")}. `;
  }

  /** What a merged cell covers is left empty, so that the other cells keep their columns. */
  #rowsOf({ children: rows }: Extract<Node, { type: "table" }>): string[] {
    const coveredUntil: number[] = [];
    return rows.map(({ children }, row) => {
      const cells: string[] = [];
      for (const { children: content, colSpan, rowSpan } of children) {
        while ((coveredUntil[cells.length] ?? 0) > row) cells.push("");
        for (let span = 0; span < Math.min(colSpan || 1, COLUMNS_MAX); span++) {
          coveredUntil[cells.length] = row + rowSpan;
          cells.push(span === 0 ? this.blocks(content).join("\n").trim() : "");
        }
      }
      return tableRow(cells);
    });
  }
}
