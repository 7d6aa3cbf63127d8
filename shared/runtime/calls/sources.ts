import { isUtf8 } from "node:buffer";
import { addAbortSignal, Readable } from "node:stream";
import type { ReadableStream } from "node:stream/web";
import { bytesIn, notShown, type Source, tagOf } from "../../base/text/bytes.ts";
import { count } from "../../base/text/cut.ts";
import { binariesIn, render } from "../../base/text/render.ts";

/** Something that a source held: a stretch of its text or, from a stream of objects, one of those. */
export interface Read {
  value: unknown;
  /** Set on the last stretch of text. */
  isLast?: boolean;
}

interface Opened {
  chunks: AsyncIterable<unknown> | unknown[];
  /** Such as `File "a.png"`. */
  form: string;
  mediaType: string;
  size?: number;
  /** What stands before its text. */
  heading?: string;
}

const BLOCK_BYTES = 256 * 1024;

/** Reads a Response, a Blob or a stream. Bytes become text that breaks at line ends, or are named and left unread. */
export async function* read(source: Source, signal: AbortSignal): AsyncGenerator<Read, void> {
  const { BodyDecoder } = await import("../../base/text/body-decoder.ts");
  const { chunks, form, mediaType, size, heading = "" } = open(source, signal);
  const decoder = new BodyDecoder(mediaType);
  let [held, heldBytes, total, rest, isBinary] = [[] as Uint8Array[], 0, 0, heading, false];

  /** Gives the text of the bytes that are held. Unless it is to give all, it keeps back an unfinished line. */
  const take = async (isAll: boolean, isEnd = false): Promise<string> => {
    const text = heldBytes === 0 ? "" : await decoder.decode(Buffer.concat(held), isAll);
    const amount = isEnd ? count(total, "byte") : size ? count(size, "byte") : `${count(total, "byte")} or more`;
    const what = total > heldBytes ? `the rest of this ${form}` : form;
    const whole = rest + (text ?? notShown(what, mediaType, amount));
    [held, heldBytes, isBinary] = [[], 0, text === undefined];
    const end = isAll || isBinary ? whole.length : whole.lastIndexOf("\n") + 1 || whole.length;
    rest = whole.slice(end);
    return whole.slice(0, end);
  };

  try {
    for await (const chunk of chunks) {
      const bytes = bytesIn(chunk);
      if (bytes === undefined) {
        if (heldBytes > 0) yield { value: await take(true) };
        yield { value: chunk };
      }
      for (let from = 0; bytes !== undefined && from < bytes.length; from += BLOCK_BYTES) {
        // A block is given only once more has come, so that the last is known to be the last.
        const value = heldBytes >= BLOCK_BYTES ? await take(false) : "";
        if (value !== "") yield { value, isLast: isBinary };
        if (isBinary) return;
        const part = bytes.subarray(from, from + BLOCK_BYTES);
        // A reader may fill the same buffer again.
        held.push(part.slice());
        [heldBytes, total] = [heldBytes + part.length, total + part.length];
      }
    }
  } catch (error) {
    if (heldBytes > 0) yield { value: await take(true) };
    throw error;
  }
  if (heldBytes > 0 || rest !== "") yield { value: await take(true, true), isLast: true };
}

/** `render`, which alone reads only UTF-8, for a value whose bytes may be in any encoding. */
export async function renderDecoded(value: unknown, texts = new Map<unknown, string | undefined>()): Promise<string> {
  for (const each of binariesIn(value)) {
    const bytes = bytesIn(each);
    if (bytes === undefined || isUtf8(bytes)) continue;
    const { BodyDecoder } = await import("../../base/text/body-decoder.ts");
    texts.set(each, await new BodyDecoder().decode(Buffer.from(bytes)));
  }
  return render(value, texts);
}

function open(source: Source, signal: AbortSignal): Opened {
  if (Symbol.asyncIterator in source) return { chunks: chunksOf(source, signal), form: "stream", mediaType: "" };
  if (tagOf(source) !== "Response") {
    const blob = source as Blob & { name?: string };
    const form = blob.name === undefined ? "Blob" : `File ${JSON.stringify(blob.name)}`;
    return { chunks: chunksOf(blob.stream(), signal), form, mediaType: blob.type, size: blob.size };
  }
  const { body, bodyUsed, headers, status } = source as Response;
  if (bodyUsed) throw new Error("The tool gave a Response whose body it had already read. It must give what it read.");
  return {
    chunks: body === null ? [] : chunksOf(body, signal),
    form: "Response",
    mediaType: headers.get("content-type") ?? "",
    size: headers.has("content-encoding") ? undefined : Number(headers.get("content-length")),
    heading: status >= 300 ? `[HTTP status ${status}]\n` : "",
  };
}

/** The signal ends a stream that has stalled, so that what it gave is kept and its socket is closed. */
async function* chunksOf(given: AsyncIterable<unknown>, signal: AbortSignal): AsyncGenerator<unknown, void> {
  const stream = "getReader" in given ? Readable.fromWeb(given as ReadableStream, { objectMode: true }) : given;
  if (!(stream instanceof Readable)) return yield* stream;
  for await (const chunk of addAbortSignal(signal, stream)) {
    // With an encoding set, a stream of bytes gives strings, which break anywhere too.
    yield typeof chunk === "string" && !stream.readableObjectMode ? Buffer.from(chunk) : chunk;
  }
}
