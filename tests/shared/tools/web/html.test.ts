import { existsSync, readFileSync, realpathSync } from "node:fs";
import { delimiter, join } from "node:path";
import { DefuddleClass } from "defuddle/node";
import { parseHTML } from "linkedom";
import { marked } from "marked";
import { expect, onTestFinished, test, vi } from "vitest";
import { readHtml } from "../../../../shared/tools/web/html.ts";
import { plainText } from "../../../../shared/tools/web/plain-text.ts";
import { CHECKOUT } from "../../../support/folders.ts";
import { sending, textFrom } from "./site.ts";

const PAGE = new URL("http://site.test/docs/page");
const PROSE = `<p>${"These words are the point of the page, and there are enough of them. ".repeat(20)}</p>`;
const framed = (content, head = "") =>
  `<!doctype html><html><head><title>Guide</title>${head}</head><body><nav><a href="/">Site menu</a></nav>` +
  `<main>${content}</main><footer>Cookie settings</footer><script>track()</script></body></html>`;

test.each([
  ['<p><a href="../a (1).html">A</a>', "[A](http://site.test/a%20%281%29.html)"],
  ['<P><A HREF="old">Old</A>', "[Old](http://site.test/docs/old)"],
  ['<p>See <a href="#end">the end</a> too', "[the end](http://site.test/docs/page#end)"],
  ['<p><a href="a">A</a>', "[A](http://cdn.test/v2/a)", '<base href="//cdn.test/v2/">'],
  ['<p>Do <a href="javascript:go()">this</a> now', "Do this now"],
  ['<p><img src="/a.png" alt="A chart">', "![A chart](http://site.test/a.png)"],
  ["<p>max_size[0] &lt; 2", "max_size[0] < 2"],
  ['<pre><code class="language-md">```\n  a &amp; b\n```</code></pre>', "````md\n```\n  a & b\n```\n````"],
  ['<h2 id="comments">Comments</h2><p>They begin with a semicolon.', "## Comments"],
  [`<section><h3>Blob</h3><p>See <a href="/b">the class Blob</a>.</p></section>${PROSE}`, "### Blob"],
  ["<pre><code>f(<span>a = <span>1</span>, b = <span>2</span></span>)</code></pre>", "\nf(a = 1, b = 2)\n"],
  ['<pre><code>[\n<span class="line"><span>7</span><span>,</span></span>\n]</code></pre>', "\n[\n7,\n]\n"],
  ['<pre><code><span class="line">a</span><span class="line">b</span></code></pre>', "```\na\nb\n```"],
  ['<pre><code><span><span class="ln">1</span><span>go()</span></span></code></pre>', "```\ngo()\n```"],
  ["<pre>one<br>two</pre>", "```\none\ntwo\n```"],
  [
    "<table><tr><th>A<th>B<th>C<tr><td rowspan=2>x<td colspan=2><code>a|b</code><tr><td>1<td>2</table>",
    "| A | B | C |\n| --- | --- | --- |\n| x | `a\\|b` |  |\n| x | 1 | 2 |",
  ],
  ["<table><tr><td>Run<td><pre>a\nb</pre></table>", "```\na\nb\n```"],
])("%j is kept", (content, expected, head = "") => {
  const { text } = readHtml(framed(PROSE + content, head), PAGE);
  expect(text).toContain(expected);
  expect(text).not.toMatch(/Site menu|Cookie settings|track/);
});

test.each([
  "The point",
  "<!doctype html><title>T</title><p>The point",
  "<html><head><title>T</title></head><p>The point</p></html>",
  "<html><body></body></html><p>The point</p>",
  "<html><body><nav>The point</nav></body></html>",
  "<html><body><noscript><p>The point</p></noscript></body></html>",
])("the ill-made page %j gives its text", (html) => expect(readHtml(html, PAGE).text).toContain("The point"));

function hang() {
  for (;;);
}

test.each([
  ["throws", () => JSON.parse("")],
  ["never ends", hang],
  ["drops nearly everything", () => ({ content: "<p>Subscribe!</p>" })],
])("if the extractor %s, the page is still Markdown", (_name, parse) => {
  const spy = vi.spyOn(DefuddleClass.prototype, "parse").mockImplementation(parse);
  onTestFinished(() => spy.mockRestore());
  const limits = { main: { tags: 100, ms: 1000 }, whole: { tags: 100, ms: 60_000 } };
  const { text } = readHtml(framed(`<h2>Tea</h2>${PROSE}`), PAGE, limits);
  expect(text).toMatch(/^## Tea\n\nThese words.*them\.$/);
  expect(spy).toHaveBeenCalled();
});

test.each([
  ["500 levels", "<div>".repeat(500)],
  ["20,000 levels", "<div>".repeat(20_000)],
  ["a million tags", "<b>".repeat(1_000_000)],
  ["a million unclosed tags", "<a ".repeat(1_000_000).concat(">")],
])("a page with %s gives its text", async (_name, filler) => {
  const text = await textFrom(sending(framed(`<h2>Tea</h2>${filler}Milk &amp; caf&eacute; &#x5b57;`)));
  expect(text).toMatch(/## Tea\n+Milk & café 字/);
  expect(text).not.toContain("track");
});

test("an empty page of a site that the extractor knows makes no request of its own", () => {
  const spy = vi.spyOn(globalThis, "fetch").mockRejectedValue(new Error("No."));
  onTestFinished(() => spy.mockRestore());
  expect(readHtml("<html><body></body></html>", new URL("https://x.com/a/status/1")).note).toContain("no text");
  expect(spy).not.toHaveBeenCalled();
});

test.each([
  ["a long base for its links", `<base href="/${"a".repeat(100_000)}/">${"<a href=x>word</a> ".repeat(4000)}`],
  ["a long cell over many rows", `<table><tr><td rowspan=50>${"word".repeat(50_000)}${"<tr><td>b".repeat(50)}</table>`],
  ["code deep in quotes", `${"<blockquote>".repeat(100)}<pre>${"word\n".repeat(20_000)}</pre>`],
  ["one very wide row", `<table><tr>${"<td colspan=50>word".repeat(400)}${"<tr><td>b".repeat(400)}</table>`],
])("a small page with %s does not grow to fill the memory", (_name, html) => {
  const { text } = readHtml(html, new URL("http://site.test/"));
  expect([text.includes("word"), text.length < html.length]).toEqual([true, true]);
});

test("the bare text has a bounded number of different entities read", () => {
  const html = Array.from({ length: 20_001 }, (_, index) => `&#${0x4e00 + index};`).join("");
  expect(plainText(`${html}&#19968;`).slice(-10)).toBe("\u9c1f&#39968;一");
});

/** What must survive, read back by a Markdown parser. */
function skeletonOf(html, within = "") {
  const { document } = parseHTML(html);
  const texts = (selector) =>
    [...document.querySelectorAll(`${within} ${selector}`)].map(({ textContent }) => textContent.replace(/\s+/g, ""));
  return { headings: texts(":is(h2, h3, h4)"), code: texts("pre"), rows: texts("tr > :first-child") };
}

test.each(["Errors", "Client", "Dispatcher"])(
  "undici's page on %s keeps its headings, code and tables",
  async (name) => {
    const html = marked(readFileSync(join(CHECKOUT, `node_modules/undici/docs/docs/api/${name}.md`), "utf8"));
    const text = await textFrom(sending(framed(html)));
    const { headings, ...rest } = skeletonOf(framed(html));
    expect(skeletonOf(framed(marked(text)))).toMatchObject({ headings: expect.arrayContaining(headings), ...rest });
    expect(text).not.toMatch(/Site menu|Cookie settings/);
  },
);

/** npm ships its manual as HTML, though a system's packager may move it. */
const NPM_DOCS = process.env.PATH.split(delimiter)
  .map((folder) => join(folder, "npm"))
  .filter((file) => existsSync(file))
  .flatMap((file) => ["../../docs/output", "../node_modules/npm/docs/output"].map((to) => join(realpathSync(file), to)))
  .find((folder) => existsSync(folder));

test.skipIf(!NPM_DOCS).each(["commands/npm-install", "commands/npm-audit", "configuring-npm/package-json"])(
  "npm's page %s keeps its headings and code, and loses its banner, contents and footer",
  async (name) => {
    const html = readFileSync(join(NPM_DOCS, `${name}.html`), "utf8");
    const text = await textFrom(sending(html));
    const expected = skeletonOf(html, "#_content");
    expect(expected.code.length).toBeGreaterThan(5);
    expect(skeletonOf(framed(marked(text)))).toEqual(expected);
    for (const chrome of ["npm command-line interface", "Table of contents", "Edit this page on GitHub"]) {
      expect([chrome, html.includes(chrome), text.includes(chrome)]).toEqual([chrome, true, false]);
    }
  },
);
