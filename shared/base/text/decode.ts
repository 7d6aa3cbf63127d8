import { isUtf8 } from "node:buffer";

/** Text as editors and shells save it: UTF-8, with or without a byte order mark, or UTF-16 with one. */
export function decodeText(bytes: Uint8Array): string {
  return new TextDecoder(markedEncoding(bytes) ?? "utf-8").decode(bytes);
}

function markedEncoding(bytes: Uint8Array): string | undefined {
  const mark = ((bytes[0] ?? 0) << 8) | (bytes[1] ?? 0);
  return mark === 0xfffe ? "utf-16le" : mark === 0xfeff ? "utf-16be" : undefined;
}

/** Also reads what spreadsheets save in China and in the West, which is not Unicode and does not say so. */
export function decodeDocument(bytes: Uint8Array): string {
  const isUnicode = isUtf8(bytes) || markedEncoding(bytes) !== undefined;
  return (isUnicode ? decodeText(bytes) : decodeAs(bytes, legacyEncoding(bytes))).replaceAll("\r\n", "\n");
}

/** For bytes that declare none, and that may be cut off inside a character. */
export function guessEncoding(bytes: Uint8Array): string {
  return markedEncoding(bytes) ?? (isMostlyUtf8(bytes) ? "utf-8" : legacyEncoding(bytes));
}

/** A few damaged characters do not make it another charset. */
function isMostlyUtf8(bytes: Uint8Array): boolean {
  if (isUtf8(bytes)) return true;
  const high = new TextDecoder().decode(bytes, { stream: true }).replace(/\p{ASCII}+/gu, "");
  return high.replaceAll("\ufffd", "").length >= high.length * 0.7;
}

function legacyEncoding(bytes: Uint8Array): string {
  // Common Chinese characters are pairs of high bytes, and Western accents mostly stand alone.
  const first = Math.max(
    0,
    bytes.findIndex((byte) => byte > 0x7f),
  );
  const high =
    Buffer.from(bytes.subarray(first, first + 65_536))
      .toString("latin1")
      .match(/[\x80-\xff]+/g) ?? [];
  const isChinese = high.filter((run) => run.length % 2 === 0).length > high.length / 2;
  return isChinese ? "gb18030" : "windows-1252";
}

export function decodeAs(bytes: Uint8Array, encoding: string): string {
  const decoder = new TextDecoder(encoding);
  // Unless it streams, some releases of Node read Windows-1252 as Latin-1, and lose its quotes and its euro.
  return decoder.decode(bytes, { stream: true }) + decoder.decode();
}
