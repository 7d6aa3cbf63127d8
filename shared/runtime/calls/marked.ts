import type { ToolReturn } from "../../agent/tool-return.ts";
import { fieldsAt, linesOf, segmentsOf } from "../../base/field-paths.ts";
import { parseOrUndefined } from "../../base/json.ts";
import { isTooDeep } from "../../base/text/nesting.ts";

/** For one call. It stays in the session's state, and what is past it does not vouch. */
export const MARKED_CHARS_MAX = 8 * 1024;

/** `earlier`, with the parts of this value that its tool has marked as trusted. `text` is the value as it is stored. */
export function withMarked(earlier: string | undefined, { trusted }: ToolReturn, text: string): string | undefined {
  if (!trusted || (earlier?.length ?? 0) >= MARKED_CHARS_MAX) return earlier;
  const json = /^\s*[[{]/.test(text) && !isTooDeep(text) ? parseOrUndefined(text) : undefined;
  const linesAt = (segments: string[]): string[] =>
    fieldsAt(json, segments).flatMap((field) => linesOf(field, segments.at(-1)));
  const lines =
    trusted === true
      ? json === undefined
        ? text.split("\n")
        : linesOf(json)
      : trusted.map(segmentsOf).flatMap(linesAt);
  let all = earlier ?? "";
  for (const line of lines) if (all.length + line.length < MARKED_CHARS_MAX) all += `${line}\n`;
  return all || undefined;
}
