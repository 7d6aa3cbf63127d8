import * as z from "zod/mini";
import { formatTraceparent, parseTraceparent, spanIdOf } from "../base/trace-context.ts";
import type { Facts } from "./transaction.ts";

/** A turn's place in a trace. Only a traced agent stores one. */
export const TurnSpan = z.object({
  traceId: z.string(),
  parentId: z.optional(z.string()),
  isSampled: z.boolean(),
  atMs: z.number(),
});
export type TurnSpan = z.infer<typeof TurnSpan>;

/** For a turn that `traceparent` has set off at this time. Without one, it begins a trace. */
export function turnSpan(
  { isTraced, newId }: Pick<Facts, "isTraced" | "newId">,
  atMs: number,
  traceparent?: string,
): TurnSpan | undefined {
  if (!isTraced) return undefined;
  const { traceId = (newId() + newId()).slice(0, 32), spanId, isSampled = true } = parseTraceparent(traceparent) ?? {};
  return { traceId, parentId: spanId, isSampled, atMs };
}

/** For whatever follows from the turn or the call with this id. */
export function traceparentOf(span: TurnSpan | undefined, id: string): string | undefined {
  return span && formatTraceparent({ ...span, spanId: spanIdOf(id) });
}
