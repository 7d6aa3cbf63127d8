import * as z from "zod/mini";
import { Pair } from "../agent/values.ts";
import { count } from "../base/text/cut.ts";
import { estimateTokens, sum } from "../base/text/tokens.ts";
import { Files, ListedFile } from "./stored-file.ts";

/** Text for the model. Once its turn has ended, the model sees the `summary` in its place, if there is one. */
export const ResultPart = z.object({ text: z.string(), summary: z.optional(z.string()) });
export type ResultPart = z.infer<typeof ResultPart>;

/** One value that a tool yielded or, where that is longer than a page, a stretch of it. */
export const OutputSegment = z.extend(ResultPart, {
  /** The value's place among all that the call yielded, from 0. */
  order: z.number(),
  /** The value goes on in the next piece. */
  more: z.optional(z.literal(true)),
});
export type OutputSegment = z.infer<typeof OutputSegment>;

/**
 * Values of any total size: pages of pieces in blobs, then a few pieces inline.
 * A place in a paged output is an offset, in UTF-16 units, into all its texts laid end to end.
 */
export const PagedOutput = z.object({
  pages: z.array(z.object({ key: z.string(), chars: z.number() })),
  tail: z.array(OutputSegment),
  values: z.number(),
  chars: z.number(),
  tokens: z.number(),
});
export type PagedOutput = z.infer<typeof PagedOutput>;

/** Images that a tool gave, each in a blob. */
const Pictures = z.optional(z.array(z.object({ mediaType: z.string(), blob: z.string() })));

export const Status = z.enum(["ok", "error", "timeout", "refused", "cancelled", "unknown"]);
export type Status = z.infer<typeof Status>;

/** What a call does to its session. It travels with the outcome, and is committed with it or not at all. */
export const Changes = z.object({
  state: z.array(Pair),
  scratch: z.array(Pair),
  signals: z.array(z.object({ name: z.string(), payload: z.optional(z.unknown()) })),
  posts: z.array(z.object({ session: z.string(), text: z.string() })),
});
export type Changes = z.infer<typeof Changes>;

/** What a script's first run was shown, and so what each later run must be. */
export const ScriptStart = z.object({ atMs: z.number(), files: z.array(ListedFile) });
export type ScriptStart = z.infer<typeof ScriptStart>;

/** What a tool has returned in place of a result. Its call stays open until that comes. */
const Parks = z.discriminatedUnion("on", [
  /** `sinceMs` is when the tool began. */
  z.object({ on: z.literal("event"), key: z.optional(z.string()), timeoutSeconds: z.number(), sinceMs: z.number() }),
  z.object({ on: z.literal("agent"), task: z.string() }),
  z.object({ on: z.literal("human"), reason: z.string() }),
  z.object({
    on: z.literal("calls"),
    calls: z.array(z.object({ tool: z.string(), arguments: z.string() })),
    script: ScriptStart,
  }),
]);
export type Parks = z.infer<typeof Parks>;

/** How a call ended, and all that it produced. */
export const Outcome = z.object({
  status: Status,
  /** What went wrong, in words for the model. */
  problem: z.optional(z.string()),
  /** A limit that the call ran into, in words for the person. */
  limit: z.optional(z.string()),
  untrusted: z.optional(z.literal(true)),
  personal: z.optional(z.literal(true)),
  /** It has read something that was kept, and that outside content may have chosen. */
  isDoubtful: z.optional(z.literal(true)),
  /** The parts of its output that the tool has marked as trusted. */
  marked: z.optional(z.string()),
  /** What `afterTool` did to its output, if anything. */
  hooked: z.optional(z.enum(["changed", "failed"])),
  parks: z.optional(Parks),
  /** After a wait: what the tool had yielded before it, and the tokens that a sub-agent used. */
  lead: z.optional(z.array(ResultPart)),
  delegatedTokens: z.optional(z.number()),
  changes: z.optional(Changes),
  results: z.optional(PagedOutput),
  chunks: z.optional(PagedOutput),
  /** What the tool returned after yielding. */
  closing: z.optional(ResultPart),
  pictures: Pictures,
  files: Files,
});
export type Outcome = z.infer<typeof Outcome>;

/** What the model is given for a call: its outcome, brought down to a size that fits. */
export const Result = z.object({
  status: Status,
  passages: z.array(ResultPart),
  /** Set if the call's claim holds its output. It says how much of that the passages show. */
  stored: z.optional(z.enum(["in-full", "in-part"])),
  chunks: z.optional(z.object({ read: z.number(), total: z.number() })),
  pictures: Pictures,
  files: Files,
});
export type Result = z.infer<typeof Result>;

export const StoredOutput = z.object({
  results: z.optional(PagedOutput),
  chunks: z.optional(PagedOutput),
  closing: z.optional(ResultPart),
  pictures: Pictures,
  files: Files,
  marked: z.optional(z.string()),
  values: z.number(),
  bytes: z.number(),
});

export type StoredOutput = z.infer<typeof StoredOutput>;

/** A paged output of values that are in memory anyway. */
export function inlineOutput(texts: string[]): PagedOutput {
  return {
    pages: [],
    tail: texts.map((text, order) => ({ text, order })),
    values: texts.length,
    chars: sum(texts, (text) => text.length),
    tokens: sum(texts, estimateTokens),
  };
}

/** A value, or the stretch of it that lies in the range asked for. */
export interface Section extends ResultPart {
  order: number;
  /** Whether the value's last character is here. */
  ends: boolean;
  /** On the first section, if it starts within a diff: the lines that say where. */
  leadIn?: string;
}

/** Whether the model will in time see less than this output, however much room there is, and so may reopen it. */
export function outlastsLog({ results, chunks, closing }: Outcome): boolean {
  const pieces = [...(results?.tail ?? []), closing];
  return chunks !== undefined || Boolean(results?.pages.length) || pieces.some((piece) => piece?.summary !== undefined);
}

/** The `limit` of a call that would have woken the agent once too often. */
export function hopLimit(hops: number): string {
  return `The agent has woken itself ${count(hops, "time")} in a row, which is its limit. Write to it, or raise limits.hops.`;
}
