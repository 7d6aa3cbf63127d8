import { isAscii } from "node:buffer";
import { TextDecoder } from "node:util";
import { getEncoding } from "encoding-sniffer/sniffer";
import { isText, mayGuess } from "./bytes.ts";
import { guessEncoding } from "./decode.ts";

const BINARY_TYPE = /^(image\/(?!svg)|audio\/|video\/|font\/|application\/(pdf|g?zip)\b)/i;
const TEXT_TYPE = /^text\/|[/+](json|xml|yaml)\b|charset=/i;

/** Decodes a body of some media type, in one block or several. It is heavy, so load it only when there is one. */
export class BodyDecoder {
  readonly #type: string;
  #start: Uint8Array | undefined;
  #decoder: TextDecoder | undefined;
  #isAsciiSoFar = true;

  constructor(mediaType: string) {
    this.#type = mediaType;
  }

  /** Nothing if the bytes are not text. */
  decode(block: Uint8Array, isLast: boolean): string | undefined {
    if (BINARY_TYPE.test(this.#type)) return undefined;
    if (this.#start === undefined && !TEXT_TYPE.test(this.#type) && !mayGuess(block)) return undefined;
    this.#start ??= block;
    // ASCII gives a guess nothing to go by, so it is made again for the first block that has more.
    if (this.#decoder === undefined || this.#isAsciiSoFar) {
      const encoding = getEncoding(this.#start, {
        transportLayerEncodingLabel: /charset="?([\w:.-]+)/i.exec(this.#type)?.[1],
        defaultEncoding: guessEncoding(block),
        maxBytes: /html|xml/i.test(this.#type) ? undefined : 3,
      }).toLowerCase();
      if (encoding !== this.#decoder?.encoding) this.#decoder = new TextDecoder(encoding);
      this.#isAsciiSoFar = isAscii(block);
    }
    const text = this.#decoder.decode(block, { stream: true }) + (isLast ? this.#decoder.decode() : "");
    return isText(text) ? text : undefined;
  }
}
