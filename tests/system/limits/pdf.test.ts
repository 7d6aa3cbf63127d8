import { deflateSync } from "node:zlib";
import { expect, test } from "vitest";
import { pagesOf, STREAM_BYTES_MAX } from "../../../shared/base/text/pdf.ts";
import { collect } from "../../support/agents.ts";
import { packedPdf, pdfWith } from "../../support/files.ts";

const padded = (bytes) => (content) => deflateSync(content.padEnd(bytes), { level: 1 }).toString("latin1");

test("a long PDF is read, though its pages together unpack to far more than may be held", async () => {
  const lines = Array.from({ length: 30 }, (_, index) => `Page ${index}`);
  expect(await collect(pagesOf(packedPdf(lines, padded(4_000_000), "/FlateDecode")))).toEqual(lines);
});

test("a stream is read up to the limit, and refused past it", async () => {
  const read = (bytes) => collect(pagesOf(packedPdf(["Hello"], padded(bytes), "/FlateDecode")));
  expect(await read(STREAM_BYTES_MAX)).toEqual(["Hello"]);
  await expect(read(STREAM_BYTES_MAX + 1)).rejects.toThrow("unpack to more than can be read");
});

test("a filter that the parser undoes itself has the same limit", async () => {
  const spaces = (content) =>
    `${"\x81 ".repeat(STREAM_BYTES_MAX / 128)}${String.fromCharCode(content.length - 1)}${content}\x80`;
  await expect(collect(pagesOf(packedPdf(["Hello"], spaces, "/RunLengthDecode")))).rejects.toThrow("unpack to more");
});

test("an abort ends the reading", async () => {
  const stop = new AbortController();
  const pages = pagesOf(pdfWith("One", "Two"), stop.signal);
  expect((await pages.next()).value).toBe("One");
  stop.abort();
  await expect(pages.next()).rejects.toThrow("aborted");
});
