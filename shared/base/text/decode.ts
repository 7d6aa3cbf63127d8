import { isAscii } from "node:buffer";
import type { SnifferOptions } from "encoding-sniffer";

/** Unicode, and what editors and spreadsheets save in China and in the West. */
export const GUESSES = { detectEncodings: ["utf-8", "gb18030", "windows-1252"] };

/** The standard says 1,024, which many real pages overshoot. */
const MARKUP_HEAD_BYTES = 16_384;
const SAMPLE_BYTES = 65_536;
/** With its neighbours, which tell an accent from half of a Chinese character. GB18030 has digits inside characters. */
const FOREIGN_WORD = /[!-~]{0,2}[\x80-\xff][\d\x80-\xff]*[!-~]{0,2}/g;

/** By the byte order mark, the media type's charset, markup's own declaration and, failing those, a guess. */
export async function decodeText(bytes: Buffer, mediaType?: string, isMarkup?: boolean): Promise<string> {
  const { decodeBuffer } = await import("encoding-sniffer");
  return decodeBuffer(bytes, snifferOptions(await guessEncoding(bytes), mediaType, isMarkup));
}

export function snifferOptions(
  guess = "utf-8",
  mediaType = "",
  isMarkup = /html|xml/i.test(mediaType),
): SnifferOptions {
  return {
    transportLayerEncodingLabel: /charset\s*=\s*["']?([\w:.-]+)/i.exec(mediaType)?.[1],
    defaultEncoding: guess,
    maxBytes: isMarkup ? MARKUP_HEAD_BYTES : 3,
  };
}

/** The detector weighs a megabyte, so it is loaded only when there is something to show it. */
export async function guessEncoding(bytes: Buffer): Promise<string | undefined> {
  const sample = sampleOf(bytes);
  return (sample && (await import("jschardet")).detect(sample, GUESSES).encoding) ?? undefined;
}

/** The words that are not ASCII, each once. Given all of a source file, the detector overlooks its one Chinese comment. */
export function sampleOf(bytes: Buffer): Buffer | undefined {
  if (isAscii(bytes)) return undefined;
  const first = bytes.findIndex((byte) => byte > 0x7f);
  const lineEnd = bytes.indexOf("\n", first + SAMPLE_BYTES);
  const lines = bytes.toString("latin1", Math.max(0, first - 2), lineEnd === -1 ? undefined : lineEnd);
  return Buffer.from(`\n${[...new Set(lines.match(FOREIGN_WORD))].join("\n")}\n`, "latin1");
}
