import { PassThrough, Readable } from "node:stream";
import { describe, expect, test, vi } from "vitest";
import { runTool, toolReturn } from "../../../../shared/index.ts";
import { collect, resultOf, tool } from "../../../support/agents.ts";

const PNG = Buffer.from("89504e470d0a1a0a0000000d49484452", "hex");
const TEXT = "one\n中文\nthree";

const copyOf = (bytes) => new Uint8Array(bytes).buffer;
const singly = (bytes) => [...bytes].map((byte) => Buffer.of(byte));
const origins = async (run) => (await collect(runTool(tool("t", run)))).map(({ origin }) => origin);

const FORMS = [
  ["Response", (bytes) => new Response(bytes)],
  ["Blob", (bytes) => new Blob([bytes])],
  ["File", (bytes) => new File([bytes], "a")],
  ["Buffer", (bytes) => Buffer.from(bytes)],
  ["Uint8Array", (bytes) => new Uint8Array(bytes)],
  ["ArrayBuffer", copyOf],
  ["Int8Array", (bytes) => new Int8Array(copyOf(bytes))],
  ["DataView", (bytes) => new DataView(copyOf([0, ...bytes, 0]), 1, bytes.length)],
  ["stream", (bytes) => new Blob([bytes]).stream()],
  ["stream", (bytes) => Readable.from(singly(bytes))],
];

describe.each([
  ["returned", (value) => value, (text) => text],
  ["yielded", (value) => [value].values(), (text) => text],
  ["in toolReturn", (value) => toolReturn(Promise.resolve(value), { category: "map" }), (text) => text],
  ["nested", (value) => ({ files: [new Map([[1, value]])] }), (text) => JSON.parse(text).files[0][0][1]],
])("bytes that are %s", (_how, give, taken) => {
  test.each(FORMS)("as a %s are read if they are text, and otherwise named (%#)", async (form, make) => {
    const shown = async (bytes) => taken(await resultOf(tool("t", () => give(make(bytes)))));
    expect(await shown(Buffer.from(TEXT))).toBe(TEXT);
    expect(await shown(PNG)).toMatch(new RegExp(`^\\[binary data, not shown: ${form}( "a")?, 16 bytes\\]$`));
  });
});

test("a typed array whose items are wider than a byte is shown as its numbers", async () => {
  expect(await resultOf(tool("t", () => ({ scores: Float32Array.of(0.5, -2) })))).toBe('{"scores":[0.5,-2]}');
  expect(await resultOf(tool("t", () => Uint16Array.of(0x6968)))).toBe("[26984]");
});

const hex = (text) => Buffer.from(text, "hex");
const typed = (bytes, type) => new Response(bytes, { headers: { "content-type": type } });

test.each([
  [() => typed(hex("93fa967b"), "text/plain; charset=Shift_JIS"), "日本"],
  [() => new Blob([hex("61002d4e")], { type: "text/plain;charset=utf-16le" }), "a中"],
  [() => typed(hex("efbbbfe4b8ad"), "text/plain; charset=gbk"), "中"],
  [() => typed(hex("e4b8ad"), "text/plain; charset=nonsense"), "中"],
  [() => typed(Buffer.from("<meta charset=koi8-r>\xc4\xc1", "latin1"), "text/html"), "<meta charset=koi8-r>да"],
  [() => typed("<svg/>", "image/svg+xml"), "<svg/>"],
  [() => hex("fffe61002d4e"), "a中"],
  [() => hex("c4e3bac30d0acac0bde7"), "你好\r\n世界"],
  [() => ({ a: hex("c4e3bac30a") }), '{"a":"你好\\n"}'],
  [() => ({ a: hex("c4e3bac30a"), b: new Blob(["b"]) }), '{"a":"你好\\n","b":"b"}'],
  [() => typed(hex("9439fc36"), "text/plain; charset=gbk"), "😀"],
  [() => Buffer.from("\x1b[31mred\x1b[0m\b"), "\x1b[31mred\x1b[0m\b"],
  [() => new PassThrough({ encoding: "utf8" }).end("a\nb"), "a\nb"],
  [() => singly(Buffer.from("中")).values(), "中"],
  [() => [Buffer.from("a"), Buffer.from("b")].values(), "a\n\nb"],
  [() => new Response("Gone", { status: 404 }), "[HTTP status 404]\nGone"],
  [() => typed("%PDF-1.4", "application/pdf"), "[binary data, not shown: Response, application/pdf, 8 bytes]"],
  [
    () => typed(PNG, "text/plain;charset=utf-8"),
    "[binary data, not shown: Response, text/plain;charset=utf-8, 16 bytes]",
  ],
  [
    () => typed("a", "text/plain; charset=hz-gb-2312"),
    "[binary data, not shown: Response, text/plain; charset=hz-gb-2312, 1 byte]",
  ],
  [() => hex("d41d8cd98fb2e9"), "[binary data, not shown: Buffer, 7 bytes]"],
  [() => Uint8Array.of(1, 2, 3), "[binary data, not shown: Uint8Array, 3 bytes]"],
])("a charset, a media type or the bytes themselves decide what is text (%#)", async (run, text) => {
  expect(await resultOf(tool("t", run))).toBe(text);
});

test.each([
  ["UTF-8", "", (text) => Buffer.from(text)],
  ["UTF-16", "text/csv; charset=utf-16le", (text) => Buffer.from(text, "utf16le")],
  ["GBK, undeclared", "", (text) => Buffer.from(text.replaceAll("中", "\xd6\xd0"), "latin1")],
])(
  "a long body in %s comes whole, in values that end at line ends, with its cursor last",
  async (_name, type, encode) => {
    const text = "plain\n".repeat(60_000) + "中中中 row\n".repeat(60_000);
    const run = () => [toolReturn(typed(encode(text), type), { category: "map", summary: "s", cursor: "1" })].values();
    const parts = await collect(runTool(tool("t", run)));
    expect(parts.map(({ origin }) => origin).join("") === text).toBe(true);
    expect(parts.length).toBeGreaterThan(2);
    expect(parts.map(({ origin, category, summary, cursor }) => [origin.at(-1), category, summary, cursor])).toEqual(
      parts.map((part) => ["\n", "map", "s", part === parts.at(-1) ? "1" : undefined]),
    );
  },
);

test("a body whose first character beyond ASCII is cut by the end of a block is still UTF-8", async () => {
  const text = `${"a ".repeat(128 * 1024 - 1)}中`;
  expect((await origins(() => new Blob([text]))).join("") === text).toBe(true);
});

test("an endless stream that is not text is named and closed", async () => {
  const cancel = vi.fn();
  const endless = new ReadableStream({ pull: (stream) => stream.enqueue(new Uint8Array(65_536)), cancel });
  expect(await origins(() => endless)).toEqual(["[binary data, not shown: stream, 262,144 bytes or more]"]);
  expect(cancel).toHaveBeenCalledOnce();
});

test("a stream that stalls is closed at the timeout, and what it gave is kept", async () => {
  const cancel = vi.fn();
  const stalled = new ReadableStream({ start: (stream) => stream.enqueue(Buffer.from("so far")), cancel });
  const parts = runTool(tool("t", () => stalled, { timeoutSeconds: 0.5 }));
  expect((await parts.next()).value.origin).toBe("so far");
  await expect(parts.next()).rejects.toThrow(/abort/);
  expect(cancel).toHaveBeenCalledOnce();
});

test("a stream of objects gives each as a value", async () => {
  const values = [{ a: 1 }, "b", toolReturn("c", { category: "progress" })];
  const parts = await collect(runTool(tool("t", () => Readable.from(values))));
  expect(parts).toEqual([toolReturn({ a: 1 }), toolReturn("b"), values[2]]);
});

test("a Response that was read already, and an endless stream in an object, are errors that say so", async () => {
  const used = new Response("a");
  await used.text();
  await expect(origins(() => used)).rejects.toThrow("already read");
  const endless = new ReadableStream({ pull: (stream) => stream.enqueue(Buffer.alloc(65_536, "a")) });
  await expect(origins(() => ({ endless }))).rejects.toThrow("over 32 MB");
});
