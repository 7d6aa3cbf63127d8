import { isUtf8 } from "node:buffer";
import { decodeAs, decodeDocument } from "../../base/text/decode.ts";

/** A file's text, without its byte order mark, and the way back to bytes of the same kind. */
export interface Decoded {
  text: string;
  encode(text: string): Buffer;
}

const utf8 = (text: string): Buffer => Buffer.from(text);
const utf16 = (text: string): Buffer => Buffer.from(text, "utf16le");

const MARKED: Record<string, Decoded["encode"]> = {
  "utf-8": (text) => utf8(`\ufeff${text}`),
  "utf-16le": (text) => utf16(`\ufeff${text}`),
  "utf-16be": (text) => utf16(`\ufeff${text}`).swap16(),
};

export const NEW_FILE: Decoded = { text: "", encode: utf8 };

/** Nothing for a binary, or for text that would not be written back to the same bytes. */
export function decode(bytes: Buffer): Decoded | undefined {
  const marked = Object.entries(MARKED).find(([, encode]) => encode("").every((byte, at) => bytes[at] === byte));
  if (marked !== undefined) return reversibly(bytes, ...marked);
  if (bytes.includes(0)) return undefined;
  if (isUtf8(bytes)) return { text: String(bytes), encode: utf8 };
  if (bytes.some((byte) => byte < 7 || (byte > 13 && byte < 26))) return undefined;
  const chinese = reversibly(bytes, "gb18030", legacyEncoder("gb18030"));
  if (chinese?.text.replaceAll("\r\n", "\n") === decodeDocument(bytes)) return chinese;
  return reversibly(bytes, "windows-1252", legacyEncoder("windows-1252"));
}

function reversibly(bytes: Buffer, encoding: string, encode: Decoded["encode"]): Decoded | undefined {
  const text = decodeAs(bytes, encoding);
  try {
    return !text.includes("\0") && encode(text).equals(bytes) ? { text, encode } : undefined;
  } catch {
    return undefined;
  }
}

const tables = new Map<string, Map<string, string>>();

function legacyEncoder(encoding: string): Decoded["encode"] {
  const table = tables.get(encoding) ?? tableOf(encoding);
  tables.set(encoding, table);
  const bytesOf = (character: string): string => {
    const bytes = table.get(character);
    if (bytes !== undefined) return bytes;
    throw new Error(`The file is in ${encoding}, in which "${character}" cannot be written. Use an escape for it.`);
  };
  return (text) => Buffer.from(text.replace(/\P{ASCII}/gu, bytesOf), "latin1");
}

/** Node only decodes these, so the way back is found by decoding every code of one or two bytes. */
function tableOf(encoding: string): Map<string, string> {
  const table = new Map<string, string>();
  const [first, last] = encoding === "gb18030" ? [0x8140, 0xfefe] : [0x80, 0xff];
  for (let code = first; code <= last; code++) {
    const bytes = Buffer.from(code.toString(16), "hex");
    const character = decodeAs(bytes, encoding);
    if (character.length === 1 && character !== "\ufffd") table.set(character, bytes.toString("latin1"));
  }
  return table;
}
