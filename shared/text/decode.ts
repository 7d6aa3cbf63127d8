import { isUtf8 } from "node:buffer";

/** Text as editors and shells save it: UTF-8, with or without a byte order mark, or UTF-16 with one. */
export function decodeText(bytes: Uint8Array): string {
  const mark = ((bytes[0] ?? 0) << 8) | (bytes[1] ?? 0);
  return new TextDecoder(mark === 0xfffe ? "utf-16le" : mark === 0xfeff ? "utf-16be" : "utf-8").decode(bytes);
}

/** Also reads what spreadsheets save in China and in the West, which is not Unicode and does not say so. */
export function decodeDocument(bytes: Uint8Array): string {
  if (isUtf8(bytes) || (bytes[0] ?? 0) + (bytes[1] ?? 0) === 0xff + 0xfe)
    return decodeText(bytes).replaceAll("\r\n", "\n");
  // Common Chinese characters are pairs of high bytes, and Western accents mostly stand alone.
  const high =
    Buffer.from(bytes.subarray(0, 65_536))
      .toString("latin1")
      .match(/[\x80-\xff]+/g) ?? [];
  const isChinese = high.filter((run) => run.length % 2 === 0).length > high.length / 2;
  return decodeAs(bytes, isChinese ? "gb18030" : "windows-1252").replaceAll("\r\n", "\n");
}

export function decodeAs(bytes: Uint8Array, encoding: string): string {
  const decoder = new TextDecoder(encoding);
  // Unless it streams, some releases of Node read Windows-1252 as Latin-1, and lose its quotes and its euro.
  return decoder.decode(bytes, { stream: true }) + decoder.decode();
}
