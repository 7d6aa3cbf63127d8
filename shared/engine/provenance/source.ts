import * as z from "zod/mini";

/** Words that the model was shown, or that it wrote. A list of them is in the order in which that happened. */
export const Source = z.object({
  /**
   * What a person `typed` and a trusted `result` vouch for the values in them. `outside` content does not.
   * `written` are arguments that outside content may have chosen: no later result vouches for what they held.
   */
  sort: z.enum(["typed", "result", "outside", "written"]),
  /** As in "the result of lookup". */
  label: z.string(),
  text: z.string(),
  /** The sender for whom it vouches, if not for everyone. */
  senderId: z.optional(z.string()),
  tool: z.optional(z.string()),
  /** The call whose stored output is the rest of it. */
  storedAs: z.optional(z.string()),
  /** Only the identifiers of its text are left. */
  isPared: z.optional(z.literal(true)),
});
export type Source = z.infer<typeof Source>;

/** Where one guarded value came from. `source` is a label or, for a value with a `digest`, why it is not trusted. */
export const Trace = z.object({
  path: z.string(),
  shown: z.string(),
  source: z.string(),
  /** Set if it could not be traced. An approval of the call files it. */
  digest: z.optional(z.string()),
});
export type Trace = z.infer<typeof Trace>;

/** What is known of a call's arguments, and then of its result. */
export const Provenance = z.object({
  /** Outside content cannot have chosen any of its arguments. */
  isClean: z.optional(z.literal(true)),
  traces: z.optional(z.array(Trace)),
  /** Of a script that is over: the arguments of its calls that were not clean, since those calls leave the history. */
  passed: z.optional(z.string()),
  /** Its result vouches: all of it, or only the parts that its tool has `marked`. */
  vouches: z.optional(z.object({ senderId: z.optional(z.string()), marked: z.optional(z.string()) })),
});
export type Provenance = z.infer<typeof Provenance>;
