import type { OutgoingFile, SendResult } from "../agent/courier.ts";

// What couriers share to send a file.

export const MB = 1024 * 1024;

export const EMPTY: SendResult = { kind: "refused", reason: "The platform takes no empty file" };

/** A multipart form, with the file as `field`. A value that is no string goes as JSON. */
export function formWith(
  field: string,
  { name, mediaType, bytes }: Pick<OutgoingFile, "name" | "mediaType" | "bytes">,
  values: object,
): FormData {
  const form = new FormData();
  for (const [key, value] of Object.entries(values))
    if (value !== undefined) form.set(key, typeof value === "string" ? value : JSON.stringify(value));
  // Servers agree on no escape in a part's header, and would show a quote as %22.
  const fileName = name.replaceAll('"', "'").replace(/[\\\p{Cc}]/gu, "_");
  form.set(field, new Blob([bytes], { type: mediaType }), fileName);
  return form;
}

/** A file has no plain form to fall back on. */
export function forFile(result: SendResult): SendResult {
  return result.kind === "bad-markup" ? { ...result, kind: "refused" } : result;
}
