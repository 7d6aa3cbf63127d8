import { sum } from "../../base/text/tokens.ts";
import type { Element } from "./markdown.ts";
import { longest, outlineOf, type Part, partsIn, unspaced } from "./outline.ts";
import { isChrome, isData, isNamed, isReply, outermost, postsIn } from "./posts.ts";

/** What the extractor found. It looks for one article, so it drops replies, or all but one, or their authors. */
export interface Extract {
  html: string;
  text: string;
  /** Whether it has a reader for this very site. */
  isTailored: boolean;
}

/** With this much prose outside the posts, they are the comments of an article. */
const ARTICLE_CHARS_MIN = 400;
const SAMPLE_CHARS = 40;
const BLOCK = "div, p, section, article, main, header, footer, aside, nav, form, ul, ol, h1, table, tbody, tr, td";
const CONTROLS = /\b(nav|avatar|signature|buttons|actions?|controls|toolbar|menu|share|reactions|extras|flat list)\b/;

/** The HTML of a page that has posts or comments. Undefined if it has none, or the extract lacks nothing. */
export function threadIn(body: Element, extract: Extract): string | undefined {
  const page = outlineOf(body);
  const posts = postsIn(page);
  if (posts.length === 0) return undefined;
  const [tops, text] = [new Set(outermost(posts)), unspaced(extract.text)];
  const isKept = (sample = ""): boolean => text.includes(sample.slice(0, SAMPLE_CHARS));
  const { rest, tail, clutter } = surroundingsOf(page, tops);
  const hasRest = isKept(longest(rest.map(({ sample }) => sample)));
  const isArticle = hasRest && isLong(rest);
  const isWhole = posts.every(({ sample }) => isKept(sample));
  // A short reply could be in the article by chance.
  const isTouched = isWhole || posts.some(({ sample }) => sample.length >= SAMPLE_CHARS && isKept(sample));
  if (extract.isTailored && isWhole) return undefined;
  // Blocks that only look like posts, such as the entries of a FAQ, are left to the extractor.
  const isList = hasRest && isWhole && isLong([page]) && !posts.some((post) => isNamed(post) && post.author);
  const isLacking = (post: Part): boolean =>
    !isKept(post.author) || (!isKept(post.sample) && (post.author !== undefined || isReply(post)));
  if ((isList || (isArticle && isTouched)) && !posts.some(isLacking)) return undefined;

  for (const post of tops) tidy(post);
  if (isArticle && !isTouched) {
    const comments = [...tops].map(({ element }) => element.innerHTML);
    return `${bylineIn(rest, isKept)}${extract.html}<h2>Comments</h2>${comments.join("<hr>")}`;
  }
  if (!isLong(tail)) clutter.push(...tail.filter(({ sample }) => !(isArticle && isKept(sample))));
  for (const { element } of clutter) element.remove();
  const parted = posts.filter((post) => tops.has(post) || followsItsLike(post.element));
  for (const { element } of parted)
    if (!element.matches("li, tr, td")) element.insertAdjacentHTML("beforebegin", "<hr>");
  return body.innerHTML;
}

/** Sorts all that is outside the posts. `tail` is the end of `rest`, after the last post. */
function surroundingsOf(page: Part, tops: ReadonlySet<Part>): Record<"rest" | "tail" | "clutter", Part[]> {
  const [rest, clutter]: [Part[], Part[]] = [[], []];
  const holders = new Set<Part>(tops);
  for (const part of partsIn(page).reverse()) if (part.children.some((child) => holders.has(child))) holders.add(part);
  let tailStart: number | undefined;
  const visit = (part: Part): void => {
    if (tops.has(part)) tailStart = rest.length;
    else if (holders.has(part)) {
      asLayout(part);
      part.children.forEach(visit);
    } else if (isChrome(part, page) || isLinks(part) || isControl(part)) clutter.push(part);
    else if (part.children.some(({ element }) => element.matches(BLOCK))) {
      if (part.author !== undefined) asLayout(part);
      part.children.forEach(visit);
    } else {
      if (part.hasTitle && tailStart === undefined && !isLong(rest)) clutter.push(...rest.splice(0));
      rest.push(part);
    }
  };
  visit(page);
  return { rest, tail: rest.slice(tailStart), clutter };
}

function followsItsLike(element: Element): boolean {
  const previous = element.previousElementSibling;
  return previous?.nodeName === element.nodeName && previous.getAttribute("class") === element.getAttribute("class");
}

function isLong(parts: Part[]): boolean {
  return sum(parts, ({ proseChars }) => (proseChars < SAMPLE_CHARS ? 0 : proseChars)) >= ARTICLE_CHARS_MIN;
}

/** A menu, or the cards of other pages. */
function isLinks({ links, chars, proseChars, author, hasTitle, hasTeaser, children }: Part): boolean {
  if (hasTitle) return false;
  const isCards = hasTeaser && children.length > 1 && children.every((child) => child.hasTeaser);
  return isCards || (links >= 3 && proseChars < chars / 5 && author === undefined);
}

/** Some forums put the author among the buttons. */
function isControl({ names, author, hasTitle }: Part): boolean {
  return CONTROLS.test(names) && author === undefined && !hasTitle;
}

function tidy(part: Part): void {
  const { element, author } = part;
  if (element.matches("pre, code")) return;
  const name = element.getAttribute("data-author");
  if (name && !part.children.some((child) => child.author)) element.prepend(`${name}: `);
  if (author !== undefined) asLayout(part);
  for (const child of part.children) {
    if (isControl(child)) child.element.remove();
    else tidy(child);
  }
}

/** Old forums are tables, whose cells must not become single lines. */
function asLayout({ element }: Part): void {
  if (element.nodeName === "TABLE" && !isData(element)) element.setAttribute("role", "presentation");
}

/** The extractor drops it, and the comments may speak of that person. */
function bylineIn(rest: Part[], isKept: (sample: string) => boolean): string {
  const signed = rest.find(({ author }) => author !== undefined);
  return signed === undefined || signed.proseChars > SAMPLE_CHARS || isKept(signed.author ?? "")
    ? ""
    : `<div>${signed.element.outerHTML}</div>`;
}
