import { sum } from "../../base/text/tokens.ts";
import type { Element } from "./markdown.ts";

/** What is known of a visible element and of all that it holds. */
export interface Part {
  element: Element;
  children: Part[];
  /** The words of its class, id and the like, in lower case and parted by spaces. */
  names: string;
  /** Spaces are not counted. */
  chars: number;
  /** Those that are in no link, name or date. */
  proseChars: number;
  /** Its longest stretch of prose, without spaces. */
  sample: string;
  links: number;
  /** The first that it names, without spaces. */
  author: string | undefined;
  hasDate: boolean;
  /** Whether it holds the page's `h1`. */
  hasTitle: boolean;
  /** Whether it has a headline that leads to another page, as the card of a related post does. */
  hasTeaser: boolean;
}

const NAMING = ["class", "id", "itemprop", "itemtype", "role", "rel", "data-testid"];
const NEVER_SHOWN =
  "head, title, script, style, template, svg, input, select, textarea, button, label, [hidden], [aria-hidden=true]";
const HIDING_STYLE = /display\s*:\s*none|visibility\s*:\s*hidden|(opacity|font-size)\s*:\s*0(?![.\d])/i;
const HIDING_CLASS =
  /(^|\s)(hidden|hide|invisible|d-none|is-hidden|(u-)?sr-?only|visually-?hidden|screen-reader-text)(\s|$)/i;
/** As in `hidden md:block` and `d-none d-md-block`. */
const SHOWN_IF_WIDE = /\b(sm|md|lg|xl)[:-](block|flex|inline|grid)/;

const AUTHOR = /\b(author|byline|(hn|big)?user(name)?|poster|commenter|creator|member|nick(name)?|sender|from)\b/;
const BODY = /\b(content|body|text)\b/;
const PROFILE = /(^|\/)(u|users?|members?|memberlist|profiles?|people)[/.?]|\/[@~]\w+\/?$|^mailto:/i;
const DATE =
  /\b\d{4}[-/年]\d\d?[-/月]\d|\b\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?,? \p{L}{3,9},? \d{4}|\p{L}{3} \d\d?, \d{4}|\d \w+ ago\b/u;
const SPEAKS = /\b(wrote|writes|said|says|replied|commented):?$/;
const READ_ON = /^\s*(read more|continue reading|阅读全文)/i;
/** No name or date is longer. */
const LABEL_CHARS_MAX = 60;

/** Removes from the page what a reader would not see, and describes the rest. */
export function outlineOf(element: Element): Part {
  const [children, texts]: [Part[], string[]] = [[], []];
  for (const node of Array.from(element.childNodes)) {
    if (node.nodeType === 3) texts.push(node.textContent);
    else if (node.nodeType === 1 && isHidden(node)) node.remove();
    else if (node.nodeType === 1) children.push(outlineOf(node));
  }
  const names = namesOf(element);
  const ownChars = unspaced(texts.join("")).length;
  const chars = ownChars + sum(children, (child) => child.chars);
  const [isLabel, own] = [chars > 0 && chars <= LABEL_CHARS_MAX, texts.join("").replace(/\s+/g, " ").trim()];
  const href = element.nodeName === "A" ? element.getAttribute("href") : null;
  const isAuthor =
    isLabel && ((AUTHOR.test(names) && !BODY.test(names)) || PROFILE.test(href ?? "") || SPEAKS.test(own));
  const isDate = isLabel && (/\b(time|date|timestamp)\b/.test(names) || DATE.test(own));
  const author =
    children.find((child) => child.author)?.author ??
    (isAuthor ? unspaced(element.textContent) : undefined) ??
    statedAuthor(element);
  const isProse =
    href === null && !((isAuthor || (isDate && chars < LABEL_CHARS_MAX / 2)) && !element.querySelector("p"));
  const samples = isProse ? [...texts.map(unspaced), ...children.map(({ sample }) => sample)] : [];
  return {
    element,
    children,
    names,
    chars,
    proseChars: isProse ? ownChars + sum(children, (child) => child.proseChars) : 0,
    sample: longest(samples),
    links: Number(href !== null) + sum(children, (child) => child.links),
    author,
    hasDate: isDate || children.some((child) => child.hasDate),
    hasTitle: element.nodeName === "H1" || children.some((child) => child.hasTitle),
    hasTeaser: isTeaser(element, children) || children.some((child) => child.hasTeaser),
  };
}

export function unspaced(text: string): string {
  return text.replace(/\s+/g, "");
}

export function longest(texts: string[]): string {
  return texts.reduce((most, text) => (text.length > most.length ? text : most), "");
}

/** It and all within it, in the page's order. */
export function partsIn(part: Part, all: Part[] = []): Part[] {
  all.push(part);
  for (const child of part.children) partsIn(child, all);
  return all;
}

function namesOf(element: Element): string {
  const names = [element.nodeName.toLowerCase(), ...NAMING.map((name) => element.getAttribute(name) ?? "")].join(" ");
  return names
    .replace(/(?<=[a-z])(?=[A-Z])|[^A-Za-z]+/g, " ")
    .trim()
    .toLowerCase();
}

function isHidden(element: Element): boolean {
  const classes = element.getAttribute("class") ?? "";
  return (
    element.matches(NEVER_SHOWN) ||
    HIDING_STYLE.test(element.getAttribute("style") ?? "") ||
    (HIDING_CLASS.test(classes) && !SHOWN_IF_WIDE.test(classes))
  );
}

/** In an attribute, or in the head of an email. */
function statedAuthor(element: Element): string | undefined {
  const from = element.nodeName === "PRE" ? /^From: (\S+)/m.exec(element.textContent.slice(0, 1000))?.[1] : undefined;
  return from ?? (unspaced(element.getAttribute("data-author") ?? "") || undefined);
}

/** A post's own heading links to a fragment, or to its author. */
function isTeaser(element: Element, [first]: Part[]): boolean {
  const leadsAway = (link: Element): boolean => /^[^#]+$/.test(link.getAttribute("href") ?? "");
  if (element.nodeName === "A") return leadsAway(element) && READ_ON.test(element.textContent);
  if (first?.element.nodeName !== "A" || first.author || first.hasDate || !leadsAway(first.element)) return false;
  const words = first.element.textContent.trim();
  if (/^H[1-6]$/.test(element.nodeName)) return /\s|\P{ASCII}{6}/u.test(words);
  return element.matches("div, li, article") && words.split(/\s+/).length > 3;
}
