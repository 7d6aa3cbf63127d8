import type { Tool } from "../agent/define-tool.ts";
import { SCRIPTED } from "../base/hidden.ts";
import type { TurnConfig } from "./config.ts";
import type { Outcome, Result } from "./outcome.ts";
import { type CallContext, type CallRequest, Invocation } from "./record.ts";
import { type Call, callsIn, latestCalls, type SessionState } from "./state.ts";

// What the state says of a script's calls. `scripts.ts` has the rules.

/** Longer output stays in its claim, from which each later run reads it. */
const INLINE_CHARS_MAX = 500;

/** Deferred tools too, since a script's calls take no room in a prompt. */
export function callableIn({ tools }: TurnConfig): Tool[] {
  return tools.filter((tool) => !tool[SCRIPTED]);
}

export function isRerun({ calledBy }: CallRequest): boolean {
  return calledBy !== undefined && calledBy.run === undefined;
}

/** With its own later runs. */
export function innerCalls(state: SessionState, scriptId: string): Call[] {
  return latestCalls(state).filter(({ calledBy }) => calledBy?.id === scriptId);
}

/** What a later run is given. Undefined for the first. */
export function scriptOf(state: SessionState, { calledBy }: Pick<CallRequest, "calledBy">): CallContext["script"] {
  const script = callsIn(state, "calling").find(({ id }) => id === calledBy?.id);
  if (script === undefined) return undefined;
  const runs: NonNullable<CallContext["script"]>["runs"] = [];
  for (const call of innerCalls(state, script.id)) {
    const run = call.calledBy?.run;
    if (call.state !== "settled" || run === undefined) continue;
    runs[run] ??= [];
    runs[run].push({ ...Invocation.parse(call), rewritten: undefined, approved: undefined, result: call.result });
  }
  return { ...script.script, id: script.id, runs };
}

/** No model reads it, so it is never cut to fit or read in batches. */
export function resultForScript({ status, problem, results, chunks, closing, files }: Outcome): Result {
  if (status !== "ok") return { status, passages: [{ text: problem ?? status }] };
  const chars = (results?.chars ?? 0) + (closing?.text.length ?? 0);
  if (chunks !== undefined || results?.pages.length || chars > INLINE_CHARS_MAX)
    return { status, stored: "in-part", passages: [], files };
  const passages = [...(results?.tail ?? []), ...(closing ? [closing] : [])].map(({ text }) => ({ text }));
  return { status, passages, files };
}
