import fc from "fast-check";
import iconv from "iconv-lite";
import { describe, expect, test } from "vitest";
import { formatCsv, parseCsv } from "../../../../shared/tools/sandbox/csv.ts";
import { withoutFormulas } from "../../../../shared/tools/sandbox/formulas.ts";
import { pitfallsOf } from "../../../../shared/tools/sandbox/pitfalls.ts";
import { tableOf } from "../../../../shared/tools/sandbox/table.ts";
import { docxWith, xlsxOf } from "../../../support/office.js";
import { errorsOf, fileOf, resultOf, run } from "./support.ts";

function read(text, options) {
  const { cells, delimiter } = parseCsv(text);
  const { columns, rows } = tableOf(cells, { delimiter, ...options });
  return [columns, ...rows].map((row) => JSON.stringify(row).slice(1, -1)).join(" / ");
}

describe("reading CSV", () => {
  test.each([
    ["\ufeffa,b\r\n1,x\r\n\r\n,\r\n", '"a","b" / 1,"x"'],
    ['a,b\r\n1,"x"\n2,y\r\n', '"a","b" / 1,"x" / 2,"y"'],
    ['a,b\r1,"x\ny"\r', '"a","b" / 1,"x\\ny"'],
    ['a\tb\n"x\r\n""y"""\t5" pipe, long', '"a","b" / "x\\r\\n\\"y\\"","5\\" pipe, long"'],
    ["sep=|\r\na,x|b\r\n1|2", '"a,x","b" / 1,2'],
    ["a;b\n1,5;1.234\n-2.000,25;7", '"a","b" / 1.5,1234 / -2000.25,7'],
    [
      "a;b;tel\n1\u00a0262,5;1 234,50;612 345 678\n2\u202f000;7;1",
      '"a","b","tel" / 1262.5,1234.5,"612 345 678" / 2000,7,"1"',
    ],
    ["a;b\n1.5;1.234", '"a","b" / 1.5,1.234'],
    ["a;b\nx;1,234", '"a","b" / "x",1.234'],
    ['a,b\n"1,234",12.50\n, 1e-05 ', '"a","b" / 1234,12.5 / null,0.00001'],
    [
      "zip,id,tel\n02134,12345678901234567,+4155\n90210,1,1",
      '"zip","id","tel" / "02134","12345678901234567","+4155" / "90210","1","1"',
    ],
    ["code,n\n12E3,1\n1,N/A", '"code","n" / "12E3","1" / "1","N/A"'],
    [
      "a,a,a_2,, b \n1,2,3,4,5,6\n1",
      '"a","a_3","a_2","column_4","b","column_6" / 1,2,3,4,5,6 / 1,null,null,null,null,null',
    ],
    ["a,b\nx,p;q;r\ny,p;q;r", '"a","b" / "x","p;q;r" / "y","p;q;r"'],
    ["note\nx;y\nz", '"note" / "x;y" / "z"'],
    ["", ""],
  ])("%j", (text, table) => {
    expect(read(text)).toBe(table);
  });

  test("title lines are skipped, and raw cells stay text", () => {
    expect(read("Sales, 2026\n\na;b\n1;2,0\n3;4", { skip: 2, raw: true })).toBe('"a","b" / "1","2,0" / "3","4"');
  });

  test("a quote that would swallow rows is an error", () => {
    expect(() => read('a,b\n1,"x\n2,y\n')).toThrow("Row 2 has a quote");
  });

  test.each([
    ["a,0.1\nb,\nc,1.2\nd,2\nTotal,3.30", ['The last row may be a total: its "sum" is the sum of the others.']],
    ["a,1\nb,2\nc,3", []],
    ["a,1\nb,2\nc,3\nd,4", []],
    ["a,0\nb,0\nc,0\nd,0", []],
  ])("a row of totals is pointed out, and no other: %j", (text, lines) => {
    expect(pitfallsOf(tableOf(parseCsv(`name,sum\n${text}`).cells, {}))).toEqual(lines);
  });

  test("a file is read in the encoding that it was saved in", async () => {
    const [west, east] = ["Stadt\tGröße\nMünchen\t1\n", "城市\t销售额\n北京市朝阳区\t1\n"];
    const saved = [
      [west, "utf16"],
      [west, "utf16-le"],
      [west, "win1252"],
      [east, "gbk"],
    ];
    const files = saved.map(([text, encoding]) => fileOf(encoding, iconv.encode(text, encoding)));
    const code = "return Promise.all(files.list().map(async ({ name }) => (await files.rows(name))[0]))";
    const munich = { Stadt: "München", Größe: 1 };
    expect(await resultOf(code, { files })).toEqual([munich, munich, munich, { 城市: "北京市朝阳区", 销售额: 1 }]);
  });

  test("the log names a cell that keeps a column of numbers as strings, however far down it is", async () => {
    const files = [fileOf("a.csv", `name;sum;n\n${"x;1,5;2\n".repeat(300)}7;N/A;\n`)];
    const { logs } = await run('await files.rows("a.csv"); await files.rows("a.csv", { raw: true })', { files });
    expect(logs).toBe('The column "sum" is strings, since rows[300] has "N/A".\n');
  });

  test("any header can be a key", async () => {
    const { text } = await run('return csv.parse("__proto__,constructor\\nx,y")');
    expect(text).toBe('[{"__proto__":"x","constructor":"y"}]');
  });
});

describe("reading Excel", () => {
  const text = (value, at = "") => `<c ${at} t="inlineStr"><is><t>${value}</t></is></c>`;
  const number = (value, style) => `<c s="${style}"><v>${value}</v></c>`;
  const book = xlsxOf(
    {
      Hidden: `<row>${text("secret")}</row>`,
      Sales: `<row r="1">${text("Title")}</row><row r="3">${["day", "sum", "share", "zip", "id"].map((name) => text(name)).join("")}</row>
        <row>${number(46_023, 1)}${number(1234.567, 2)}${number(0.125, 3)}${number(2134, 4)}${text("007")}</row>
        <row>${text("8", 'r="E5"')}</row>`,
    },
    { formats: [14, "$#,##0", "0%", "00000"] },
  );
  const files = [fileOf("a.xlsx", book), fileOf("cut.xlsx", book.subarray(0, 200)), fileOf("a.docx", docxWith("Hi"))];

  test("numbers come whole, dates in ISO 8601, and codes as they are shown", async () => {
    const code = `return [await files.sheets("a.xlsx"), await files.rows("a.xlsx", { skip: 2 }),
      await files.rows("a.xlsx", { sheet: "Hidden", header: false })]`;
    expect(await resultOf(code, { files })).toEqual([
      ["Hidden", "Sales"],
      [
        { day: "2026-01-01", sum: 1234.567, share: 0.125, zip: "02134", id: "007" },
        { day: "", sum: null, share: null, zip: "", id: "8" },
      ],
      [["secret"]],
    ]);
  });

  test("an amount that its format pads with a zero is still a number", async () => {
    const cells = [5.5, 0.05, 0.05, 5, 1_234_567_890].map((value, at) => number(value, at + 1));
    const formats = ["00.00", "00.0%", "00%", "00.00 €", "000\\.000\\.000-00"];
    const files = [fileOf("b.xlsx", xlsxOf({ A: `<row>${cells.join("")}</row>` }, { formats }))];
    expect(await resultOf('return files.rows("b.xlsx", { header: false })', { files })).toEqual([
      [5.5, 0.05, 0.05, 5, "012.345.678-90"],
    ]);
  });

  test("what cannot be read is named with its cause", async () => {
    const inputs = ['"a.xlsx", { sheet: "B" }', '"cut.xlsx"', '"a.docx"', '"a.xlsx", { headers: true }'];
    const causes = [/sheets are: \["Hidden","Sales"]/, /"cut.xlsx".*damaged/, /not an Excel/, /no option "headers"/];
    expect(
      await errorsOf(
        inputs.map((input) => `files.rows(${input})`),
        { files },
      ),
    ).toEqual(causes.map((cause) => expect.stringMatching(cause)));
  });
});

describe("writing", () => {
  const guarded = (text, encoding = "utf8", usual = ",") =>
    iconv.decode(Buffer.from(withoutFormulas(iconv.encode(text, encoding), usual)), encoding, { stripBOM: false });

  // Each has an apostrophe where one must be put.
  test.each([
    `a,b,c\n'=A1,'+x,'-2+3,'@b,'\tc\r\n"'=SUM(1,2)","'\r=1",x\n'=2`,
    `\ufeff'=é;b\n1,5;'=2\n-1,5;x,-y`,
    `sep=|\na|'=1,=2`,
    `a,b\n"'-5"+cmd,"'"=1`,
    "note\nx;y,'=1\nx;'=2",
    '-5,+3.5,-1e-7,"-1,234.50",-.5,-5%,a=b,"x,=1","y\n=2","""=3"',
  ])("%j", (safe) => {
    for (const encoding of safe.startsWith("\ufeff") ? ["utf8", "utf16-le", "utf16-be"] : ["utf8", "win1252"]) {
      expect(guarded(safe.replaceAll("'", ""), encoding)).toBe(safe);
      expect(guarded(safe, encoding)).toBe(safe);
    }
  });

  test("any cells come back as they were written, with an apostrophe before each formula", () => {
    const cell = fc.string({ unit: fc.constantFrom(..."a=+@\t\r\n,;\" '"), maxLength: 5 }).map((text) => `${text}.`);
    const check = (rows, delimiter) => {
      const text = formatCsv(rows, { delimiter });
      const safe = rows.map((row) => row.map((each) => each.replace(/^[=+@\t\r]/, "'$&")));
      expect(parseCsv(text).cells.slice(0, -1)).toEqual(safe);
      expect(guarded(text, "utf8", delimiter)).toBe(text);
    };
    const rows = fc.array(fc.tuple(cell, cell), { minLength: 1 });
    fc.assert(fc.property(rows, fc.constantFrom(",", ";", "\t"), check), { seed: 21, numRuns: 300 });
  });

  test("a table of several batches is written whole, after one that failed half way", async () => {
    const code = `const rows = Array.from({ length: 10_000 }, (_, id) => ({ id }));
      try { csv.format([...rows, { id: files.text("a") }]) } catch {}
      return [csv.format([]), csv.format(rows) === "id\\r\\n" + rows.map(({ id }) => id + "\\r\\n").join("")]`;
    expect(await resultOf(code)).toEqual(["", true]);
  });

  test("rows, text and bytes are all guarded in a table, and nothing is in another file", async () => {
    const { written } = await run(`
      files.write("a.csv", [{ "=h": "=1", n: -5 }, { late: "é", n: null }]);
      files.write("b.tsv", [{ 2025: 1, name: "@x" }], { columns: ["name", "2025"] });
      files.write("c.CSV", "a,=1\\n");
      files.write("d.tsv", new TextEncoder().encode("a,=1\\t=2"));
      files.write("e.txt", "=1");`);
    expect(written.map(({ bytes }) => Buffer.from(bytes).toString())).toEqual([
      "\ufeff'=h,n,late\r\n'=1,-5,\r\n,,é\r\n",
      "name\t2025\r\n'@x\t1\r\n",
      "a,'=1\n",
      "a,=1\t'=2",
      "=1",
    ]);
  });
});
