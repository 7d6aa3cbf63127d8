import { parseDocument } from "yaml";
import type { Outline } from "./outline.ts";

// Only blocks matter here. A Markdown parser would take the headings inside MDX's components for HTML or for code.

const FRONT_MATTER =
  /^\s{0,80}(---|\+\+\+)[ \t]*\n((?:#.*\n|\n){0,20}[^\s:=]{1,100} ?[:=][\s\S]{0,16384}?)\n\1[ \t]*(?:\n|$)/;
const FENCE = /^\s*(?:[-*+>] +|\d+[.)] +)?(`{3,}(?=[^`]*$)|~{3,})/;
const HEADING = /^ {0,3}(#{1,6})[ \t](.*)/s;
const UNDERLINE = /^ {0,3}(?:(={2,})|-{2,})\s*$/;
/** What an underline does not make a heading of: an item, a quote, a row, code or a tag. */
const NOT_TITLE = /^(\s*([-*+] |[>|<])| {4})/;
const TABLE_RULE = /^[\s|:-]+$/;
const MDX_STATEMENT = /^(import\s.*["'{]|export\s+(const|default|function|let)\b)/;
const COMMENT_ENDS: Record<string, string> = { "<!--": "-->", "{/*": "*/}" };
const CODE_OR_COMMENT = /`[^`]*`|<!--|\{\/\*/g;
const IMAGE = /!\[([^[\]]*)\]\([^()]*\)/g;
const LINK = /\[([^[\]]*)\]\([^()]*\)/g;
/** Front matter that says what a page is about. */
const ABOUT = ["description", "summary", "keywords", "tags"];

/** A draft gives nothing. */
export function readMarkdown(source: string, outline: Outline, isMdx: boolean): void {
  const [matter = "", mark, fields = ""] = FRONT_MATTER.exec(source) ?? [];
  const field = fieldsOf(mark === "+++" ? fields.replace(/^(\w+) *= */gm, "$1: ") : fields);
  if (field("draft") === "true" || field("published") === "false") return;
  outline.heading(0, field("title"));
  outline.paragraph(ABOUT.map(field).filter(Boolean).join("\n"));
  readBlocks(source.slice(matter.length), outline, { hasComments: true, isMdx });
}

/** Each field is parsed alone, so one that is not YAML, as in "title: Returns: a guide", spoils no other. */
function fieldsOf(source: string): (name: string) => string {
  return (name) => {
    const [field, line = ""] = new RegExp(`^${name} ?:(.*)(?:\\n[ \\t-].*)*`, "m").exec(source) ?? [];
    if (field === undefined) return "";
    const parsed = parseDocument(field, { schema: "failsafe", logLevel: "silent" });
    const value: unknown = parsed.errors.length > 0 || /^\s*\*/.test(line) ? line.trim() : parsed.toJS()?.[name];
    return [value]
      .flat()
      .filter((each) => typeof each === "string")
      .join(", ");
  };
}

/** Headings, paragraphs, tables and fenced code. Plain text has them too, often enough. */
export function readBlocks(source: string, outline: Outline, { hasComments = false, isMdx = false } = {}): void {
  const visible = hasComments ? commentRemover(source) : (line: string) => line;
  let [lines, fence]: [string[], string] = [[], ""];
  const flush = (): void => {
    const [first = "", second = ""] = lines;
    if (second.includes("|") && TABLE_RULE.test(second)) outline.table([`${first}\n${second}`, ...lines.slice(2)]);
    else if (first.startsWith("|")) outline.table(lines);
    else if (!(isMdx && MDX_STATEMENT.test(first))) outline.paragraph(lines.join("\n"));
    lines = [];
  };
  let end = 0;
  for (const given of source.split("\n")) {
    end += given.length + 1;
    if (fence !== "") {
      lines.push(given);
      const mark = given.replace(/^[\s>]+/, "").trimEnd();
      if (mark.startsWith(fence) && /^(`+|~+)$/.test(mark)) fence = "";
      continue;
    }
    const line = visible(given, end).replace(IMAGE, "$1");
    const [, hashes, title = ""] = HEADING.exec(isMdx ? line.trimStart() : line) ?? [];
    const underline = lines.length === 1 && !NOT_TITLE.test(lines[0] as string) && UNDERLINE.exec(line);
    if (hashes !== undefined) {
      flush();
      outline.heading(hashes.length, plainHeading(title));
    } else if (underline) outline.heading(underline[1] ? 1 : 2, plainHeading(lines.pop() as string));
    else if (line.trim() === "" || (lines.length === 0 && UNDERLINE.test(line))) flush();
    else {
      // In plain text, a row of tildes underlines a heading.
      fence = (hasComments || line.includes("```") ? FENCE.exec(line)?.[1] : undefined) ?? "";
      lines.push(line);
    }
  }
  flush();
}

/** No reader of the page sees a comment, so no model should. It is given each line, and where in `source` that ends. */
function commentRemover(source: string): (line: string, end: number) => string {
  const lastEnds = new Map(Object.values(COMMENT_ENDS).map((mark) => [mark, source.lastIndexOf(mark)]));
  let hiddenUntil = 0;
  return (line, end) => {
    const start = end - line.length - 1;
    let kept = "";
    for (const { 0: mark, index } of line.matchAll(CODE_OR_COMMENT)) {
      const [closer = "", at] = [COMMENT_ENDS[mark], start + index];
      if (at < hiddenUntil || at > (lastEnds.get(closer) ?? -1)) continue;
      kept += line.slice(Math.max(0, hiddenUntil - start), index);
      hiddenUntil = source.indexOf(closer, at) + closer.length;
    }
    return kept + line.slice(Math.max(0, hiddenUntil - start));
  };
}

/** Without links, emphasis, tags of anchors, a closing run of "#" or an id in braces. */
function plainHeading(text: string): string {
  return text
    .replace(LINK, "$1")
    .replace(/\{#[\w-]+\}|<\/?(a|span)\b[^<>]*>|\*\*|`/g, "")
    .trimEnd()
    .replace(/\s#+$/, "");
}

/** For the index, to which an address is only noise. */
export function withoutAddresses(text: string): string {
  return text.replace(LINK, "$1");
}
