import { generateKeyPairSync } from "node:crypto";
import { symlinkSync, truncateSync } from "node:fs";
import { join, relative } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import iconv from "iconv-lite";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { rememberBuiltValues } from "../../../shared/agent/build-time.ts";
import { estimateTokens } from "../../../shared/base/text/tokens.ts";
import { defineAgent, runTool } from "../../../shared/index.ts";
import { knowledge } from "../../../shared/tools/index.ts";
import { listSources } from "../../../shared/tools/knowledge/folder.ts";
import { readSource } from "../../../shared/tools/knowledge/read.ts";
import { collect, resultsIn, setUp } from "../../support/agents.ts";
import { PNG, packedPdf, pdfWith } from "../../support/files.ts";
import { folderWith } from "../../support/folders.ts";
import { docxOf, paragraph, pptxOf, shape, wordPart, xlsxOf } from "../../support/office.js";

const MB = 1_048_576;
const toolOf = (files, options) => knowledge({ folder: folderWith(files), ...options });
const search = async (tool, query) => (await collect(runTool(tool, { query }))).at(-1).origin;
const placesFor = async (tool, query) => (await search(tool, query)).match(/(?<=^\[).*(?=\]$)/gm) ?? [];
const warnings = () => vi.spyOn(console, "warn").mockImplementation(() => {}).mock.calls;

/** Each as "HEADING > HEADING: TEXT". */
async function passagesOf(name, content) {
  const { passages, problem } = await readSource(listSources(folderWith({ [name]: content }), () => {})[0]);
  return problem ?? passages.map(({ headings, text }) => `${headings.join(" > ")}: ${text}`);
}

afterEach(() => vi.restoreAllMocks());

describe("a search", () => {
  const HELP = {
    "orders/returns.md": "# Returns\n## Damaged tea\nSend us a photo.\n## Unopened tea\nSend it back within 30 days.",
    "shipping.txt": "Parcels are shipped on Mondays.",
    "退货.md": "# 退货政策\n## 运费\n退货的运费由我们承担。\n## 期限\n收到商品后七天内可以申请。",
    "发票.md": "# 发票\n发票会发送到您的邮箱。",
  };

  test("gives the model passages that name their page and heading, and does not taint the session", async () => {
    const call = { call: "search_knowledge", input: { query: "damaged" } };
    const tool = toolOf(HELP);
    const { bot, model } = setUp([call, "Done."], { tools: [tool] });
    await bot.send("My tea is damaged.");
    expect(resultsIn(model.requests[1])).toEqual(["[orders/returns.md › Returns › Damaged tea]\nSend us a photo."]);
    expect(tool.untrusted).toBeUndefined();
  });

  test.each([
    ["When do you ship a parcel?", "shipping.txt"],
    ["RETURNING unopened", "orders/returns.md › Returns › Unopened tea"],
    ["请问退货的运费谁出？", "退货.md › 退货政策 › 运费"],
    ["怎么拿到发票", "发票.md › 发票"],
  ])("finds %s", async (query, place) => {
    expect((await placesFor(toolOf(HELP), query))[0]).toBe(place);
  });

  test("says so when nothing matches, whatever the query", async () => {
    const tool = toolOf(HELP);
    for (const query of ["zebra", "the", "???", "constructor __proto__", "x".repeat(1_000_000)])
      expect(await search(tool, query)).toMatch(/^Nothing matches/);
    await expect(search(tool, " ")).rejects.toThrow("The query is empty");
  });

  test("is small, and shares its five places among documents, unless there is only one", async () => {
    const long = `# Kettles\n${"A kettle boils water, and a kettle whistles. ".repeat(2000)}`;
    const alone = await search(toolOf({ "a.md": long }), "kettle");
    expect([alone.match(/^\[a\.md › Kettles\]$/gm).length, estimateTokens(alone) < 1800]).toEqual([5, true]);
    const places = await placesFor(toolOf({ "a.md": long, "b.md": "# Kettles\nDescale a kettle." }), "kettle");
    expect(places).toContain("b.md › Kettles");
  });

  test("prefers words that stand together", async () => {
    const tool = toolOf({ "a.md": "Card cups pots lids spoons gift.", "b.md": "Cups pots lids spoons gift card." });
    expect(await placesFor(tool, "gift card")).toEqual(["b.md", "a.md"]);
  });

  test("finds each word of an index that has many shards", async () => {
    const page = (at) => Array.from({ length: 150 }, (_, word) => `w${at}x${word}`).join(" ");
    const tool = toolOf({ "a.md": Array.from({ length: 150 }, (_, at) => `# H${at}\n${page(at)}`).join("\n") });
    for (const at of [0, 31, 32, 77, 149]) expect(await placesFor(tool, `w${at}x${at}`)).toEqual([`a.md › H${at}`]);
  });

  test("two folders need two names, and each is searched alone", async () => {
    expect(() => defineAgent({ name: "a", tools: [toolOf(HELP), toolOf(HELP)] })).toThrow(/search_knowledge.*Rename/);
    const staff = toolOf({ "pay.md": "Parcels pay well." }, { name: "search_staff", description: "For staff." });
    const calls = ["search_knowledge", "search_staff"].map((call) => ({ call, input: { query: "parcels" } }));
    const { bot, model } = setUp([calls, "Done."], { tools: [toolOf(HELP), staff] });
    await bot.send("Go.");
    expect(resultsIn(model.requests[1]).map((text) => text.split("\n")[0])).toEqual(["[shipping.txt]", "[pay.md]"]);
  });
});

describe("splitting", () => {
  test.each([
    [
      "headings",
      "Intro\n# A\n## B ##\nb\n#### C {#c}\nc\n## [D](d.md) `x`\nd\n# C#\ne",
      [": Intro", "A > B: b", "A > B > C: c", "A > D x: d", "C#: e"],
    ],
    ["underlined headings", "A\n===\na\n\nB\n---\nb\n\n---\n\n- c\n---", ["A: a", "A > B: b\n\n- c\n---"]],
    [
      "fences",
      "# A\n````sh\n# no\n```\n\n# no\n````\n~~~\n# no\n~~~\n# B\n#tag",
      ["A: ````sh\n# no\n```\n\n# no\n````\n~~~\n# no\n~~~", "B: #tag"],
    ],
    ["a heading alone", "# A\n## Closed on Sundays\n## B\nb", ["A > Closed on Sundays: Closed on Sundays", "A > B: b"]],
    [
      "front matter",
      "---\ntitle: Tea: a guide\ntags:\n  - hot\n  - wet\nowner: bo\n---\n## A\na",
      ["Tea: a guide: hot, wet", "Tea: a guide > A: a"],
    ],
    ["front matter in TOML", '+++\ntitle = "Tea"\n+++\n# Tea\na', ["Tea: a"]],
    ["a rule that is no front matter", "---\nWarm the pot.\n\n---\nPour.", [": Warm the pot.\n\nPour."]],
    ["a draft", "---\ndraft: true\n---\nSoon.", []],
    [
      "comments",
      "a <!-- x --> b\n<!--\n# x\n```\n-->\n`<!--` c -->\n\n<!-- open",
      [": a  b\n\n`<!--` c -->\n\n<!-- open"],
    ],
    [
      "pictures",
      "![A pot](data:image/png;base64,AAAA) [Shop](https://tea.example)",
      [": A pot [Shop](https://tea.example)"],
    ],
    ["a mark and CRLF", "\ufeff---\r\ntitle: T\r\n---\r\n# A\r\na\r\nb\r\n", ["T > A: a\nb"]],
    ["UTF-16", Buffer.from("\ufeff# 茶\n绿茶", "utf16le"), ["茶: 绿茶"]],
    [
      "GB18030",
      iconv.encode("# 退货政策\n收到商品后七天内可以申请退货。", "gb18030"),
      ["退货政策: 收到商品后七天内可以申请退货。"],
    ],
  ])("Markdown with %s", async (_name, content, expected) => {
    expect(await passagesOf("a.md", content)).toEqual(expected);
  });

  test("MDX loses its statements, and keeps the headings in its components", async () => {
    const source = 'import Tabs from "tabs";\n\n# A\n{/* x */}\nimport duty is due.\n<Tabs>\n    ## B\n    b\n</Tabs>';
    expect(await passagesOf("a.mdx", source)).toEqual(["A: import duty is due.\n<Tabs>", "A > B:     b\n</Tabs>"]);
  });

  test.each([
    ["sentences", "One more sentence. ".repeat(3000)],
    ["Chinese", "这是一个句子。".repeat(3000)],
    ["one word", "😀x".repeat(9000)],
    ["marks", `${"[![`<!".repeat(20_000)}\n${" ".repeat(100_000)}x\n${"-".repeat(100_000)}x`],
  ])("a huge section of %s is cut, and nothing is lost", async (_name, text) => {
    const pieces = (await passagesOf("a.md", `# A\n${text}`)).map((passage) => passage.slice("A: ".length));
    expect(pieces.filter((piece) => estimateTokens(piece) > 345 || !piece.isWellFormed())).toEqual([]);
    expect(pieces.join("").replace(/\s/g, "")).toBe(text.replace(/\s/g, ""));
  });

  test.each([
    ["a.md", "| Tea | Price |\n| --- | --- |", "| Sencha | 4 |"],
    ["a.csv", "Tea,Price", "Sencha,4"],
  ])("each piece of a long table in %s has its header", async (name, header, row) => {
    const pieces = await passagesOf(name, `${header}\n${`${row}\n`.repeat(500)}`);
    expect(pieces.length).toBeGreaterThan(3);
    expect(pieces.filter((piece) => !piece.startsWith(`: ${header}\n${row}`))).toEqual([]);
    expect(pieces.join().match(/Sencha/g)).toHaveLength(500);
  });

  test.each([
    [
      "chrome",
      `<!doctype html><title>Help</title><header><a href="/">Shop</a><h1>Tea</h1></header><nav>Menu</nav>
       <div class="sidebar">More</div><script>x()</script><!-- x --><h2>Pots<a href="#pots">¶</a></h2>
       <p>See <a href="b.html">lids</a> &amp; <a href="https://tea.example/">us</a>.<pre># code</pre><footer>©</footer>`,
      ["Help > Tea > Pots: See lids & [us](https://tea.example/).\n\n```\n# code\n```"],
    ],
    [
      "a main part",
      '<div>Cookies</div><div class="sidebar"><main><h1>A</h1>a<aside>Note</aside></main></div>',
      ["A: a\n\nNote"],
    ],
    [
      "folded answers",
      "<h2><button>Why?</button></h2><div hidden>Because.</div><button>Copy</button>",
      ["Why?: Because."],
    ],
    ["only links", `<h1>Index</h1>${'<a href="a.html">A page</a> '.repeat(30)}`, []],
    ["the site's name in its title", "<title>Pots | Tea Shop</title><h1>Pots</h1>a", ["Pots: a"]],
    ["capitals", "<HTML><BODY><H1>A</H1><P>a</P></BODY></HTML>", ["A: a"]],
    ["a charset", iconv.encode('<meta charset="gbk"><h1>茶</h1>绿', "gbk"), ["茶: 绿"]],
  ])("HTML with %s", async (_name, content, expected) => {
    expect(await passagesOf("a.html", content)).toEqual(expected);
  });

  test("a PDF is split at lines in larger type, and names its pages", async () => {
    const pages = ["Warranty|It lasts for two years.", "Rust is not covered by it.", "Repairs|Send the kettle to us."];
    const pdf = packedPdf(pages, (content) => content.replace(/12 Tf(.*)\|/, "18 Tf$1) Tj /F 12 Tf 0 -30 Td ("));
    const tool = toolOf({ "guide.PDF": pdf });
    expect(await search(tool, "rust")).toBe("[guide.PDF, page 2 › Warranty]\nRust is not covered by it.");
    expect(await search(tool, "kettle")).toBe("[guide.PDF, page 3 › Repairs]\nSend the kettle to us.");
  });

  test("Office files are split by heading, slide and sheet, without what is hidden", async () => {
    const styles = wordPart(
      "styles",
      '<w:style w:type="paragraph" w:styleId="H"><w:name w:val="heading 1"/></w:style>',
    );
    const body = paragraph("Leave", '<w:pStyle w:val="H"/>') + paragraph("Ask first.");
    expect(await passagesOf("a.docx", docxOf(body, { "word/styles.xml": styles }))).toEqual(["Leave: Ask first."]);
    const slides = [{ shapes: shape("Old"), isHidden: true }, { shapes: shape("Goals") + shape("Sell more.") }];
    expect(await passagesOf("a.pptx", pptxOf(...slides))).toEqual(["Slide 2: Goals: Goals\n\nSell more."]);
    const row = (value) => `<row><c><v>${value}</v></c></row>`;
    expect(await passagesOf("a.xlsx", xlsxOf({ Hidden: row(7), Prices: row(42) }))).toEqual(["Prices: | 1 | 42 |"]);
  });
});

describe("the folder", () => {
  test("what cannot be read is named with its cause, and the rest is searched", async () => {
    const warned = warnings();
    const locked = Buffer.concat([Buffer.from("d0cf11e0", "hex"), Buffer.from("EncryptedPackage", "utf16le")]);
    const lockedPdf = pdfWith("Tea")
      .toString("latin1")
      .replace(
        "/Root 1 0 R",
        `/Root 1 0 R /ID [<00> <00>] /Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <${"1".repeat(64)}> /U <${"2".repeat(64)}> >>`,
      );
    const tool = toolOf({
      "a.doc": "Tea",
      "b.docx": locked,
      "c.pdf": lockedPdf,
      "d.pdf": "%PDF-1.4 tea",
      "e.xlsx": "Tea",
      "f.pdf": pdfWith(""),
      "g.md": PNG,
      "good.md": "Tea",
    });
    expect(await placesFor(tool, "tea")).toEqual(["good.md"]);
    const causes = [/a\.doc.*format/, /b\.docx.*password/, /c\.pdf.*password/, /d\.pdf.*damaged/, /e\.xlsx.*damaged/];
    expect(warned.flat()).toEqual(
      [...causes, /f\.pdf.*scan/, /g\.md.*not text/].map((cause) => expect.stringMatching(cause)),
    );
  });

  test("hidden and secret files, other files and links that leave it are not indexed", async () => {
    const warned = warnings();
    const { privateKey } = generateKeyPairSync("ed25519");
    const root = folderWith({
      "outside/a.md": "tea",
      "help/docs/secrets.md": "tea",
      "help/credentials.txt": "tea",
      "help/NOTES": "tea",
      "help/key.md": `tea\n${privateKey.export({ type: "pkcs8", format: "pem" })}`,
      ...Object.fromEntries(
        [
          ".env",
          ".git/a.md",
          "node_modules/a.md",
          "~$a.docx",
          "a.png",
          "a.json",
          "data/wakeloop-data.json",
          "data/a.txt",
        ].map((name) => [`help/${name}`, "tea"]),
      ),
    });
    const links = {
      out: "../outside",
      "out.md": "../outside/a.md",
      "env.md": ".env",
      "gone.md": "none",
      loop: ".",
      same: "docs",
      "notes.md": "NOTES",
    };
    for (const [name, target] of Object.entries(links)) symlinkSync(target, join(root, "help", name));
    symlinkSync("help", join(root, "linked"));
    expect(await placesFor(knowledge({ folder: join(root, "linked") }), "tea")).toEqual([
      "notes.md",
      "docs/secrets.md",
    ]);
    const named = warned.flat().map((text) => /([\w.]+) is left out/.exec(text)[1]);
    expect(named).toEqual(["credentials.txt", "env.md", "gone.md", "out", "out.md", "key.md"]);
  });

  test("is a path from the calling file, or a URL", async () => {
    const folder = folderWith({ "a.md": "Tea" });
    for (const given of [relative(fileURLToPath(new URL(".", import.meta.url)), folder), pathToFileURL(folder)])
      expect(await placesFor(knowledge({ folder: given }), "tea")).toEqual(["a.md"]);
  });

  test("is refused if it is missing or empty, unless the command runs no tool", () => {
    expect(() => knowledge({ folder: "missing" })).toThrow(/tools.missing is not a folder/);
    expect(() => toolOf({ "a.png": PNG })).toThrow("holds no document");
    expect(() => knowledge({ path: "help" })).toThrow(/"path"/);
    rememberBuiltValues(false);
    onTestFinished(() => rememberBuiltValues());
    expect(knowledge({ folder: "missing" }).name).toBe("search_knowledge");
  });

  test.each([
    [["a.md", "b.txt"], 41, "over 80 MB of text"],
    [["a.pdf"], 101, "a.pdf is over 100 MB"],
    [Array.from({ length: 11 }, (_, at) => `${at}.pdf`), 100, "over 1,000 MB of documents"],
  ])("too much is refused before any of it is read (%#)", (names, mb, problem) => {
    const folder = folderWith(Object.fromEntries(names.map((name) => [name, ""])));
    for (const name of names) truncateSync(join(folder, name), mb * MB);
    expect(() => knowledge({ folder })).toThrow(problem);
  });
});
