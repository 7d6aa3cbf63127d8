import type { ModelFailure, ModelReply, Prompt } from "../model/model.ts";
import { promptTokens } from "../prompt/budget.ts";
import { estimateTokens, sum } from "../text/tokens.ts";
import { backoffMs, withDeadline } from "../time/timers.ts";
import type { StepContext } from "./context.ts";
import type { Draft } from "./draft.ts";
import { NOTICES } from "./notices.ts";
import { endTurn } from "./turn.ts";

/** With the backoff, these span a little over a minute, which outlasts a per-minute rate limit. */
const TRIES_MAX = 7;
/** A model that answers with nothing is paid for each try, and seldom changes its mind. */
const EMPTY_TRIES_MAX = 3;
const WAIT_MS_MAX = 60 * 60 * 1000;
const EMPTY = "its reply was empty";

/** Makes one request and drafts what it cost. A reply that comes back has text, or calls that may be run. */
export async function request(ctx: StepContext, draft: Draft, prompt: Prompt): Promise<ModelReply | ModelFailure> {
  const result = await withDeadline(ctx.ports.clock, ctx.deadlineMs, (signal) => ctx.model(prompt, signal));
  if (result.kind === "failure") {
    if (result.usage !== undefined) draft.add({ kind: "spent", usage: result.usage });
    return result;
  }
  const outputTokens = estimateTokens(result.text) + sum(result.calls, (call) => estimateTokens(call.arguments));
  draft.add({ kind: "spent", usage: result.usage ?? { inputTokens: promptTokens(prompt), outputTokens } });

  const text = result.text.replace(/^\s*<think>.*?(<\/think>|$)/s, "").trim();
  // The arguments of a reply that was cut off may be valid JSON and still not be what the model meant.
  const calls = result.cut ? [] : result.calls;
  if (text !== "" || calls.length > 0) return { ...result, text, calls };
  return result.cut
    ? { kind: "failure", reason: "its reply was cut off at its output limit", temporary: false }
    : emptyReply();
}

export function emptyReply(): ModelFailure {
  return { kind: "failure", reason: EMPTY, temporary: true };
}

/** Sets a time to try again, or ends the turn. */
export function fail(ctx: StepContext, draft: Draft, { reason, temporary, retryAfterMs }: ModelFailure): void {
  const tries = (draft.turn.retry?.failures ?? 0) + 1;
  const waitMs = Math.max(backoffMs(tries), retryAfterMs ?? 0);
  if (!temporary) {
    endTurn(ctx, draft, NOTICES.modelRefused(reason));
  } else if (tries >= (reason === EMPTY ? EMPTY_TRIES_MAX : TRIES_MAX) || waitMs > WAIT_MS_MAX) {
    endTurn(ctx, draft, NOTICES.modelUnavailable(reason, tries));
  } else {
    draft.add({ kind: "model-failed", reason, retryAtMs: ctx.ports.clock.now() + waitMs });
  }
}
