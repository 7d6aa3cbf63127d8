import * as z from "zod/mini";
import type { Blobs } from "../base/ports.ts";
import { fileName } from "../base/text/file-name.ts";
import type { StoredFile } from "../engine/stored-file.ts";
import { damaged, getBlob } from "./format.ts";
import type { Storage } from "./items.ts";
import { type BlobOwner, blobKey } from "./keys.ts";

// A file's object holds its bytes and nothing else, so that S3 can serve it. Its kind stands for its format version.

export const FILE_BYTES_MAX = 20 * 1024 * 1024;
export const ATTACHMENTS_MAX = 10;
export const UNKNOWN_TYPE = "application/octet-stream";

/** By its name. */
export async function typeOfFile(name: string): Promise<string | undefined> {
  return (await import("mime")).default.getType(name) ?? undefined;
}

export async function putFile(
  storage: Storage,
  owner: BlobOwner,
  { name, type, bytes }: { name: string; type: string; bytes: Uint8Array },
): Promise<StoredFile> {
  const blob = blobKey(storage, "bytes", owner);
  await storage.blobs.put(blob, bytes);
  return { name: fileName(name) || "file", type, size: bytes.length, blob };
}

/** An image or a file of any other kind of object is in base64. */
export async function getFile(
  blobs: Pick<Blobs, "get">,
  { blob, size }: { blob: string; size?: number },
): Promise<Buffer> {
  if (!blob.startsWith("bytes/")) return Buffer.from(await getBlob(blobs, blob, z.string()), "base64");
  const bytes = await blobs.get(blob);
  if (bytes.length !== (size ?? bytes.length)) throw damaged(`The object ${blob}`, "it has another size than it had");
  return Buffer.from(bytes);
}
