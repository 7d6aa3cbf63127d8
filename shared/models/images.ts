import type { Blobs } from "../base/ports.ts";
import { imagesIn, type Prompt } from "../engine/model.ts";
import { IMAGE_BYTES_MAX } from "../engine/prompt/budget.ts";
import { withinImages } from "../engine/prompt/messages.ts";
import { getFile } from "../storage/files.ts";
import type { LoadedPrompt } from "./adapter.ts";

/** A request holds several copies of its body, and twice these bytes would fill `step`'s memory. */
const PROMPT_IMAGE_BYTES_MAX = 3 * IMAGE_BYTES_MAX;

/** The prompt with its images' data. The log does not know their sizes, so the oldest that do not fit are left out here. */
export async function withImageData(prompt: Prompt, blobs: Blobs): Promise<Prompt & Pick<LoadedPrompt, "imageData">> {
  const latestFirst = prompt.messages.flatMap(imagesIn).reverse();
  const files = await Promise.all(latestFirst.map(async ({ blob }) => [blob, await getFile(blobs, { blob })] as const));
  let total = 0;
  const fitting = files.filter(([, bytes]) => {
    total += bytes.length;
    return total <= PROMPT_IMAGE_BYTES_MAX;
  });
  const limit = withinImages(fitting.length);
  return {
    ...prompt,
    messages: prompt.messages.toReversed().map(limit).reverse(),
    imageData: new Map(fitting.map(([blob, bytes]) => [blob, bytes.toString("base64")])),
  };
}
