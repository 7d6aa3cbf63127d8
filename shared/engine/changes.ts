import * as z from "zod/mini";
import { Pair } from "../agent/values.ts";

/** What a call does to its session. It travels with the outcome, and is committed with it or not at all. */
export const Changes = z.object({
  state: z.array(Pair),
  scratch: z.array(Pair),
  signals: z.array(z.object({ name: z.string(), payload: z.optional(z.unknown()) })),
  posts: z.array(z.object({ session: z.string(), text: z.string() })),
});
export type Changes = z.infer<typeof Changes>;
