// biome-ignore-all lint/suspicious/noTemplateCurlyInString: `.env` has the same syntax.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "dotenv";
import fc from "fast-check";
import { encode } from "iconv-lite";
import { expect, test } from "vitest";
import { addToEnvFile, readEnvFile } from "../../infra/project/env-file.ts";
import { parseEnv } from "../../infra/project/env-syntax.ts";
import { folderWith } from "../support/folders.ts";

const PEM = "-----BEGIN PRIVATE KEY-----\nMIIE+/x\nQQ==\n-----END PRIVATE KEY-----";
const read = (text) => parseEnv(text, ".env", { HOME: "/home/ana" });
const fileWith = (bytes) => join(folderWith({ ".env": bytes }), ".env");

test.each([
  ["KEY=key-abc#def", "key-abc#def"],
  ["KEY=#abc", "#abc"],
  ["KEY=https://a.example/?b=c#d # the page", "https://a.example/?b=c#d"],
  ["KEY=abc\t#note", "abc"],
  ["KEY= # fill this in", ""],
  ["KEY=", ""],
  ['KEY="a # b" # it\'s "fine"', "a # b"],
  ["  export KEY = two words \u00a0", "two words"],
  ["set KEY=abc", "abc"],
  ['$env:KEY = "abc"', "abc"],
  ["KEY: abc", "abc"],
  ["KEY=YWJj==", "YWJj=="],
  ["KEY=' a\\n$HOME '", " a\\n$HOME "],
  ['KEY=`it\'s "so"`', 'it\'s "so"'],
  ['KEY={"a": "b\\n"}', '{"a": "b\\n"}'],
  ["KEY=it's", "it's"],
  ["KEY=“a#b”", "a#b"],
  ["KEY=„abc“", "abc"],
  ["KEY=‘abc’", "abc"],
  ['KEY=“abc"', "abc"],
  ['KEY="say “hi”"', "say “hi”"],
  ['KEY="say \\"hi\\""', 'say "hi"'],
  ["KEY=C:\\new\\reports\\", "C:\\new\\reports\\"],
  ['KEY="C:\\new\\reports"', "C:\\new\\reports"],
  ['KEY="C:\\new\\"', "C:\\new\\"],
  ['KEY="\\d+"', "\\d+"],
  ["KEY=pa$$word$1$X$", "pa$$word$1$X$"],
  ["KEY=$2b$10$ABC.def", "$2b$10$ABC.def"],
  ['HOST=a.example\nKEY="https://${HOST}/v1"', "https://a.example/v1"],
  ["HOME=/other\nKEY=${HOME}/x", "/home/ana/x"],
  ["KEY=${UNSET:-abc}", "abc"],
  [`KEY="${PEM}"`, PEM],
  [`KEY='${PEM}'`, PEM],
  [`KEY=${PEM}`, PEM],
  [`KEY="${PEM.replaceAll("\n", "\\n")}"`, PEM],
  ["KEY=\nKEY=abc\nKEY=abc\nKEY=", "abc"],
  ["# it's a note\n; so is this\n// and this\n\nKEY=abc\nexport KEY", "abc"],
])("%j gives %j, with any line ends", (text, value) => {
  for (const end of ["\n", "\r\n", "\r"]) {
    expect(read(`${text}\nNEXT=1`.replaceAll("\n", end))).toMatchObject({ KEY: value, NEXT: "1" });
  }
});

test.each([
  ['KEY="hush', /line 2: KEY has a quote that is not closed/],
  ['KEY="hush\nNEXT="1"', /line 2: KEY has a quote that is not closed/],
  ["KEY=“hush", /KEY has a quote that is not closed/],
  ["KEY='it's hush'", /KEY .*text after the closing one.*backticks/],
  ['KEY="hush"#more', /KEY .*text after/],
  ['KEY="hush";', /KEY .*text after/],
  ["KEY = #hush", /KEY may be empty, or begin with #/],
  ['KEY="hush\\\\hush"', /KEY has backslashes.*single quotes/],
  ['KEY=".\\hush\\new"', /KEY has backslashes/],
  ["KEY=$HOME/hush", /KEY has a \$.*single quotes/],
  ["KEY=$HUSH", /KEY has a \$/],
  ["KEY=a${hush}", /KEY has a \$/],
  ["KEY=${constructor}", /KEY has a \$/],
  ["KEY=$(cat hush)", /KEY has a \$/],
  ["KEY=hush\nKEY=hush2", /line 3: KEY is set again/],
  ["KEY=hush\nhush", /line 3: it is not NAME=value.*more of KEY/],
  ["KEY=hush\nhush==", /line 3: it is not NAME=value.*more of KEY/],
  ['KEY="a\nb"\nOTHER hush', /line 4: it is not NAME=value/],
  ["K\0E\0Y\0=\0hush", /line 2: it is in another encoding/],
])("%j stops start-up, and its value is not shown", (text, expected) => {
  expect(() => read(`FIRST=1\n${text}`)).toThrow(expected);
  expect(() => read(`FIRST=1\n${text}`)).not.toThrow(/hush/i);
});

test.each([
  ["utf-8", true],
  ["utf-16le", true],
  ["utf-16be", true],
  ["utf-16le", false],
  ["utf-16be", false],
  ["windows-1252", false],
])("a file in %s (marked: %s) is read, and can be added to", (encoding, addBOM) => {
  const file = fileWith(encode("WORD=crème\r\nOTHER=1", encoding, { addBOM }));
  addToEnvFile(file, new Map([["KEY", "abc"]]));
  expect(readEnvFile(file)).toEqual({ WORD: "crème", OTHER: "1", KEY: "abc" });
});

test("a value that is added is read back as it was, by dotenv too", () => {
  const values = fc.sample(fc.string({ unit: fc.constantFrom(..."aZ1 #$'\"{}=") }), { seed: 1, numRuns: 300 });
  const variables = new Map(values.map((value, index) => [`KEY_${index}`, value]));
  const file = fileWith("");
  addToEnvFile(file, variables);
  expect(readEnvFile(file)).toEqual(Object.fromEntries(variables));
  expect(parse(readFileSync(file))).toEqual(Object.fromEntries(variables));
});
