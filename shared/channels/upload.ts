import type { OutgoingFile, SendResult } from "../agent/courier.ts";
import { Multipart } from "../base/multipart.ts";

// What couriers share to send a file.

export const MB = 1024 * 1024;

export const EMPTY: SendResult = { kind: "refused", reason: "The platform takes no empty file" };

/** A multipart form, with the file as `field`. A value that is no string goes as JSON. */
export function formWith(
  field: string,
  { name, mediaType, bytes }: Pick<OutgoingFile, "name" | "mediaType" | "bytes">,
  values: object,
): Multipart {
  const fields = Object.entries(values)
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => [key, typeof value === "string" ? value : JSON.stringify(value)]);
  return new Multipart(Object.fromEntries(fields), { field, name, mediaType, bytes });
}

/** A file has no plain form to fall back on. */
export function forFile(result: SendResult): SendResult {
  return result.kind === "bad-markup" ? { ...result, kind: "refused" } : result;
}
