import * as z from "zod/mini";
import { asTool, defineTool, type Tool } from "../../agent/define-tool.ts";
import { toolReturn } from "../../agent/tool-return.ts";
import type { Blobs } from "../../base/ports.ts";
import { decodeText } from "../../base/text/decode.ts";
import { pagesOf } from "../../base/text/pdf.ts";
import { render } from "../../base/text/render.ts";
import { ATTACHED_FILE } from "../../engine/state.ts";
import { getBlob } from "../../storage/format.ts";

/** Shorter text stays in later prompts whole. Longer text collapses to its name, and can be reopened. */
const KEEP_CHARS_MAX = 4000;

/** Extracts the text of a file that `step` has stored. No model is offered it. */
export function attachedFileTool(blobs: Blobs): Tool {
  const tool = defineTool({
    name: "attached_file",
    description: "Read a file that came with a message.",
    idempotent: true,
    async *run(input, { signal }) {
      const { name, mediaType, blob } = input as Record<"name" | "mediaType" | "blob", string>;
      const bytes = Buffer.from(await getBlob(blobs, blob, z.string()), "base64");
      const text =
        mediaType === "application/pdf"
          ? await textOfPdf(name, bytes, signal)
          : (await decodeText(bytes)).replaceAll("\r\n", "\n");
      const summary = text.length > KEEP_CHARS_MAX ? `The attached file ${name}` : undefined;
      yield toolReturn(`[The text of ${name}]\n${text.trim() ? text : "(It holds no text.)"}`, {
        category: "map",
        summary,
      });
    },
  });
  return { ...asTool(tool), name: ATTACHED_FILE };
}

async function textOfPdf(name: string, bytes: Uint8Array, signal: AbortSignal): Promise<string> {
  const pages: string[] = [];
  try {
    for await (const page of pagesOf(bytes, signal)) pages.push(page);
  } catch (error) {
    throw new Error(`${name} could not be opened (${render(error)}). Tell the person.`);
  }
  if (pages.join("").trim() === "")
    throw new Error(`${name} holds no text, and may be a scan. Ask for its pages as images.`);
  return pages.map((page, index) => `[Page ${index + 1}]\n${page}`).join("\n\n");
}
