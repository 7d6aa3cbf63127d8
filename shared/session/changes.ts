import * as z from "zod/mini";

/** A key and its JSON value. In a list of changes, one with no value is a deletion. */
export const Pair = z.object({ key: z.string(), value: z.optional(z.unknown()) });
export type Pair = z.infer<typeof Pair>;

/** What a call does to its session. It travels with the outcome, and is committed with it or not at all. */
export const Changes = z.object({
  state: z.array(Pair),
  scratch: z.array(Pair),
  signals: z.array(z.object({ name: z.string(), payload: z.optional(z.unknown()) })),
  posts: z.array(z.object({ session: z.string(), text: z.string() })),
});
export type Changes = z.infer<typeof Changes>;

export function withChanges(pairs: readonly Pair[], changes: readonly Pair[]): Pair[] {
  const merged = new Map([...pairs, ...changes].map((pair) => [pair.key, pair]));
  return [...merged.values()].filter(({ value }) => value !== undefined);
}
