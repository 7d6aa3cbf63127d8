import { isAscii } from "node:buffer";
import { TextDecoder } from "@exodus/bytes/encoding.js";
import { getEncoding } from "encoding-sniffer";
import { isText } from "./bytes.ts";
import { guessEncoding, snifferOptions } from "./decode.ts";

const BINARY_TYPE = /^(image\/(?!svg)|audio\/|video\/|font\/|application\/(pdf|g?zip)\b)/i;
const TEXT_TYPE = /^text\/|[/+](json|xml|yaml)\b|charset=/i;

/** `decodeText` for a body that comes in blocks and may not be text. It is heavy, so load it only when there is one. */
export class BodyDecoder {
  readonly #type: string;
  #start: Buffer | undefined;
  #decoder: InstanceType<typeof TextDecoder> | undefined;
  #isAsciiSoFar = true;

  constructor(mediaType = "") {
    this.#type = mediaType;
  }

  /** Nothing if the bytes are not text. */
  async decode(block: Buffer, isLast = true): Promise<string | undefined> {
    if (BINARY_TYPE.test(this.#type)) return undefined;
    this.#start ??= block;
    // ASCII gives a guess nothing to go by, so it is made again for the first block that has more.
    if (this.#decoder === undefined || this.#isAsciiSoFar) {
      // No byte below the digits is part of a longer character.
      const uncut = isLast ? block : block.subarray(0, block.findLastIndex((byte) => byte < 0x30) + 1 || undefined);
      const encoding = getEncoding(this.#start, snifferOptions(await guessEncoding(uncut), this.#type)).toLowerCase();
      // Any bytes can be read as Windows-1252, so a guess needs some sign of words, which a hash or a key lacks.
      const hasWords = this.#start.includes(" ") || this.#start.includes("\n");
      if (!hasWords && !encoding.startsWith("utf") && !TEXT_TYPE.test(this.#type)) return undefined;
      // The standard's name for the charsets that it will not decode, such as ISO-2022-KR.
      if (encoding === "replacement") return undefined;
      if (encoding !== this.#decoder?.encoding) this.#decoder = new TextDecoder(encoding);
      this.#isAsciiSoFar = isAscii(block);
    }
    const text = this.#decoder.decode(block, { stream: !isLast });
    return isText(text) ? text : undefined;
  }
}
