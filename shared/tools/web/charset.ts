import { isAscii, isUtf8 } from "node:buffer";
import { decodeAs, decodeDocument } from "../../base/text/decode.ts";

const MARKS = { efbbbf: "utf-8", fffe: "utf-16le", feff: "utf-16be" };
/** The standard says 1,024, which many real pages overshoot. */
const HEAD_BYTES = 16_384;

/** By the byte order mark, the header, the page's own declaration and, failing those, the bytes. */
export function decodeBody(bytes: Buffer, contentType: string, isMarkup: boolean): string {
  const [, marked] = Object.entries(MARKS).find(([mark]) => bytes.toString("hex", 0, 3).startsWith(mark)) ?? [];
  if (marked !== undefined) return decodeAs(bytes, marked);
  const declared = [charsetIn(contentType), isMarkup ? ownCharset(bytes) : undefined];
  const charset = declared.map(encodingOf).find((name) => name !== undefined && isPlausible(bytes, name));
  if (charset !== undefined) return decodeAs(bytes, charset);
  return isMostlyUtf8(bytes) ? decodeAs(bytes, "utf-8") : decodeDocument(bytes);
}

function charsetIn(text: string): string | undefined {
  return text.match(/\b(?:charset|encoding)\s*=\s*["']?([\w:.-]+)/i)?.[1];
}

function ownCharset(bytes: Buffer): string | undefined {
  const head = bytes.toString("latin1", 0, HEAD_BYTES).replace(/<!--.*?(-->|$)/gs, "");
  const tags = head.match(/<\?xml[^<>]*|<meta(?=[^<>]*(?:\scharset\s*=|http-equiv))[^<>]*/gi) ?? [];
  // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
  return tags.map(charsetIn).find((label) => label !== undefined && !/^utf-?16/i.test(label));
}

function encodingOf(label: string | undefined): string | undefined {
  try {
    const encoding = label && new TextDecoder(label).encoding;
    // Pages that say GBK or GB2312 use characters of their superset, as browsers allow.
    return encoding === "gbk" ? "gb18030" : encoding;
  } catch {
    return undefined;
  }
}

/** Servers claim these two by default, whatever the file holds. */
function isPlausible(bytes: Buffer, encoding: string): boolean {
  if (encoding === "utf-8") return isMostlyUtf8(bytes);
  return encoding !== "windows-1252" || isAscii(bytes) || !isUtf8(bytes);
}

/** A few damaged characters do not make it another charset. */
function isMostlyUtf8(bytes: Buffer): boolean {
  if (isUtf8(bytes)) return true;
  const high = bytes.toString().replace(/\p{ASCII}+/gu, "");
  return high.replaceAll("\ufffd", "").length > high.length * 0.7;
}
