import { parseHTML } from "linkedom";
import { sum } from "../../base/text/tokens.ts";
import { type Element, markdownOf } from "../web/markdown.ts";
import { readBlocks } from "./markdown.ts";
import type { Outline } from "./outline.ts";

const NEVER_CONTENT = "head, title, script, style, template, noscript, svg, nav, select, dialog, [role=navigation]";
/** By the names that the makers of manuals and help centres give it. */
const CHROME = [
  "[role=banner], [role=contentinfo], [role=search], #header, #footer, #sidebar, #toc, .toc, .navheader, .navfooter",
  ".nav, .navbar, .navigation, .sidebar, .sphinxsidebar, .breadcrumb, .breadcrumbs, .footer, .site-header",
  ".site-footer, .cookie-banner, .skip-link, .headerlink",
].join(", ");
const PERMALINK = /^(#|¶|§|🔗)$/;
const MAIN = "main, [role=main]";
/** A page with more of its text in links than this is a list of other pages, which would match in their place. */
const LINKS_SHARE_MAX = 0.7;
const LINKS_MIN = 20;

/** `webFetch` looks for one article, and takes its time. Here, every section counts, and there may be thousands of pages. */
export function readHtml(html: string, outline: Outline): void {
  // The parser does not supply the tags that a page may leave out.
  const inner = html.replace(/<(!doctype|\?xml|\/?(html|head|body))(\s[^<>]*)?>/gi, "");
  const { document } = parseHTML(`<html><body>${inner}</body></html>`);
  const body: Element = document.body;
  const title = body.querySelector("title:not(svg title)")?.textContent ?? "";
  const all = (selector: string): Element[] => Array.from(body.querySelectorAll(selector));
  for (const element of all(NEVER_CONTENT)) element.remove();
  // A wrapper of the whole page may have such a name too.
  const chars = charsIn(body);
  const isWrapper = (element: Element): boolean =>
    !!element.querySelector(`${MAIN}, article`) || (!!element.querySelector("h1") && charsIn(element) > chars / 2);
  for (const element of all(CHROME))
    if (!element.matches("section, h2, h3, h4") && !isWrapper(element)) element.remove();
  for (const element of all("header, footer, aside"))
    if (!element.closest(`${MAIN}, article, section`) && !isWrapper(element))
      for (const child of Array.from(element.childNodes)) if (child.nodeName !== "H1") child.remove();
  // A folded question is often a button, which Markdown drops.
  for (const button of all("button[aria-expanded], :is(h1, h2, h3, h4, h5, h6, dt) button"))
    button.replaceWith(button.textContent);
  const links = all("a[href]");
  const inward = links.filter((link) => !URL.canParse(link.getAttribute("href") ?? ""));
  if (inward.length >= LINKS_MIN && sum(inward, charsIn) > LINKS_SHARE_MAX * charsIn(body)) return;
  for (const link of links) if (PERMALINK.test(link.textContent.trim())) link.remove();
  // A path on the disk is no address to give anyone, so only its words are kept.
  for (const element of all("a[href], img[src]")) {
    const attribute = element.nodeName === "A" ? "href" : "src";
    if (!URL.canParse(element.getAttribute(attribute) ?? "")) element.setAttribute(attribute, "");
  }
  outline.heading(0, title);
  readBlocks(markdownOf((body.querySelector(MAIN) ?? body).innerHTML, new URL("about:blank")), outline);
}

function charsIn(element: Element): number {
  return element.textContent.replace(/\s+/g, "").length;
}
