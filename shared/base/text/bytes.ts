import { isUtf8 } from "node:buffer";
import { isAnyArrayBuffer, isTypedArray } from "node:util/types";
import { count } from "./cut.ts";

/** What holds bytes that must be waited for. */
export type Source = Response | Blob | AsyncIterable<unknown>;

/** Without the likes of the bell, the backspace and the escape, which logs hold. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what it looks for.
const CONTROLS = /[^\P{Cc}\u0007-\r\u001b]/gu;

export function tagOf(value: unknown): string {
  return Object.prototype.toString.call(value).slice("[object ".length, -1);
}

/** A typed array whose items are wider than a byte, such as an embedding, holds numbers. */
export function isNumbers(value: unknown): value is Iterable<number | bigint> {
  return isTypedArray(value) && value.BYTES_PER_ELEMENT > 1;
}

export function bytesIn(value: unknown): Uint8Array | undefined {
  if (isNumbers(value)) return undefined;
  if (ArrayBuffer.isView(value)) return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
  return isAnyArrayBuffer(value) ? new Uint8Array(value) : undefined;
}

/** By its tag, since a package may bring its own `Response` or `Blob`. */
export function isSource(value: unknown): value is Source {
  if (typeof value !== "object" || value === null) return false;
  if (Symbol.asyncIterator in value) return "pipe" in value || "getReader" in value;
  return ("body" in value || "stream" in value) && ["Response", "Blob", "File"].includes(tagOf(value));
}

/** Whether decoded bytes came out as text. */
export function isText(decoded: string): boolean {
  const share = (pattern: RegExp): number => 1 - decoded.replace(pattern, "").length / (decoded.length || 1);
  return !decoded.includes("\0") && share(CONTROLS) <= 0.01 && share(/\ufffd/g) <= 0.3;
}

/** Bytes that come with no media type, as their text or else by name. `text` is for those that are not UTF-8. */
export function showBytes(bytes: Uint8Array, form: string, text?: string): string {
  const shown = isUtf8(bytes) ? new TextDecoder().decode(bytes) : text;
  return shown !== undefined && isText(shown) ? shown : notShown(form, count(bytes.length, "byte"));
}

export function notShown(...details: (string | undefined)[]): string {
  return `[binary data, not shown: ${details.filter(Boolean).join(", ")}]`;
}
