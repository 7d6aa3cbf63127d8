import { deflateRawSync, inflateRawSync } from "node:zlib";
import * as z from "zod/mini";
import { WakeloopError } from "../errors.ts";
import type { Blobs } from "../ports.ts";

/**
 * The version on every item, blob and queued message. Raise it for any new kind or field that an older release
 * must not overlook: that release then refuses the value, where it would have dropped the field or called it damaged.
 * 1: the first. Items hold deflated JSON, blobs deflated `{ format, value }`, and messages plain JSON.
 */
export const FORMAT = 1;

/** Anything larger goes to a blob: DynamoDB bills by the kilobyte, and SQS by 64 of them. */
export const INLINE_BYTES_MAX = 32 * 1024;

/** `what` names the value in errors, as in "Record 7 of session http:ops". */
export function checkFormat(format: unknown, what: string): void {
  if (typeof format !== "number" || !(format >= 1)) throw damaged(what, "it has no format version");
  if (format <= FORMAT) return;
  throw new WakeloopError(
    "E_FORMAT_NEWER",
    `${what} has format ${format}, and this release reads up to ${FORMAT}. Upgrade wakeloop. Nothing was changed.`,
  );
}

export function validate<T>(schema: z.ZodMiniType<T>, value: unknown, what: string): T {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  throw damaged(what, `it is invalid at "${parsed.error.issues[0]?.path.join(".")}"`);
}

export function deflate(value: unknown): Uint8Array {
  return deflateRawSync(JSON.stringify(value));
}

export function parse(encoded: Uint8Array | string, what: string): unknown {
  try {
    return JSON.parse(typeof encoded === "string" ? encoded : inflateRawSync(encoded).toString());
  } catch {
    throw damaged(what, "it cannot be decoded");
  }
}

export function putBlob(blobs: Blobs, key: string, value: unknown): Promise<void> {
  return blobs.put(key, deflate({ format: FORMAT, value }));
}

const Blob = z.object({ format: z.number(), value: z.unknown() });

export async function getBlob<T>(blobs: Blobs, key: string, schema: z.ZodMiniType<T>): Promise<T> {
  const what = `The object ${key}`;
  const { format, value } = validate(Blob, parse(await blobs.get(key), what), what);
  checkFormat(format, what);
  return validate(schema, value, what);
}

export function damaged(what: string, cause: string): WakeloopError {
  return new WakeloopError("E_DAMAGED", `${what} is damaged: ${cause}. Restore it from a backup. Nothing was changed.`);
}
