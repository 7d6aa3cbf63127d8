import { asTool, defineTool, type Tool } from "../../agent/define-tool.ts";
import { toolReturn } from "../../agent/tool-return.ts";
import { messageOf } from "../../base/errors.ts";
import type { Blobs } from "../../base/ports.ts";
import { decodeDocument } from "../../base/text/decode.ts";
import { DIFF_TYPE, filesOfDiff } from "../../base/text/numbered-diff.ts";
import { DAMAGED, LOCKED, OFFICE_TYPE } from "../../base/text/office/recognise.ts";
import { textOfOffice } from "../../base/text/office/thread.ts";
import { pagesOf, TOO_LARGE } from "../../base/text/pdf.ts";
import { ATTACHED_FILE } from "../../engine/state.ts";
import { getFile } from "../../storage/files.ts";
import { loadHooks } from "../hooks/load.ts";
import type { HookScope } from "../hooks/run-hook.ts";
import { tablePreview } from "./table-preview.ts";

/** Shorter text stays in later prompts whole. Longer text collapses to its name, and can be reopened. */
const KEEP_CHARS_MAX = 4000;

const SCAN = "it holds no text and may be a scan, so please send its pages as images";

/**
 * Extracts the text of a file that `step` has stored. No model is offered it. An error is `NAME: REASON`, in words for
 * the person, and never in a parser's, which may quote the file.
 */
export function attachedFileTool(blobs: Blobs, onMessage?: HookScope): Tool {
  const tool = defineTool({
    name: "attached_file",
    description: "Read a file that came with a message.",
    idempotent: true,
    async *run(input, { signal }) {
      const { name, mediaType, blob, hasCode } = input as Record<"name" | "mediaType" | "blob" | "hasCode", string>;
      const bytes = await getFile(blobs, { blob });
      const extracted = await textOf(bytes, mediaType, signal).catch((error: unknown) => {
        signal.throwIfAborted();
        throw new Error(`${name}: ${reasonFor(messageOf(error))}`);
      });
      // `step` has put a text file through the hook before it stored it.
      const screened =
        onMessage && !mediaType.startsWith("text/")
          ? await (await loadHooks()).screenFile(onMessage, extracted)
          : { text: extracted };
      if ("problem" in screened) throw new Error(`${name}: ${screened.problem}`);
      const { text } = screened;
      const isLarge = hasCode && text.length > KEEP_CHARS_MAX;
      const preview = isLarge ? tablePreview(name, bytes.length, text, mediaType === OFFICE_TYPE) : undefined;
      if (preview !== undefined) {
        yield preview;
        return;
      }
      if (mediaType === DIFF_TYPE && text.length > KEEP_CHARS_MAX) {
        for (const file of filesOfDiff(text)) yield toolReturn(file.text, { category: "map", summary: file.heading });
        return;
      }
      const summary = text.length > KEEP_CHARS_MAX ? `The attached file ${name}` : undefined;
      yield toolReturn(`[The text of ${name}]\n${text.trim() ? text : "(It holds no text.)"}`, {
        category: "map",
        summary,
      });
    },
  });
  return { ...asTool(tool), name: ATTACHED_FILE };
}

async function textOf(bytes: Buffer, mediaType: string, signal: AbortSignal): Promise<string> {
  if (mediaType === "application/pdf") return textOfPdf(bytes, signal);
  if (mediaType === OFFICE_TYPE) return textOfOffice(bytes, signal);
  const { text, guess } = await decodeDocument(bytes);
  const note = `[Its encoding was guessed to be ${guess}. If it looks garbled, say so, and ask for it in UTF-8.]\n`;
  return (guess ? note : "") + text.replace(/\r\n?/g, "\n").replaceAll("\0", "");
}

async function textOfPdf(bytes: Uint8Array, signal: AbortSignal): Promise<string> {
  const pages: string[] = [];
  for await (const page of pagesOf(bytes, signal)) pages.push(page);
  if (pages.join("").trim() === "") throw new Error(SCAN);
  return pages
    .map((page, index) => `[Page ${index + 1}]\n${page.trim() ? page : "(It holds no text, and may be a scan.)"}`)
    .join("\n\n");
}

function reasonFor(problem: string): string {
  if (problem === TOO_LARGE || problem === SCAN) return problem;
  return problem === "No password given" ? LOCKED : DAMAGED;
}
