import type { Element } from "./markdown.ts";
import { type Part, partsIn } from "./outline.ts";

// Forums share no markup, so a post is known by several signs: what it is called, whether it has an author or a date,
// and whether there are others like it.

/** One of these is a post even alone. */
const REPLY = /\b(comment|reply|answer|question)\b/;
/** These could also be an article, or a notice. */
const POST = /\b(post(bit|ing)?|message|msg|response|e?mail|article)\b/;
const REPLIES = /\b(comments|commentlist|replies|answers|responses|discussion)\b|评论|回复|回答/i;
const AROUND =
  /(?<!\b(?:has|with|no) )\b(nav|navbar|navigation|aside|header|footer|banner|contentinfo|complementary|side|sidebar|menu|breadcrumbs?|pagination|share|sharing|cookies?|newsletter|ads?|promo|respond|legal|copyright|notice|toast|modal|dialog)\b/;
const ELSEWHERE = /\b(related\w*|similar|recommended|recommendations|popular|trending|recent|latest|testimonials?)\b/;
const INLINE = /^(A|SPAN|B|I|EM|STRONG|SMALL|CODE|TIME|CITE|H\d)$/;

interface Series {
  count: number;
  teasers: number;
}

/** Whether it is of the site, and not of this page. A wrapper may be named for what it holds, as in `has-sidebar`. */
export function isChrome({ element, names, chars, hasTitle }: Part, page: Part): boolean {
  if (hasTitle || element.nodeName === "MAIN") return false;
  if (ELSEWHERE.test(names) && !element.querySelector("main")) return true;
  return (
    AROUND.test(names) && !REPLIES.test(names) && (element.matches("nav, aside, footer") || chars < page.chars / 2)
  );
}

export function isReply({ names }: Part): boolean {
  return REPLY.test(names);
}

export function isNamed({ element, names, author }: Part): boolean {
  const isEmail = element.nodeName === "PRE" && author !== undefined;
  return isEmail || REPLY.test(names) || POST.test(names);
}

/** The posts or comments, in order. A post comes before those that it holds. */
export function postsIn(page: Part): Part[] {
  const found: { part: Part; series: Series; isEnough: boolean }[] = [];
  // Posts that are named may each have a wrapper. The others must stand side by side.
  const named = new Map<string, Series>();
  const visit = (parent: Part, followsHeading: boolean): void => {
    const siblings = new Map<string, Series>();
    let isAnnounced = followsHeading || REPLIES.test(parent.names);
    let hasHeading = false;
    for (const part of parent.children) {
      const { element, author, hasDate } = part;
      if (/^H[2-4]$/.test(element.nodeName)) isAnnounced = hasHeading = announcesReplies(part);
      if (INLINE.test(element.nodeName) || isChrome(part, page)) continue;

      if (!part.hasTitle && (isNamed(part) || looksLikePost(part, isAnnounced))) {
        const series = seriesOf(part, isNamed(part) ? named : siblings);
        // One that is only a link or a picture still belongs to its series.
        series.count += Number(part.proseChars > 0);
        series.teasers += Number(part.hasTeaser && !isReply(part));
        const isEnough =
          author === undefined ? isReply(part) && hasDate : isReply(part) || (isAnnounced && !part.hasTeaser);
        found.push({ part, series, isEnough: isEnough && part.proseChars > 0 });
      }
      visit(part, hasHeading && !isNamed(part));
    }
  };
  visit(page, false);
  return found.flatMap(({ part, series: { count, teasers }, isEnough }) =>
    isEnough || (count > 1 && teasers <= count / 2) ? part : [],
  );
}

/** For one whose names say nothing. A row of data may have a date too. */
function looksLikePost({ element, author, hasDate, children: [first, second] }: Part, isAnnounced: boolean): boolean {
  if (element.nodeName === "P" || (element.matches("tr, td") && isData(element.closest("table")))) return false;
  const opensWithName = first?.element.matches("b, strong, cite") && /^\S{2,20}$/.test(first.element.textContent);
  return (
    author !== undefined ||
    isAnnounced ||
    (hasDate && !element.matches("tr, td")) ||
    (opensWithName === true && second?.element.matches("p, div") === true)
  );
}

/** Any other table may only lay out the page, as those of old forums do. */
export function isData(table: Element | null): boolean {
  const firstRow = table?.querySelector("tr");
  return firstRow?.children[0]?.nodeName === "TH" && firstRow.closest("table") === table;
}

/** Alike are those with the same tag, and the same first class up to any number. */
function seriesOf({ element }: Part, all: Map<string, Series>): Series {
  const classes = element.getAttribute("class") ?? "";
  const shape = `${element.nodeName} ${/^[^\s\d]*/.exec(classes.replace(/\b(odd|even)\b/, "").trim())}`;
  const series = all.get(shape) ?? { count: 0, teasers: 0 };
  all.set(shape, series);
  return series;
}

/** Those that no other holds. */
export function outermost(posts: Part[]): Part[] {
  const seen = new Set<Part>();
  return posts.filter((post) => {
    if (seen.has(post)) return false;
    for (const part of partsIn(post)) seen.add(part);
    return true;
  });
}

/** As "3 replies" does. */
function announcesReplies({ element, chars }: Part): boolean {
  return chars < 20 && REPLIES.test(element.textContent);
}
