import { crc32, deflateRawSync, inflateRawSync } from "node:zlib";
import type * as z from "zod/mini";
import { codeOf, WakeloopError } from "../base/errors.ts";
import { isRecord } from "../base/options.ts";
import type { Blobs } from "../base/ports.ts";
import { FORMAT_MAX, formatOf } from "./version.ts";

/** Anything larger goes to a blob: DynamoDB bills by the kilobyte, and SQS by 64 of them. */
export const INLINE_BYTES_MAX = 32 * 1024;

/** Over twice the largest value, an attached file in base64. Deflate can make a thousand bytes of each stored one. */
const INFLATED_BYTES_MAX = 64 * 1024 * 1024;
const CHECKSUM_BYTES = 4;
/** For a small value, setting up zlib's usual 256 KB takes longer than compressing. */
const SMALL_BYTES = 3500;
const SMALL_TABLES = { windowBits: 12, memLevel: 6, chunkSize: 4096 };

/** `what` names the value in errors, as in "Record 7 of session http:ops". */
export function checkFormat(format: unknown, what: string): void {
  if (typeof format !== "number" || !(format >= 1)) throw damaged(what, "it has no format version");
  if (format <= FORMAT_MAX) return;
  throw new WakeloopError(
    "E_FORMAT_NEWER",
    `${what} has format ${format}, and this release reads up to ${FORMAT_MAX}. Upgrade wakeloop. Nothing was changed.`,
  );
}

/** For a value that carries its version. That is read first, since a newer format may have any other shape. */
export function versioned(value: unknown, what: string): Record<string, unknown> {
  const fields = isRecord(value) ? value : {};
  checkFormat(fields.format, what);
  return fields;
}

export function validate<T>(schema: z.ZodMiniType<T>, value: unknown, what: string): T {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  throw damaged(what, `it is invalid at "${parsed.error.issues[0]?.path.join(".")}"`);
}

/** A CRC-32 follows the stream, which has no check of its own: a flipped bit often inflates to other, valid JSON. */
export function deflate(value: unknown): Uint8Array {
  const json = Buffer.from(JSON.stringify(value));
  if (json.length > INFLATED_BYTES_MAX)
    throw new WakeloopError("E_VALUE", "A value of over 64 MiB could not be read back, so it is not stored. Split it.");
  const stream = deflateRawSync(json, json.length < SMALL_BYTES ? SMALL_TABLES : undefined);
  return Buffer.concat([stream, checksumOf(stream)]);
}

function checksumOf(stream: Uint8Array): Buffer {
  const checksum = Buffer.alloc(CHECKSUM_BYTES);
  checksum.writeUInt32BE(crc32(stream));
  return checksum;
}

/** Format 1 allows a stream with no checksum after it. */
function inflate(encoded: Uint8Array): string {
  // Node's types do not know what `info` returns.
  const { buffer, engine } = inflateRawSync(encoded, {
    info: true,
    maxOutputLength: INFLATED_BYTES_MAX,
  }) as unknown as {
    buffer: Buffer;
    engine: { bytesWritten: number };
  };
  const [stream, rest] = [encoded.subarray(0, engine.bytesWritten), encoded.subarray(engine.bytesWritten)];
  if (rest.length > 0 && !checksumOf(stream).equals(rest)) throw new Error("The checksum is wrong.");
  return buffer.toString();
}

export function parse(encoded: Uint8Array | string, what: string): unknown {
  try {
    return JSON.parse(typeof encoded === "string" ? encoded : inflate(encoded));
  } catch (error) {
    throw damaged(
      what,
      codeOf(error) === "ERR_BUFFER_TOO_LARGE" ? "it inflates to over 64 MiB" : "it cannot be decoded",
    );
  }
}

export function putBlob(blobs: Blobs, key: string, value: unknown): Promise<void> {
  return blobs.put(key, deflate({ format: formatOf(value), value }));
}

export async function getBlob<T>(blobs: Pick<Blobs, "get">, key: string, schema: z.ZodMiniType<T>): Promise<T> {
  const what = `The object ${key}`;
  return validate(schema, versioned(parse(await blobs.get(key), what), what).value, what);
}

export function damaged(what: string, cause: string): WakeloopError {
  return new WakeloopError("E_DAMAGED", `${what} is damaged: ${cause}. Restore it from a backup. Nothing was changed.`);
}

/** For `catch`. Keys hold only a session's hash, so an error about what is stored cannot name it by itself. */
export function namingSession(session: string): (error: unknown) => never {
  return (error) => {
    if (!isUnreadable(error)) throw error;
    const cause = error.message.slice(`${error.code}: `.length);
    throw new WakeloopError(error.code, `The session ${JSON.stringify(session)} cannot be read. ${cause}`);
  };
}

/** Whether an error is about one stored value, and not about the way to the storage. */
export function isUnreadable(error: unknown): error is WakeloopError {
  return error instanceof WakeloopError && ["E_DAMAGED", "E_FORMAT_NEWER"].includes(error.code);
}
