import { deflateRawSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { UNPACKED_BYTES_MAX, WORD_BYTES_MAX } from "../../../shared/base/text/office/limits.ts";
import { textOfOffice } from "../../../shared/base/text/office/thread.ts";
import { TOO_LARGE } from "../../../shared/base/text/pdf.ts";
import { docxOf, docxWith, paragraph, pptxOf, relations, run, shape, wordPart, xlsxOf } from "../../support/office.js";

const linesOf = async (bytes) => (await textOfOffice(bytes)).split("\n").filter(Boolean);

describe("Word", () => {
  test.each([
    ["text as it is", paragraph("a &lt; b &amp; 2*3_x 中文"), "a < b & 2*3_x 中文"],
    ["a word in several runs", `<w:p>${run("No")}${run("tice ")}${run("is due")}</w:p>`, "Notice is due"],
    [
      "an insertion, and no deletion",
      `<w:p><w:del><w:r><w:delText>60</w:delText></w:r></w:del><w:ins>${run("30")}</w:ins>${run(" days")}</w:p>`,
      "30 days",
    ],
    [
      "moved text once",
      `<w:p><w:moveFrom>${run("a")}</w:moveFrom>${run("b")}<w:moveTo>${run("a")}</w:moveTo></w:p>`,
      "ba",
    ],
    [
      "a field's value",
      `<w:p>${run("On ")}<w:fldSimple w:instr="DATE">${run("1 May")}</w:fldSimple></w:p>`,
      "On 1 May",
    ],
    ["a form's content", `<w:sdt><w:sdtContent>${paragraph("Ana")}</w:sdtContent></w:sdt>`, "Ana"],
    [
      "a word under a phonetic guide",
      `<w:p><w:r><w:ruby><w:rt>${run("かんじ")}</w:rt><w:rubyBase>${run("漢字")}</w:rubyBase></w:ruby></w:r></w:p>`,
      "漢字",
    ],
    [
      "tabs and breaks",
      `<w:p>${run("a")}<w:r><w:tab/><w:t>b</w:t><w:br/><w:t>c</w:t><w:cr/></w:r>${run("d")}</w:p>`,
      "a\tb\nc\nd",
    ],
    ["what is struck out", "<w:p><w:r><w:rPr><w:strike/></w:rPr><w:t>void</w:t></w:r></w:p>", "~~void~~"],
    [
      "a power",
      `<w:p>${run("10")}<w:r><w:rPr><w:vertAlign w:val="superscript"/></w:rPr><w:t>6</w:t></w:r></w:p>`,
      "10^6",
    ],
    ["that an equation is missing", `<w:p>${run("So")}<m:oMath xmlns:m="m"/></w:p>`, "So\n[Not shown: its equations.]"],
  ])("gives %s", async (_name, body, expected) => {
    expect(await textOfOffice(docxOf(body))).toBe(expected);
  });

  test("gives headings and lists, whose numbers go on past other text", async () => {
    const item = (text, list, level) =>
      paragraph(text, `<w:numPr><w:ilvl w:val="${level}"/><w:numId w:val="${list}"/></w:numPr>`);
    const levels = (format) => [0, 1].map((level) => `<w:lvl w:ilvl="${level}"><w:numFmt w:val="${format}"/></w:lvl>`);
    const lists = ["decimal", "bullet"].map(
      (format) =>
        `<w:abstractNum w:abstractNumId="${format}">${levels(format).join("")}</w:abstractNum><w:num w:numId="${format}"><w:abstractNumId w:val="${format}"/></w:num>`,
    );
    const body = [
      paragraph("Terms", '<w:pStyle w:val="berschrift2"/>'),
      ...[item("Rent", "decimal", 0), item("Sum", "decimal", 1), item("Cash", "bullet", 1), item("Day", "decimal", 1)],
      ...[paragraph("Between"), item("Notice", "decimal", 0), item("Form", "decimal", 1)],
    ];
    const parts = {
      "word/numbering.xml": wordPart("numbering", lists.join("")),
      "word/styles.xml": wordPart(
        "styles",
        '<w:style w:type="paragraph" w:styleId="berschrift2"><w:name w:val="heading 2"/></w:style>',
      ),
    };
    expect(await linesOf(docxOf(body.join(""), parts))).toEqual([
      ...["## Terms", "1. Rent", "  1.1. Sum", "  - Cash", "  1.2. Day", "Between", "2. Notice", "  2.1. Form"],
      expect.stringContaining("were counted"),
    ]);
  });

  test("keeps a table's columns past empty and merged cells", async () => {
    const cell = (text, properties = "") => `<w:tc><w:tcPr>${properties}</w:tcPr>${paragraph(text)}</w:tc>`;
    const rows = [
      cell("Wide", '<w:gridSpan w:val="2"/>') + cell("a|b"),
      cell("Tall", '<w:vMerge w:val="restart"/>') + cell("") + cell("c"),
      `${cell("", "<w:vMerge/>")}${cell("d")}<w:tc>${paragraph("e")}${paragraph("f")}</w:tc>`,
    ];
    expect(await linesOf(docxOf(`<w:tbl>${rows.map((row) => `<w:tr>${row}</w:tr>`).join("")}</w:tbl>`))).toEqual([
      "| Wide |  | a\\|b |",
      "| Tall |  | c |",
      "|  | d | e<br>f |",
    ]);
  });

  test("gives notes, comments and headers, and says that there are pictures", async () => {
    const footnote = '<w:r><w:footnoteReference w:id="7"/></w:r>';
    const file = docxOf(`<w:p>${run("Rent")}${footnote}<w:r><w:commentReference w:id="3"/></w:r></w:p>`, {
      // A note that refers to itself must not be given for ever.
      "word/footnotes.xml": wordPart(
        "footnotes",
        `<w:footnote w:id="7"><w:p>${run("Net")}${footnote}</w:p></w:footnote>`,
      ),
      "word/comments.xml": wordPart(
        "comments",
        `<w:comment w:id="3" w:author="Bo">${paragraph("Too high")}</w:comment>`,
      ),
      "word/_rels/document.xml.rels": relations(["header", "header1.xml"]),
      "word/header1.xml": wordPart("hdr", paragraph("Draft")),
      "word/media/image1.png": { packed: Buffer.from("never unpacked"), size: 2 ** 31 },
    });
    expect(await linesOf(file)).toEqual([
      "Rent[^1][^c1]",
      "[^1]: Net[^1]",
      "[^c1]: A comment by Bo: Too high",
      "[Page header] Draft",
      "[Not shown: its pictures.]",
    ]);
  });
});

describe("Excel", () => {
  const cellIn = async (cell, options) => (await linesOf(xlsxOf({ A: `<row>${cell}</row>` }, options)))[1];

  test.each([
    [0, "0.30000000000000004", "0.3"],
    [0, "4915112345678", "4915112345678"],
    [14, "46082", "2026-03-01"],
    [31, "46082", "2026-03-01"],
    [22, "46082.604166666664", "2026-03-01 14:30"],
    ["[$-407]dd/mm/yy;@", "46082", "2026-03-01"],
    [20, "0.375", "9:00"],
    [45, "0.0010416666666666667", "01:30"],
    ["[h]:mm", "1.5", "36:00"],
    [10, "0.155", "15.50%"],
    ["00000", "123", "00123"],
    ['#,##0.00 "€"', "1200.5", "1,200.50 €"],
    ['0 "days"', "30", "30 days"],
    [7, "5", "5.00"],
    ["[[", "5", "5"],
  ])("a number in the format %s, %s, is given as %s", async (format, value, expected) => {
    expect(await cellIn(`<c s="1"><v>${value}</v></c>`, { formats: [format] })).toBe(`| 1 | ${expected} |`);
  });

  test("dates may count from 1904", async () => {
    expect(await cellIn('<c s="1"><v>44620</v></c>', { formats: [14], is1904: true })).toBe("| 1 | 2026-03-01 |");
  });

  test.each([
    ["<c><f>1+2</f><v>3</v></c>", "3"],
    ['<c t="str"><f>A2</f><v>x</v></c>', "x"],
    ["<c><f>1+2</f><v/></c>", "=1+2 (not calculated)"],
    ['<c t="e"><f>1/0</f><v>#DIV/0!</v></c>', "#DIV/0!"],
    ['<c t="b"><v>0</v></c>', "FALSE"],
    ['<c t="d"><v>2026-03-01</v></c>', "2026-03-01"],
    ['<x:c t="inlineStr"><x:is><x:t>a_x000D_\nb</x:t></x:is></x:c>', "a<br>b"],
    ['<c t="s"><v>0</v></c>', "東京 bold"],
  ])("the cell %s is given as %s", async (cell, expected) => {
    const strings = ['<r><t xml:space="preserve">東京 </t></r><r><rPr/><t>bold</t></r><rPh><t>トウキョウ</t></rPh>'];
    expect(await cellIn(cell, { strings })).toBe(`| 1 | ${expected} |`);
  });

  test("every sheet is named, and cells keep their rows and columns, however far apart", async () => {
    const cell = (address) => `<c r="${address}"><v>1</v></c>`;
    const sheets = {
      "R&amp;D": `<row r="2">${cell("B2")}<c r="C2"/>${cell("D2")}</row><row r="3"/><row r="9" hidden="1">${cell("A9")}</row>`,
      Hidden: "",
      Far: `<row r="1048576">${cell("XFD1048576")}</row>`,
    };
    const parts = {
      "xl/_rels/0.xml.rels": relations(["comments", "comments1.xml"]),
      "xl/comments1.xml": '<comments><comment ref="B2"><text><r><t>Check</t></r></text></comment></comments>',
    };
    expect(await linesOf(xlsxOf(sheets, { parts }))).toEqual([
      expect.stringContaining('[Sheet "R&D".'),
      ...["| 2 |  | 1 |  | 1 |", "| 9 (hidden) | 1 |", "[Comment on B2] Check"],
      expect.stringContaining('[Sheet "Hidden", hidden.'),
      expect.stringContaining('[Sheet "Far".'),
      "| 1048576 | XFD1048576: 1 |",
    ]);
  });
});

test("PowerPoint: slides come in the order of the show, with tables, charts and speaker notes", async () => {
  const table = `<a:tbl><a:tr>${["Q1", "", "5"].map((text) => `<a:tc>${shape(text)}</a:tc>`).join("")}</a:tr></a:tbl>`;
  const point = (value) => `<pt idx="0"><v>${value}</v></pt>`;
  const chart = `<ser><tx>${point("Sales")}</tx><cat>${point("East")}</cat><val>${point(19)}</val></ser>`;
  const nested = '<a:p><a:pPr lvl="1"/><a:r><a:t>a</a:t></a:r><a:br/><a:r><a:t>b</a:t></a:r></a:p>';
  const number = '<a:p><a:fld type="slidenum"><a:t>1</a:t></a:fld></a:p>';
  const file = pptxOf(
    { shapes: `${shape("Plan")}<p:grpSp>${nested}</p:grpSp>`, notes: shape("Smile") + number },
    { shapes: table, chart, notes: number, isHidden: true },
  );
  expect(await linesOf(file)).toEqual([
    ...["[Slide 1]", "Plan", "  a", "b", "[Speaker notes]", "Smile"],
    ...["[Slide 2, hidden]", "| Q1 |  | 5 |", "[Chart]", "| Sales | East | 19 |"],
  ]);
});

describe("unpacking", () => {
  const packed = deflateRawSync("<a>".padEnd(100_000));
  const sheet = (part) => xlsxOf({ A: "" }, { parts: { "xl/0.xml": part } });
  const repeated = `<row>${'<c t="s"><v>0</v></c>'.repeat(60)}</row>`.repeat(10);

  test.each([
    ["a sheet past the limit", sheet({ packed, size: UNPACKED_BYTES_MAX }), TOO_LARGE],
    ["a document past the limit", docxOf("", { "word/styles.xml": { packed, size: WORD_BYTES_MAX } }), TOO_LARGE],
    [
      "one long string in every cell",
      xlsxOf({ A: repeated }, { strings: [`<t>${"a".repeat(32_000)}</t>`] }),
      TOO_LARGE,
    ],
    ["a part that is larger than it says", sheet({ packed, size: 10 }), "too many bytes"],
    ["a part that is smaller than it says", sheet({ packed, size: 200_000 }), "not enough bytes"],
    ["a changed part", sheet({ packed, size: 100_000 }), "checksum"],
    ["a sheet that breaks off", sheet("<worksheet><row><c><v>1</v></c></row>"), "unclosed tag"],
    ["an entity of its own", sheet('<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'), "undefined entity"],
    ["half a file", docxWith("Hello").subarray(0, 300), "central directory"],
  ])("refuses %s", async (_name, bytes, reason) => {
    await expect(textOfOffice(bytes)).rejects.toThrow(reason);
  });
});
