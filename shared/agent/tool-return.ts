import { brand, hasBrand } from "../base/brand.ts";
import { aBoolean, aString, badOption, checkOptions, oneOf, optional } from "../base/options.ts";
import { fileName } from "../base/text/file-name.ts";

/**
 * - `result`: the model gets it as part of the call's result.
 * - `map`: the model reads it once and keeps notes, so any number of them fit.
 * - `progress`: the person sees it while the tool runs, and the model never does.
 * - `image`: the bytes of a PNG, JPEG, GIF or WebP, which the model sees with the call's result.
 * - `file`: bytes or text that go to the person with the turn's answer, and join the session's files.
 */
export type Category = "result" | "map" | "progress" | "image" | "file";

export interface ToolReturnOptions {
  category?: Category;
  /** A file's name. */
  name?: string;
  /** A chat is to show this PNG or JPEG file as a picture, and may compress it for that. */
  asPicture?: boolean;
  /**
   * Says that outside content cannot choose this value or, with a list such as `["from"]`, those fields of it.
   * They then vouch for a guarded argument, whatever the rest of the result is.
   */
  trusted?: boolean | readonly string[];
  /** Stands in for the value once the model has read it, and in later turns. */
  summary?: string;
  /** Where an `idempotent` tool has got to, this value included. A resumed call finds it in `ctx.cursor`. */
  cursor?: string;
}

export interface ToolReturn<Origin = unknown> extends Readonly<ToolReturnOptions> {
  readonly origin: Origin;
  readonly category: Category;
}

const CURSOR_CHARS_MAX = 4096;

/** Wraps a value that a tool yields or returns. A bare value is a `result` with no summary. */
export function toolReturn<Origin>(origin: Origin, options: ToolReturnOptions = {}): ToolReturn<Origin> {
  checkOptions("toolReturn", options, {
    category: optional(oneOf("result", "map", "progress", "image", "file")),
    name: optional(aString),
    asPicture: optional(aBoolean),
    trusted: optional({
      expected: 'true, or a list of the value\'s fields, such as ["from"]',
      test: (value) => aBoolean.test(value) || (Array.isArray(value) && value.every(aString.test)),
    }),
    summary: optional(aString),
    cursor: optional({
      expected: `a string of up to ${CURSOR_CHARS_MAX} characters`,
      test: (cursor) => Number.isFinite(cursor) || (typeof cursor === "string" && cursor.length <= CURSOR_CHARS_MAX),
    }),
  });
  const isFile = options.category === "file";
  if (isFile && fileName(options.name ?? "") === "")
    throw badOption("toolReturn", 'a file needs a name, as in { category: "file", name: "costs.csv" }.');
  if (!isFile && (options.name ?? options.asPicture) !== undefined)
    throw badOption("toolReturn", '"name" and "asPicture" are for a file. Add category: "file", or leave them out.');
  return brand("toolReturn", { origin, ...options, category: options.category ?? "result" });
}

export function asToolReturn(value: unknown): ToolReturn {
  return hasBrand("toolReturn", value) ? (value as ToolReturn) : toolReturn(value);
}
