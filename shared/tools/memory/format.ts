import * as z from "zod";
import { WakeloopError } from "../../base/errors.ts";
import type { ToolContext } from "../../index.ts";

/**
 * The version on the head and on every page. Raise it for any field that an older release must not drop.
 * 1: `memory/head`, and `memory/page/N` with up to 32 memories each.
 */
export const FORMAT = 1;

// A full page of the longest texts and vectors must fit in one value of the store, which is 256 KB.
export const PAGE_MEMORIES_MAX = 32;
export const TEXT_CHARS_MAX = 500;
export const DIMENSIONS_MAX = 4096;

export const HEAD_KEY = "memory/head";
export const pageKey = (index: number): string => `memory/page/${index}`;
export const QUEUE_PREFIX = "memory/queue/";
export const WRITER_KEY = "memory/writer";

const Memory = z.object({
  id: z.string(),
  text: z.string(),
  atMs: z.number(),
  /** `bytes` is base64, of one signed byte for each dimension. */
  vector: z.object({ model: z.string(), bytes: z.base64() }).optional(),
});
export type Memory = z.infer<typeof Memory>;

export const Page = z.object({ format: z.number(), revision: z.string(), memories: z.array(Memory) });
export type Page = z.infer<typeof Page>;

/** To keep `memory`, or without it to drop the one with this id. */
export const Request = z.object({ format: z.number(), id: z.string(), memory: Memory.optional() });
export type Request = z.infer<typeof Request>;

const Change = z.object({
  page: z.number(),
  put: z.array(Memory),
  drop: z.array(z.string()),
  /** The keys of the queued requests that it answers. */
  answers: z.array(z.string()).optional(),
});
export type Change = z.infer<typeof Change>;

export const Head = z.object({
  format: z.number(),
  /** Random. A process caches the pages under it. */
  id: z.string(),
  /** Each page's, random for each change. */
  revisions: z.array(z.string()),
  /** The latest change, until its page is known to hold it. `from` is the revision that it applies to. */
  pending: Change.extend({ from: z.string().optional() }).optional(),
});
export type Head = z.infer<typeof Head>;

export type Store = Pick<ToolContext["store"], "get" | "put" | "delete" | "list">;

export async function read<Value>(
  store: Store,
  key: string,
  schema: z.ZodType<Value>,
): Promise<{ value: Value; version: string } | undefined> {
  const entry = await store.get(key);
  return entry && { value: parse(key, entry.value, schema), version: entry.version };
}

export function parse<Value>(key: string, value: unknown, schema: z.ZodType<Value>): Value {
  const format = Number((value as { format?: unknown } | null)?.format);
  if (format > FORMAT) {
    throw new WakeloopError(
      "E_FORMAT_NEWER",
      `These memories have format ${format}, and this release reads up to ${FORMAT}. Upgrade wakeloop. Nothing was changed.`,
    );
  }
  const parsed = schema.safeParse(value);
  if (!parsed.success) throw damaged(key);
  return parsed.data;
}

export function damaged(key: string): WakeloopError {
  return new WakeloopError(
    "E_DAMAGED",
    `"${key}" in the person's store is damaged or missing. Restore it from a backup. Nothing was changed.`,
  );
}
