import { bytesIn, isSource, notShown } from "../../base/text/bytes.ts";
import { count } from "../../base/text/cut.ts";
import { mediaTypeOf } from "../../channels/media.ts";
import type { PromptImage } from "../../engine/model.ts";
import { IMAGE_BYTES_MAX, IMAGES_MAX } from "../../engine/prompt/budget.ts";
import { putBlob } from "../../storage/format.ts";
import type { Storage } from "../../storage/items.ts";
import { blobKey, type SessionName } from "../../storage/keys.ts";

/** The bytes of what a tool calls an image. A source is read only until it is known to be too large. */
export async function pictureBytes(origin: unknown): Promise<Uint8Array> {
  if (!isSource(origin)) {
    const bytes = bytesIn(origin);
    if (bytes === undefined) throw new Error('A value of the category "image" must be bytes, a Blob or a Response.');
    return bytes;
  }
  const stream = "body" in origin ? origin.body : "stream" in origin ? origin.stream() : origin;
  const chunks: Uint8Array[] = [];
  let length = 0;
  for await (const chunk of stream ?? []) {
    chunks.push(await pictureBytes(chunk));
    length += chunks.at(-1)?.length ?? 0;
    if (length > IMAGE_BYTES_MAX) break;
  }
  return Buffer.concat(chunks);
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
