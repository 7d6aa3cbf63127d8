// @ts-expect-error: the package has no types
import Turndown from "turndown";

/** The little of the DOM that is used here, since the project is compiled without its types. */
export interface Element {
  nodeName: string;
  textContent: string;
  innerHTML: string;
  parentNode: Element;
  previousElementSibling: Element | null;
  children: ArrayLike<Element>;
  childNodes: ArrayLike<Element>;
  nodeType: number;
  outerHTML: string;
  getAttribute(name: string): string | null;
  querySelector(selector: string): Element | null | undefined;
  querySelectorAll(selector: string): ArrayLike<Element>;
  setAttribute(name: string, value: string): void;
  closest(selector: string): Element | null;
  matches(selector: string): boolean;
  insertAdjacentHTML(position: "beforebegin", html: string): void;
  prepend(text: string): void;
  remove(): void;
  replaceWith(text: string): void;
}

type Rule = (content: string, element: Element) => string;

const SPAN_MAX = 50;
/** Absolute links, spanned cells and indents repeat text, so a small page could otherwise fill the memory. */
const GROWTH_CHARS_MAX = 5_000_000;

/** Throws if the text would grow out of all proportion. */
export function markdownOf(html: string, base: URL): string {
  const turndown = new Turndown({ headingStyle: "atx", bulletListMarker: "-", emDelimiter: "*", hr: "---" });
  const cells = new Map<Element, string>();
  let spare = html.length + GROWTH_CHARS_MAX;
  const spend = (chars: number): void => {
    spare -= chars;
    if (spare < 0) throw new Error("The page grows too much as Markdown.");
  };
  const targetOf = (element: Element, attribute: string): string | undefined => {
    const target = absolute(element.getAttribute(attribute), base);
    spend(target?.length ?? 0);
    return target;
  };
  // A model reads this, and would copy a backslash in snake\_case. Only what would begin a block is escaped.
  turndown.escape = (text: string): string => text.replace(/^(#+ |```|~~~)/, "\\$1");
  const rules: Record<string, Rule> = {
    "script style svg button": () => "",
    "h1 h2 h3 h4 h5 h6": (content, { nodeName }) =>
      content.trim() && block(`${"#".repeat(Number(nodeName[1]))} ${oneLine(content)}`),
    "del s": (content) => content && `~~${content}~~`,
    sup: (content) => content && `^${content}`,
    "dt dd summary": block,
    math: (content, element) =>
      element.getAttribute("data-latex") ? `$${element.getAttribute("data-latex")}$` : content,
    a: (content, element) => link(content, targetOf(element, "href")),
    img(_content, element) {
      const [alt, source] = [oneLine(element.getAttribute("alt") ?? ""), targetOf(element, "src")];
      return source === undefined ? alt : `![${alt}](${source})`;
    },
    pre(_content, element) {
      spend(element.textContent.split("\n").length * indentOf(element));
      return codeBlock(element);
    },
    "th td caption"(content, element) {
      cells.set(element, content);
      return block(content);
    },
    table: (content, element) => block(tableOf(element, cells, spend) ?? content),
  };
  for (const [names, replacement] of Object.entries(rules)) {
    turndown.addRule(names, { filter: names.split(" "), replacement });
  }
  return turndown.turndown(html);
}

const block = (text: string): string => `\n\n${text.trim()}\n\n`;
const oneLine = (text: string): string => text.replace(/\s+/g, " ").trim();

export function absolute(target: string | null, base: URL): string | undefined {
  if (!target || !URL.canParse(target, base.href)) return undefined;
  const { protocol, href } = new URL(target, base);
  if (protocol === "data:" || protocol === "javascript:") return undefined;
  return href.replaceAll("(", "%28").replaceAll(")", "%29");
}

function link(content: string, target: string | undefined): string {
  if (target === undefined) return content;
  // These are the marks that link to a heading.
  if (/^[#¶§\s]*$/.test(content)) return "";
  return content.includes("\n") ? block(`${content.trim()}\n\n<${target}>`) : `[${content}](${target})`;
}

/** Roughly what the lists and quotes around it put before each of its lines. */
function indentOf(element: Element): number {
  let chars = 0;
  for (let at = element; at; at = at.parentNode) if (["LI", "BLOCKQUOTE"].includes(at.nodeName)) chars += 4;
  return chars;
}

function codeBlock(pre: Element): string {
  const classes = [pre.querySelector("code"), pre].map((element) => element?.getAttribute("class")).join(" ");
  const language = classes.match(/\blang(?:uage)?-([\w+#-]+)/)?.[1] ?? "";
  const longest = (pre.textContent.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return block(`${fence}${language}\n${pre.textContent.trimEnd()}\n${fence}`);
}

/** Undefined for a table that only lays a page out, or holds what no Markdown cell can. */
function tableOf(table: Element, cells: Map<Element, string>, spend: (chars: number) => void): string | undefined {
  if (table.getAttribute("role") === "presentation" || table.querySelector("table, pre, h1, h2, h3")) return undefined;
  const rows = Array.from(table.querySelectorAll("tr"));
  const grid: string[][] = rows.map(() => []);
  for (const [top, row] of rows.entries()) {
    let left = 0;
    for (const cell of Array.from(row.children)) {
      while (grid[top]?.[left] !== undefined) left += 1;
      const span = (name: string): number => Math.min(Math.max(Number(cell.getAttribute(name)) || 1, 1), SPAN_MAX);
      const text = oneLine(cells.get(cell) ?? "").replaceAll("|", "\\|");
      // A cell that spans rows is repeated, so that each row makes sense alone.
      for (const line of grid.slice(top, top + span("rowspan"))) {
        spend(text.length + span("colspan"));
        for (let column = 0; column < span("colspan"); column++) line[left + column] = column === 0 ? text : "";
      }
    }
  }
  const width = grid.reduce((most, line) => Math.max(most, line.length), 0);
  if (width < 2) return undefined;
  spend(width * grid.length);
  const lineOf = (line: string[]): string => `| ${Array.from({ length: width }, (_, at) => line[at]).join(" | ")} |`;
  const [head = [], ...body] = grid;
  const caption = table.querySelector("caption");
  const lines = [head, Array(width).fill("---"), ...body].map(lineOf).join("\n");
  return `${(caption && cells.get(caption)) ?? ""}\n\n${lines}`;
}
