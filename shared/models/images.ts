import type { Blobs } from "../base/ports.ts";
import { imagesIn, type Prompt } from "../engine/model.ts";
import { IMAGE_BYTES_MAX } from "../engine/prompt/budget.ts";
import { withinImages } from "../engine/prompt/messages.ts";
import { getFile } from "../storage/files.ts";
import type { LoadedPrompt } from "./adapter.ts";

/** A request holds several copies of its body, and twice these bytes would fill `step`'s memory. */
const PROMPT_IMAGE_BYTES_MAX = 3 * IMAGE_BYTES_MAX;
/** One more than always fit, so that the largest images take a single round of requests. */
const FETCHED_AT_ONCE = 4;

/** The prompt with its images' data. The log does not know their sizes, so the oldest that do not fit are left out here. */
export async function withImageData(prompt: Prompt, blobs: Blobs): Promise<Prompt & Pick<LoadedPrompt, "imageData">> {
  const fitting = await fittingOf(prompt.messages.flatMap(imagesIn).reverse(), blobs);
  const limit = withinImages(fitting.length);
  return {
    ...prompt,
    messages: prompt.messages.toReversed().map(limit).reverse(),
    imageData: new Map(fitting.map(([blob, bytes]) => [blob, bytes.toString("base64")])),
  };
}

async function fittingOf(images: readonly { blob: string }[], blobs: Blobs): Promise<(readonly [string, Buffer])[]> {
  const fitting: (readonly [string, Buffer])[] = [];
  let total = 0;
  for (let at = 0; at < images.length; at += FETCHED_AT_ONCE) {
    const next = images.slice(at, at + FETCHED_AT_ONCE);
    for (const file of await Promise.all(
      next.map(async ({ blob }) => [blob, await getFile(blobs, { blob })] as const),
    )) {
      total += file[1].length;
      if (total > PROMPT_IMAGE_BYTES_MAX) return fitting;
      fitting.push(file);
    }
  }
  return fitting;
}
