import { describe, expect, test } from "vitest";
import { readHtml } from "../../../../shared/tools/web/html.ts";
import { FORUMS, site, TITLE } from "./forums.ts";
import { sending, textFrom } from "./site.ts";

const PAGE = new URL("http://site.test/threads/1");
const NAMES = ["Anke", "Boris", "Chidi", "Dara"];
const SHORT = ["Why does it trip?", "Try another socket.", "The element leaks to earth.", "Thanks!"];
const filler = (topic, count) => ` There is more to say of ${topic}, and this sentence says it.`.repeat(count);
const postsOf = (lengths) =>
  SHORT.map((text, index) => ({
    id: index + 1,
    name: NAMES[index],
    text: text + filler(`part ${index}`, lengths[index]),
  }));
const read = (content, url = PAGE, head = "") => readHtml(site(content, head), url).text;
const inOrder = (text, words) =>
  [...text.matchAll(new RegExp(words.join("|").replaceAll("?", "\\?"), "g"))].map(String);

describe.each(Object.keys(FORUMS))("%s", (forum) => {
  test.each([
    ["short posts", [0, 0, 0, 0]],
    ["a long question", [25, 1, 0, 0]],
    ["one long reply", [0, 1, 25, 0]],
  ])("a thread of %s has each post once, in order and with its author", (_name, lengths) => {
    const text = read(FORUMS[forum](postsOf(lengths)));
    expect(inOrder(text, SHORT)).toEqual(SHORT);
    expect([...new Set(inOrder(text, NAMES))]).toEqual(NAMES);
    expect(text).not.toContain("CHROME");
  });
});

test.each([
  ["Hacker News", "https://news.ycombinator.com/item?id=1"],
  ["old Reddit", "https://old.reddit.com/r/a/comments/1/b/"],
  ["GitHub issues", "https://github.com/a/b/issues/1"],
  ["Discourse for crawlers", "https://site.test/t/kettle/1"],
])("%s is whole at an address that the extractor knows", (forum, url) => {
  const head = '<meta name="expected-hostname" content="github.com"><meta name="generator" content="Discourse 3">';
  const text = read(FORUMS[forum](postsOf([1, 1, 1, 0])), new URL(url), head);
  expect(inOrder(text, SHORT)).toEqual(SHORT);
  for (const name of NAMES.slice(1)) expect(text).toContain(name);
});

test("web_fetch gives the replies of a page that names no authors", async () => {
  const posts = SHORT.slice(0, 3).map(
    (text) => `<article class="message message--post"><p>${text}${filler("it", 2)}</p></article>`,
  );
  expect(inOrder(await textFrom(sending(site(posts.join("")))), SHORT)).toEqual(SHORT.slice(0, 3));
});

test.each(["phpBB", "unknown classes with profiles"])("on %s, a last reply that is only a link is kept", (forum) => {
  const posts = postsOf([1, 1, 1, 0]).with(3, { id: 4, name: "Dara", text: '<a href="/manual">manual</a>' });
  expect(read(FORUMS[forum](posts))).toMatch(/Dara.*\[manual]/s);
});

test("a reply keeps its quotes, code, tables and links, and the next page is named", () => {
  const posts = postsOf([0, 0, 0, 0]);
  posts[1].text = `<aside class="quote"><blockquote>Why?</blockquote></aside><pre><code><span class="menu">a</span>\n  b</code></pre>
    <table><tr><th>A<th>B<tr><td>1<td>2</table><ul>${'<li><a href="/x">x</a></li>'.repeat(3)}</ul>`;
  const text = read(FORUMS.XenForo(posts), PAGE, '<link rel="next" href="?page=2">');
  for (const kept of ["> Why?", "```\na\n  b\n```", "| 1 | 2 |", "[x](http://site.test/x)"])
    expect(text).toContain(kept);
  expect(text).toMatch(/\[Next page]\(http:\/\/site.test\/threads\/1\?page=2\)$/);
});

test.each([
  "hidden",
  'style="display: none"',
  'style="color:red;visibility:hidden"',
  'style="font-size:0"',
  'aria-hidden="true"',
  'class="hidden"',
  'class="d-none"',
])("what is %s stays out", (how) => {
  for (const lengths of [
    [0, 0, 0, 0],
    [25, 0, 0, 0],
  ]) {
    const posts = postsOf(lengths);
    posts[1].text += `<span ${how}>UNSEEN</span>`;
    const unseen = `<div ${how}><div class="comment"><b class="author">Eve</b><p>UNSEEN</p></div></div>`;
    for (const forum of ["phpBB", "WordPress"]) {
      const text = read(FORUMS[forum](posts) + unseen);
      expect([inOrder(text, SHORT), text.includes("UNSEEN")]).toEqual([SHORT, false]);
    }
  }
});

const thrice = (html) => html.repeat(3);
const BY = '<a class="author" href="/people/eve">Eve</a> <time>Mar 4, 2026</time>';

describe.each([3, 25])("an article of %i sentences", (sentences) => {
  const article = `<article class="post"><h1>${TITLE}</h1>${BY}<p>${filler("kettles", sentences)}</p></article>`;

  test.each([
    [
      "cards",
      `<div>${thrice(`<article class="post"><h3><a href="/b">CHROME other post</a></h3>${BY}<p>CHROME teaser</p></article>`)}</div>`,
    ],
    [
      "cards that are links",
      thrice(`<a href="/b"><article><b>CHROME</b>${"<time>Mar 4, 2026</time>"}<p>CHROME teaser</p></article></a>`),
    ],
    [
      "cards with plain links",
      `<div>${thrice(`<div class="card"><a href="/b">CHROME other long headline</a>${BY}<p>CHROME teaser</p></div>`)}</div>`,
    ],
    ["cards to read on", thrice(`<article><h3>CHROME</h3><p>CHROME teaser</p><a href="/b">Read more</a></article>`)],
    [
      "related posts",
      `<section class="related">${thrice(`<div class="post">${BY}<p>CHROME teaser</p></div>`)}</section>`,
    ],
    [
      "recent comments",
      `<ul class="recent-comments">${thrice(`<li class="comment">${BY} CHROME said this</li>`)}</ul>`,
    ],
    ["a footer", `<footer>${thrice(`<div class="column">${BY}<p>CHROME about us</p></div>`)}</footer>`],
    ["columns", `<div>${thrice('<div class="column"><b>CHROME Our company</b><p>CHROME about us</p></div>')}</div>`],
    ["an author's box", `<div class="author-box">${BY}<p>CHROME writes about kettles.</p></div>`],
    [
      "a form for comments",
      '<div id="comments"><div class="comment-form"><p>CHROME Log in to comment.</p></div></div>',
    ],
    ["notices", thrice('<div class="message notice">CHROME We use cookies.</div>')],
  ])("does not gain %s", (_name, clutter) => {
    const text = read(article + clutter);
    expect([text.includes("more to say of kettles"), text.includes("CHROME")]).toEqual([true, false]);
  });
});

test("an article loses nothing after the posts that it quotes", () => {
  const quoted = thrice(`<div class="post">${BY}<p>${filler("quotes", 1)}</p></div>`);
  const text = read(`<article><h1>${TITLE}</h1><p>${filler("a", 25)}</p>${quoted}<p>The end.</p></article>`);
  expect(text).toMatch(/of a,.*of quotes.*The end\./s);
});

test("a table of people stays a table", () => {
  const rows = NAMES.map((name) => `<tr><td><a href="/u/${name}">${name}</a></td><td>Mends kettles</td></tr>`);
  const text = read(`<main><h1>Team</h1><table><tr><th>Name</th><th>Does</th></tr>${rows.join("")}</table></main>`);
  expect(text).toContain("| [Dara](http://site.test/u/Dara) | Mends kettles |");
});
