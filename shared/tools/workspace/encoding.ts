import { isUtf8 } from "node:buffer";
import { guessEncoding, snifferOptions } from "../../base/text/decode.ts";

/** A file's text, without its byte order mark, and the way back to bytes of the same kind. */
export interface Decoded {
  text: string;
  encode(text: string): Promise<Buffer>;
}

export const NEW_FILE: Decoded = { text: "", encode: async (text) => Buffer.from(text) };

/** Nothing for a binary. */
export async function decode(bytes: Buffer): Promise<Decoded | undefined> {
  const { decodeBuffer, getEncoding } = await import("encoding-sniffer");
  const isUnicode = isUtf8(bytes) || getEncoding(bytes, snifferOptions()).startsWith("UTF-16");
  if (!isUnicode && bytes.some((byte) => byte < 7 || (byte > 13 && byte < 26))) return undefined;
  const options = snifferOptions(await guessEncoding(bytes));
  const [text, encoding] = [decodeBuffer(bytes, options), getEncoding(bytes, options)];
  if (text.includes("\0")) return undefined;
  return {
    text,
    async encode(edited) {
      const { encode } = await import("iconv-lite");
      const addBOM = [false, true].find((addBOM) => encode(text, encoding, { addBOM }).equals(bytes));
      if (addBOM === undefined) {
        throw new Error(`The file has bytes that are not ${encoding}, and an edit would lose them. Tell the person.`);
      }
      const invalidCharHandler = (character: string): never => {
        throw new Error(`The file is in ${encoding}, in which "${character}" cannot be written. Use an escape for it.`);
      };
      return encode(edited, encoding, { addBOM, invalidCharHandler }) as Buffer;
    },
  };
}
