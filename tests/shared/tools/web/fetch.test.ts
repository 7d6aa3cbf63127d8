import { brotliCompressSync, deflateRawSync, deflateSync, gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { estimateTokens } from "../../../../shared/base/text/tokens.ts";
import { CHUNK_TOKENS_MAX, chunksOf } from "../../../../shared/tools/web/chunks.ts";
import { webFetch } from "../../../../shared/tools/web/web-fetch.ts";
import { readings, resultsIn, setUp, textIn, tool } from "../../../support/agents.ts";
import { PNG, pdfWith } from "../../../support/files.ts";
import { partsAt, sending, site, textFrom } from "./site.ts";

const bytes = (...parts) => Buffer.concat(parts.map((part) => Buffer.from(part)));
const GBK = Buffer.from("c4e3bac3a3accac0bde7", "hex");
const CHINESE = "你好，世界";
const WESTERN = Buffer.from("\x93caf\xe9\x94 for 5 \x80", "latin1");
const packed = (body, encoding) => sending(body, "text/plain", { "content-encoding": encoding });

test.each([
  ["JSON, digit for digit", '{"id":12345678901234567890}', "application/json", '{"id":12345678901234567890}'],
  ["text that looks like HTML", "<p>a_b</p>", "text/plain", "<p>a_b</p>"],
  ["source under a wrong type", "let a = 1;", "video/mp2t", "let a = 1;"],
  ["HTML with no type", "<!DOCTYPE html><p>A <b>word</b>", "", "A **word**"],
  ["a PDF", pdfWith("One", "Two"), "application/pdf", "## Page 1\n\nOne\n\n## Page 2\n\nTwo"],
  ["a PDF under a vague type", pdfWith("One"), "application/octet-stream", "## Page 1\n\nOne"],
  ["a PDF with no text", pdfWith(""), "application/pdf", "It may be a scan."],
  ["an empty body", "", "text/plain", "(empty)"],
  ["a page that is all script", "<div id=app></div><script>go()</script>", "text/html", "may need JavaScript"],
  ["GBK by the header", GBK, 'text/plain; charset="GB2312"', CHINESE],
  ["GBK's superset", Buffer.from("9439fc36", "hex"), "text/plain; charset=gbk", "😀"],
  ["GBK by sniffing", bytes("<p>", GBK), "text/html", CHINESE],
  ["a meta tag that comes late", bytes(" ".repeat(5000), "<meta charset=big5>", [0xa7, 0x41]), "text/html", "你"],
  ["Big5 by a meta tag", bytes("<!-- <meta charset=gbk> --><meta charset=big5>", [0xa7, 0x41]), "text/html", "你"],
  [
    "Shift JIS by http-equiv",
    bytes('<META HTTP-EQUIV="Content-Type" CONTENT="text/html; charset=Shift_JIS">', [0x82, 0xa0]),
    "text/html; charset=nonsense",
    "あ",
  ],
  ["KOI8 by XML's declaration", bytes('<?xml encoding="koi8-r"?>', [0xc4, 0xc1]), "application/rss+xml", "да"],
  ["the header over a meta tag", bytes("<meta charset=big5>", GBK), "text/html; charset=gbk", CHINESE],
  ["a mark over the header", `\ufeff${CHINESE}`, "text/plain; charset=gbk", `\n${CHINESE}`],
  ["UTF-16 by its mark", Buffer.from(`\ufeff<p>${CHINESE}`, "utf16le"), "text/html", CHINESE],
  ["the header over the bytes, as a browser does", "é", "text/plain; charset=iso-8859-1", "Ã©"],
  ["UTF-8 with a damaged byte", bytes(CHINESE, [0xff]), "text/plain; charset=utf-8", CHINESE],
  ["Windows-1252 by the header", WESTERN, "text/plain; charset=iso-8859-1", "“café” for 5 €"],
  ["Windows-1252 by sniffing", WESTERN, "text/plain", "“café” for 5 €"],
])("it reads %s", async (_name, body, type, expected) => {
  expect(await textFrom(sending(body, type))).toContain(expected);
});

test.each([
  ["gzip", gzipSync],
  ["br", brotliCompressSync],
  ["deflate", deflateSync],
  ["deflate", deflateRawSync],
  ["gzip, br", (text) => brotliCompressSync(gzipSync(text))],
])("%s is unpacked, up to the limit and no further", async (encoding, pack) => {
  const fetched = (size) => textFrom(packed(pack("a".repeat(size)), encoding), { bytesMax: 1000 });
  expect(await fetched(1000)).toContain("a".repeat(1000));
  await expect(fetched(1001)).rejects.toThrow("over 1,000 bytes once decompressed");
});

function endless(_request, response) {
  response.on("drain", () => response.write(Buffer.alloc(100_000))).write(Buffer.alloc(100_000));
}

function cutOff(_request, response) {
  response.writeHead(200, { "content-length": 100 }).write("Half", () => response.destroy());
}

test.each([
  ["a declared size over the limit", sending("a".repeat(11)), /E_WEB_TOO_LARGE.*raise "bytesMax"/, { bytesMax: 10 }],
  ["a retired charset", sending("a", "text/plain; charset=iso-2022-kr"), /E_WEB_TYPE.*in a charset/],
  ["a body with no end", endless, "over 10,000,000 bytes"],
  ["a server that never answers", () => {}, "E_WEB_TIMEOUT", { timeoutSeconds: 0.1 }],
  ["a body that stalls", (_request, response) => response.write("a"), "E_WEB_TIMEOUT", { timeoutSeconds: 0.1 }],
  ["a body that is cut off", cutOff, "E_WEB_FETCH"],
  ["a loop of redirects", sending("", "", { location: "/" }, 307), "redirects more than 10 times"],
  ["a redirect to nowhere", sending("", "", {}, 302), "answered 302 Found"],
  ["damaged gzip", packed("plain", "gzip"), "E_WEB_ENCODING"],
  ["layers of gzip", packed("a", "gzip, gzip, gzip"), "compressed 3 times over"],
  ["an encoding that was not offered", packed("a", "zstd"), "it uses zstd"],
  ["an image", sending(PNG, "image/png"), "is not text (image/png, 67 bytes)"],
  ["a damaged PDF", sending("%PDF-1.4 and no more", "application/pdf"), "E_WEB_PDF"],
  ["a missing page", sending("<p>It has <b>moved</b>.", "text/html", {}, 404), /404 Not Found.*It has \*\*moved/],
  ["a busy server", sending(PNG, "image/png", {}, 503), /503 Service Unavailable. Try again later.$/],
])("%s is a clear error", async (_name, handler, message, options = {}) => {
  await expect(textFrom(handler, options)).rejects.toThrow(message);
});

test("after a redirect, the address and the links are those of the final page, and no cookie follows", async () => {
  const location = Buffer.from("/文/new").toString("latin1");
  const moved = sending(undefined, "", { location, "set-cookie": "a=b" }, 301);
  const page = sending('<title>New</title><p>See <a href="next">the next</a>.');
  const { url, requests } = await site((request, response) => (request.url === "/" ? moved : page)(request, response));
  expect(await partsAt(url)).toMatchObject([
    { category: "result", origin: `Title: New\nURL: ${url}/%E6%96%87/new\n\nSee [the next](${url}/%E6%96%87/next).` },
  ]);
  expect(requests[1].headers.cookie).toBeUndefined();
});

const section = (name, lines) => `## ${name}\n\n\`\`\`sh\n# no heading\n\`\`\`\n${"Some words.\n".repeat(lines)}`;
const LONG = section("Install", 400) + section("[`Use`](http://a.test/)", 400) + section("Options", 1000);

test.each([
  ["text/markdown", ["Part 1/3: Install; Use", "Part 2/3: Options", "Part 3/3: Options (continued)"]],
  ["text/plain", ["Part 1/3: lines 1 to 879", "Part 2/3: lines 880 to 1754", "Part 3/3: lines 1755 to 1815"]],
])("long %s comes whole, as chunks that say what they hold", async (type, summaries) => {
  const { url } = await site(sending(LONG, type));
  const parts = await partsAt(url);
  expect(parts.pop().origin).toContain(url);
  expect(parts.map(({ category, summary }) => [category, summary])).toEqual(summaries.map((each) => ["map", each]));
  expect(parts.map(({ origin }) => origin).join("")).toBe(LONG);
});

test("chunks of any text add up to it, and none is too large", () => {
  const piece = fc.constantFrom("\n", "# a\n", "```\n", "😀".repeat(3000), "word\n".repeat(900), "字");
  const holds = (pieces) => {
    const texts = [...chunksOf(pieces.join(""), true)].map(({ text }) => text);
    expect(texts.join("")).toBe(pieces.join(""));
    expect(texts.filter((text) => !text.isWellFormed() || estimateTokens(text) > CHUNK_TOKENS_MAX)).toEqual([]);
  };
  fc.assert(fc.property(fc.array(piece, { maxLength: 20 }), holds), { seed: 1, numRuns: 50 });
});

const fetcher = webFetch({ allowHosts: ["127.0.0.1"] });

test("a session fetches a page once, keeps no failure, and then asks before a guarded tool", async () => {
  const { url, requests } = await site((request, response) =>
    sending("Oolong.", "text/plain", {}, requests.length === 1 ? 500 : 200)(request, response),
  );
  const calls = [url, url, `${url}/#tea`].map((each) => ({ call: "web_fetch", input: { url: each } }));
  const pay = tool("pay", () => "Paid.", { approval: "after-untrusted" });
  const { bot, model } = setUp([...calls, { call: "pay" }], { tools: [fetcher, pay] });
  expect((await bot.send(`Read ${url} and ${url}/#tea`)).join()).toContain("/approve");
  expect(resultsIn(model.requests.at(-1))).toEqual(
    [/E_WEB_STATUS/, /\/\n\nOolong/, /a copy from the last 5 minutes.\n\nOolong/].map((each) =>
      expect.stringMatching(each),
    ),
  );
  expect([requests.length, fetcher.idempotent, webFetch({ runOn: "laptop" }).runOn]).toEqual([2, true, "laptop"]);
});

test("a page larger than the window is read to its end", async () => {
  const { url } = await site(sending(`${LONG.repeat(3)}The last line.`, "text/markdown"));
  const { bot, model } = setUp([{ call: "web_fetch", input: { url } }, "Done."], { tools: [fetcher] });
  expect(await bot.send("Go.")).toEqual(["Done."]);
  expect(readings(model).map(textIn).join()).toContain("The last line.");
});
