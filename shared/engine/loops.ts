import { parseOrUndefined } from "../base/json.ts";
import { isRecord } from "../base/options.ts";
import { isTooDeep } from "../base/text/nesting.ts";
import type { Result } from "./outcome.ts";
import { type Call, type CallIn, modelsCalls, sinceLastMessage, type Turn } from "./state.ts";

// A model may make one failing call again and again. A call whose result changes is polling, and is left alone.

/** How often a call may fail in the same way, with nothing new in between, before the model is warned and the turn ends. */
const FAILURES = { warned: 3, max: 8 };

const WARNING = {
  text:
    "[This very call keeps failing in the same way, and will again. Do not repeat it: " +
    "try something else, or tell the person what failed. Otherwise this turn will be stopped.]",
};

/** The result of an open call of the latest round, as the model is to get it. */
export function withLoopWarning(turn: Turn, callId: string, result: Result): Result {
  if (result.status === "ok") return result;
  const settled = (call: Call): Call => (call.id === callId ? { ...call, state: "settled", result } : call);
  const rounds = roundsOf(turn).map((calls) => calls.map(settled));
  const { call, failures } = loopIn([...rounds.slice(0, -1), rounds.at(-1)?.filter(({ id }) => id === callId) ?? []]);
  return call?.id === callId && failures >= FAILURES.warned
    ? { ...result, passages: [...result.passages, WARNING] }
    : result;
}

/** The call that the turn is stuck on, if it is to end for that. */
export function stuckOn(turn: Turn): { tool: string; failures: number; problem: string } | undefined {
  const { call, failures } = loopIn(roundsOf(turn));
  return call && failures >= FAILURES.max ? { tool: call.tool, failures, problem: wordsOf(call.result) } : undefined;
}

/** Those since a person last wrote, who may have mended the cause. */
function roundsOf(turn: Turn): (readonly Call[])[] {
  return sinceLastMessage(turn).map(modelsCalls);
}

/** A failed call of the last round, and one more than the rounds that have failed since anything new came of a call. */
function loopIn(rounds: (readonly Call[])[]): { call?: CallIn<"settled">; failures: number } {
  const settled = rounds.map((calls) => calls.filter((call) => call.state === "settled"));
  const failedIn = (calls: CallIn<"settled">[] = []) => calls.find(({ result }) => result.status !== "ok");
  const call = failedIn(settled.at(-1));
  if (call === undefined) return { failures: 0 };
  const known = new Set<string>();
  let failures = 1;
  for (const calls of settled) {
    const before = known.size;
    for (const { tool, arguments: json, result } of calls)
      known.add(JSON.stringify([tool, normalised(json), wordsOf(result), result.pictures]));
    failures = known.size > before ? 1 : failures + Number(failedIn(calls) !== undefined);
  }
  return { call, failures };
}

/** Neither spacing nor the order of fields makes a call another. */
function normalised(json: string): string {
  const sorted = (_key: string, value: unknown): unknown =>
    isRecord(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
  return isTooDeep(json) ? json : JSON.stringify(parseOrUndefined(json) ?? json, sorted);
}

function wordsOf({ passages }: Result): string {
  return passages.flatMap(({ text }) => (text === WARNING.text ? [] : text)).join("\n");
}
