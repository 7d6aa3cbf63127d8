import { runInNewContext } from "node:vm";
import { DefuddleClass } from "defuddle/node";
import { parseHTML } from "linkedom";
import { sum } from "../../base/text/tokens.ts";
import { absolute, type Element, markdownOf } from "./markdown.ts";
import type { Content } from "./page.ts";
import { plainText } from "./plain-text.ts";
import { threadIn } from "./thread.ts";

/** For each way of reading. Above `tags`, it would run out of time or memory, and is not tried. */
const LIMITS = { main: { tags: 25_000, ms: 8000 }, whole: { tags: 150_000, ms: 8000 } };
const EXTRACTOR = {
  // It would call third parties, past the address guard.
  useAsync: false,
  // It would drop the short sections of a reference, which are mostly links.
  removeLowScoring: false,
};
const DEPTH_MAX = 200;
/** The extractor copies the address into every link. */
const URL_CHARS_MAX = 1000;
/** An extract with less of the page's text than this has missed the point. */
const SHARE_MIN = 0.2;
const LINE = "[class*=line], [data-line]";
const NUMBERING =
  "div, table, .ln, .lnt, [class*=lineno], [class*=line-num], [class*=linenumber], [class*=gutter], [style*=user-select]";
const NOT_CONTENT = "head, title, script, style, template, svg, nav, [role=navigation]";

/** The main content if the extractor finds it, or else the whole page, or else its bare text. */
export function readHtml(html: string, url: URL, limits = LIMITS): Content {
  const tags = html.length - html.replaceAll("<", "").length;
  const attempt = (way: keyof typeof LIMITS, read: typeof mainContent): Content | undefined =>
    tags > limits[way].tags ? undefined : within(limits[way].ms, () => read(html, url));
  const content = attempt("main", mainContent) ?? attempt("whole", wholePage);
  if (content !== undefined) return content;
  const text = plainText(html);
  const note = text ? "Only the page's bare text could be read." : "The page has no text. It may need JavaScript.";
  return { text, isMarkdown: true, note };
}

/** The libraries are synchronous, so no signal or timer could stop them. A script's timeout can. */
function within(timeout: number, read: () => Content | undefined): Content | undefined {
  try {
    const content: Content | undefined = runInNewContext("read()", { read }, { timeout });
    return content?.text ? content : undefined;
  } catch {
    return undefined;
  }
}

function mainContent(html: string, url: URL): Content | undefined {
  const { document, base, title } = parse(html, url);
  if (depthOf(document.body) > DEPTH_MAX || Math.max(base.href.length, url.href.length) > URL_CHARS_MAX)
    return undefined;
  const page = withoutChrome(document.body.cloneNode(true));
  const next = absolute(document.querySelector("link[rel~=next], a[rel~=next]")?.getAttribute("href") ?? null, base);
  // The extractor expects these of a browser.
  Object.assign(document, { URL: url.href, styleSheets: [] });
  // It takes a heading whose id is "comments" or "footer" for the thing itself.
  for (const heading of document.querySelectorAll("h2, h3, h4, h5, h6")) heading.removeAttribute("id");
  // It would copy the address into each of any number of sources, too.
  for (const image of document.querySelectorAll("[srcset]")) image.removeAttribute("srcset");
  const found = new DefuddleClass(document, { url: url.href, ...EXTRACTOR }).parse();
  const extract: Element = parse(found.content, url).document.body;
  const isFair = isFairShare(extract, page);
  const thread = threadIn(page, { html: found.content, text: extract.textContent, isTailored: !!found.extractorType });
  if (thread === undefined && !isFair) return undefined;
  const content = { text: markdownOf(thread ?? found.content, base), isMarkdown: true, title: title || found.title };
  return thread === undefined || next === undefined
    ? content
    : { ...content, text: `${content.text}\n\n[Next page](${next})` };
}

function wholePage(html: string, url: URL): Content {
  const { document, base, title } = parse(html, url);
  const page = withoutChrome(document.body);
  const main = page.querySelector("main, [role=main]");
  if (main && isFairShare(main, page)) return { text: markdownOf(main.innerHTML, base), isMarkdown: true, title };
  const text = markdownOf(page.innerHTML, base);
  return { text, isMarkdown: true, title, note: "This is the whole page, since its main content was not picked out." };
}

/** The parser does not mend a page as a browser does, so this does what matters for reading. */
function parse(html: string, url: URL) {
  const open = html.replace(/<\/(body|html)\s*>/gi, "");
  let { document } = parseHTML(open);
  if (document.querySelector("html > body") === null) {
    ({ document } = parseHTML(`<html><body>${open.replace(/<(!doctype|\/?(html|head|body))(\s[^<>]*)?>/gi, "")}`));
  }
  for (const element of document.querySelectorAll("*")) {
    for (const name of element.getAttributeNames()) {
      if (/^[A-Z]+$/.test(name)) element.setAttribute(name.toLowerCase(), element.getAttribute(name));
    }
  }
  for (const lineBreak of document.querySelectorAll("pre br")) lineBreak.replaceWith("\n");
  for (const variant of document.querySelectorAll("pre > code + code")) {
    if (variant.previousSibling.nodeName === "CODE") variant.prepend("\n\n");
  }
  removeHighlighting(document);
  removeContentsLists(document);
  const href = document.querySelector("base[href]")?.getAttribute("href") ?? "";
  const title: string = document.querySelector("title:not(svg title)")?.textContent ?? "";
  document.querySelector("body > title")?.remove();
  return { document, title, base: URL.canParse(href, url.href) ? new URL(href, url) : url };
}

function withoutChrome(body: Element): Element {
  for (const element of Array.from(body.querySelectorAll(NOT_CONTENT))) element.remove();
  return body;
}

/**
 * The extractor takes any highlighted number at the start of a span for a line number, and drops code around it.
 * So it gets the markup only of blocks that show signs of numbering, or whose lines only markup parts.
 */
function removeHighlighting(root: Element): void {
  for (const pre of Array.from(root.querySelectorAll("pre"))) {
    const isPartedByMarkup = !pre.textContent.trim().includes("\n") && pre.querySelectorAll(LINE).length > 1;
    if (isPartedByMarkup || pre.querySelector(NUMBERING)) continue;
    for (const span of Array.from(pre.querySelectorAll(":is(pre, code) > span"))) span.replaceWith(span.textContent);
  }
}

/** A list of nothing but links to the page's own sections is navigation, which the extractor often keeps. */
function removeContentsLists(root: Element): void {
  for (const list of Array.from(root.querySelectorAll("ul, ol"))) {
    const links = Array.from(list.querySelectorAll('a[href^="#"]'));
    if (links.length < 3 || list.parentNode.nodeName === "LI" || sum(links, charsIn) < charsIn(list) * 0.95) continue;
    const heading = list.previousElementSibling ?? list.parentNode.previousElementSibling;
    if (/^((table of )?contents|on this page|目录)$/i.test(heading?.textContent.trim() ?? "")) heading?.remove();
    list.remove();
  }
}

function isFairShare(part: Element, page: Element): boolean {
  return charsIn(part) >= charsIn(page) * SHARE_MIN;
}

function charsIn(element: Element): number {
  return element.textContent.replace(/\s+/g, "").length;
}

function depthOf(root: Element): number {
  let depth = 0;
  for (let level = [root]; level.length > 0; depth++) level = level.flatMap(({ children }) => Array.from(children));
  return depth;
}
