import type { ToolReturn } from "../../agent/tool-return.ts";
import { bytesIn, isSource, notShown } from "../../base/text/bytes.ts";
import { count } from "../../base/text/cut.ts";
import { fileName } from "../../base/text/file-name.ts";
import { mediaTypeOf } from "../../channels/media.ts";
import type { PromptImage } from "../../engine/model.ts";
import { IMAGE_BYTES_MAX, IMAGES_MAX } from "../../engine/prompt/budget.ts";
import type { StoredFile } from "../../engine/stored-file.ts";
import { FILE_BYTES_MAX, putFile } from "../../storage/files.ts";
import { putBlob } from "../../storage/format.ts";
import type { Storage } from "../../storage/items.ts";
import { blobKey, type SessionName } from "../../storage/keys.ts";
import { typeOfBytes } from "../file-type.ts";

// The images and files that a tool gives.

export const GIVEN_FILES_MAX = 20;

/** A source is read only until it is known to be too large. A file may also be text. */
export async function bytesOf(origin: unknown, category: "image" | "file"): Promise<Uint8Array> {
  const isFile = category === "file";
  if (!isSource(origin)) {
    const bytes = isFile && typeof origin === "string" ? Buffer.from(origin) : bytesIn(origin);
    if (bytes !== undefined) return bytes;
    throw new Error(
      `A value of the category "${category}" must be ${isFile ? "text, " : ""}bytes, a Blob or a Response.`,
    );
  }
  if (isFile && "ok" in origin && !origin.ok)
    throw new Error(`The file is a response with HTTP status ${origin.status}, so it was not sent.`);
  const stream = "body" in origin ? origin.body : "stream" in origin ? origin.stream() : origin;
  const chunks: Uint8Array[] = [];
  let length = 0;
  for await (const chunk of stream ?? []) {
    // A reader may fill the same buffer again.
    chunks.push(Buffer.from(await bytesOf(chunk, category)));
    length += chunks.at(-1)?.length ?? 0;
    if (length > (isFile ? FILE_BYTES_MAX : IMAGE_BYTES_MAX)) break;
  }
  return Buffer.concat(chunks);
}

/** Stores a call's next file, and gives the words that stand in its place. Without `file`, they say why it is not sent. */
export async function storeFile(
  storage: Storage,
  owner: SessionName,
  { origin, name: given = "", asPicture }: ToolReturn,
  earlier: number,
): Promise<{ text: string; file?: StoredFile }> {
  const [bytes, name] = [Buffer.from(origin as Uint8Array), fileName(given)];
  const refused = (why: string): { text: string } => ({ text: `[The file "${name}" was not sent or kept: ${why}.]` });
  if (bytes.length > FILE_BYTES_MAX) return refused(`it is over the limit of ${count(FILE_BYTES_MAX, "byte")}`);
  if (earlier >= GIVEN_FILES_MAX) return refused(`one call may give ${GIVEN_FILES_MAX} files`);
  const isPicture = (asPicture && /^image\/(png|jpeg)$/.test(mediaTypeOf(bytes) ?? "")) || undefined;
  const file = await putFile(storage, owner, { name, bytes, type: await typeOfBytes(name, bytes) });
  return {
    text: `[The file "${name}", of ${count(bytes.length, "byte")}, goes to the person with your answer. Write no link to it.]`,
    file: { ...file, isPicture },
  };
}

/** Stores a call's next image, and gives the words that stand in its place. Without `picture`, they say why it is not shown. */
export async function storePicture(
  storage: Storage,
  owner: SessionName,
  given: Uint8Array,
  earlier: number,
): Promise<{ text: string; picture?: PromptImage }> {
  const bytes = Buffer.from(given);
  const mediaType = mediaTypeOf(bytes);
  if (!mediaType?.startsWith("image/")) return { text: notShown("an image that is no PNG, JPEG, GIF or WebP") };
  if (bytes.length > IMAGE_BYTES_MAX) return { text: notShown(`an image of over ${count(IMAGE_BYTES_MAX, "byte")}`) };
  if (earlier >= IMAGES_MAX) return { text: notShown(`an image past the ${IMAGES_MAX} that one call may give`) };
  const blob = blobKey(storage, "output", owner);
  await putBlob(storage.blobs, blob, bytes.toString("base64"));
  return { text: `[Image ${earlier + 1}]`, picture: { mediaType, blob } };
}
