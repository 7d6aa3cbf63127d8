import { isDeepStrictEqual } from "node:util";
import * as z from "zod/mini";
import { parseOrUndefined } from "../../base/json.ts";
import { isRecord } from "../../base/options.ts";
import { BodyDecoder } from "../../base/text/body-decoder.ts";
import { count } from "../../base/text/cut.ts";

/** Looser than the SDK's, which would lose the result of a finished call for one block that it does not know. */
export const Result = z.object({
  content: z.nullish(z.array(z.unknown())),
  structuredContent: z.optional(z.unknown()),
  isError: z.nullish(z.boolean()),
});
export type Result = z.infer<typeof Result>;

export async function textOf({ content, structuredContent }: Result): Promise<string> {
  const blocks = (content ?? []).filter(isRecord);
  const texts = await Promise.all(blocks.map(blockText));
  if (!repeats(structuredContent, blocks, texts)) texts.push(JSON.stringify(structuredContent, withoutBytes(blocks)));
  return texts.filter((text) => text !== "").join("\n\n");
}

/** The bytes of its images, whether they are blocks or resources. */
export function imagesOf({ content }: Result): Buffer[] {
  return (content ?? []).filter(isRecord).flatMap((block) => {
    const base64 = imageIn(block);
    return base64 === undefined ? [] : [Buffer.from(base64, "base64")];
  });
}

/** An SVG is text, and is read as that. */
function imageIn({ type, data, resource }: Record<string, unknown>): string | undefined {
  const { mimeType, blob } = type === "resource" && isRecord(resource) ? resource : {};
  const base64 = type === "image" ? data : /^image\/(?!svg)/.test(String(mimeType)) && blob;
  return typeof base64 === "string" ? base64 : undefined;
}

async function blockText(block: Record<string, unknown>): Promise<string> {
  const { type, text, data, mimeType, uri, name, description, resource } = block;
  if (type === "text" && typeof text === "string") return text;
  if (imageIn(block) !== undefined) return isRecord(resource) ? label("resource", resource.uri, resource.mimeType) : "";
  if (type === "image" || type === "audio") return label(`${type}, not shown`, mimeType, sizeOf(data));
  if (type === "resource_link") return label("link", uri, name, mimeType, description);
  if (type === "resource" && isRecord(resource)) return resourceText(resource);
  return label("content of an unknown kind, not shown", type);
}

async function resourceText({ uri, mimeType, text, blob }: Record<string, unknown>): Promise<string> {
  const heading = label("resource", uri, mimeType);
  if (typeof text === "string") return `${heading}\n${text}`;
  const decoder = new BodyDecoder(typeof mimeType === "string" ? mimeType : "");
  const decoded = typeof blob === "string" ? await decoder.decode(Buffer.from(blob, "base64")) : undefined;
  if (decoded !== undefined) return `${heading}\n${decoded}`;
  return label("resource, not shown", uri, mimeType, sizeOf(blob));
}

function label(kind: string, ...details: unknown[]): string {
  return `[${kind}: ${details.filter((detail) => typeof detail === "string" && detail !== "").join(", ")}]`;
}

function sizeOf(base64: unknown): string | undefined {
  return typeof base64 === "string" ? count(Buffer.byteLength(base64, "base64"), "byte") : undefined;
}

/** Most servers send the same thing both ways, whole or wrapped in one field, and the model should pay for it once. */
function repeats(structured: unknown, blocks: unknown[], texts: string[]): boolean {
  if (structured === undefined || structured === null) return true;
  const fields = isRecord(structured) ? Object.values(structured) : [];
  const forms = fields.length === 1 ? [structured, ...fields] : [structured];
  const shown = [blocks, ...texts, ...texts.map(parseOrUndefined)];
  return forms.some((form) => shown.some((each) => isDeepStrictEqual(form, each)));
}

function withoutBytes(blocks: Record<string, unknown>[]): (key: string, value: unknown) => unknown {
  const bytes = blocks.map(({ data, resource }) => (isRecord(resource) ? resource.blob : data)).filter(Boolean);
  return (_key, value) => (bytes.includes(value) ? "(not shown)" : value);
}
