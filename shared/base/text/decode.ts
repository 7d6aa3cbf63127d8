import { isAscii } from "node:buffer";
import type { SnifferOptions } from "encoding-sniffer";

/** Source and settings may have one foreign word to go by, so each further choice would cost right guesses. */
export const GUESSES = { detectEncodings: ["utf-8", "gb18030", "windows-1252"] };
/** What editors and spreadsheets save around the world. */
const DOCUMENT_GUESSES = {
  detectEncodings: [
    ...GUESSES.detectEncodings,
    ...["utf-16-le", "utf-16-be", "cp932", "euc-jp", "cp949", "big5"],
    ...["windows-1250", "windows-1251", "windows-1253", "windows-1254", "windows-1255", "windows-1256"],
  ],
};
/** The decoder's labels, where the detector has other names. */
const LABELS: Record<string, string> = {
  CP932: "shift_jis",
  CP949: "euc-kr",
  "utf-16-le": "utf-16le",
  "utf-16-be": "utf-16be",
};

/** The standard says 1,024, which many real pages overshoot. */
const MARKUP_HEAD_BYTES = 16_384;
const SAMPLE_BYTES = 65_536;
/** With its neighbours, which tell an accent from half of a Chinese character. GB18030 has digits inside characters. */
const FOREIGN_WORD = /[!-~]{0,2}[\x80-\xff][\d\x80-\xff]*[!-~]{0,2}/g;
/** With enough of the words around it, short of any markup, to show its language. */
const FOREIGN_PHRASE = /[ -;=?-~]{0,30}(?:[\x80-\xff]+[ -;=?-~]{0,30}){1,999}/g;

/** By the byte order mark, the media type's charset, markup's own declaration and, failing those, a guess. */
export async function decodeText(bytes: Buffer, mediaType?: string, isMarkup?: boolean): Promise<string> {
  const { decodeBuffer } = await import("encoding-sniffer");
  return decodeBuffer(bytes, snifferOptions(await guessEncoding(bytes), mediaType, isMarkup));
}

/** `decodeText` for a file that may come from anywhere. `guess` is its encoding, unless that is UTF-8 or marked. */
export async function decodeDocument(bytes: Buffer): Promise<{ text: string; guess?: string }> {
  const { decodeBuffer, getEncoding } = await import("encoding-sniffer");
  // UTF-16 shows in where its zeros fall, which a sample would lose. Without its last line end, a sample may stop in
  // the middle of a character, as a file that was cut off does.
  const sample = bytes.includes(0) ? bytes : sampleOf(bytes, FOREIGN_PHRASE)?.subarray(0, -1);
  const options = snifferOptions(sample && guessDocument(await import("jschardet"), sample));
  const encoding = getEncoding(bytes, options);
  const isGuess = encoding !== getEncoding(bytes, snifferOptions());
  return { text: decodeBuffer(bytes, options), guess: isGuess ? encoding : undefined };
}

export function guessDocument({ detect }: Pick<typeof import("jschardet"), "detect">, sample: Buffer): string {
  const name = detect(sample, DOCUMENT_GUESSES).encoding ?? "utf-8";
  return LABELS[name] ?? name;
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
export function sampleOf(bytes: Buffer, foreign = FOREIGN_WORD): Buffer | undefined {
  if (isAscii(bytes)) return undefined;
  const first = bytes.findIndex((byte) => byte > 0x7f);
  const lineEnd = bytes.indexOf("\n", first + SAMPLE_BYTES);
  const lines = bytes.toString("latin1", Math.max(0, first - 30), lineEnd === -1 ? undefined : lineEnd);
  return Buffer.from(`\n${[...new Set(lines.match(foreign))].join("\n")}\n`, "latin1");
}
