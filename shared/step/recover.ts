import type { FailureClass, ModelFailure, Prompt } from "../model/model.ts";
import { hasImages, promptTokens } from "../prompt/budget.ts";
import { afterOverflow, type Choice } from "../prompt/models.ts";
import { backoffMs } from "../time/timers.ts";
import type { StepContext } from "./context.ts";
import type { Draft } from "./draft.ts";
import { NOTICES } from "./notices.ts";
import { endTurn, say } from "./turn.ts";

/** With the backoff, seven span a little over a minute, which outlasts a per-minute rate limit. */
const TRIES_MAX: Partial<Record<FailureClass, number>> = { busy: 7, garbled: 3 };
const WAIT_MS_MAX = 60 * 60 * 1000;
/** With another model to turn to, the person is not kept waiting for this one. */
const PATIENCE = { tries: 2, waitMs: 10_000 };

/** Changes the request, turns to another model, sets a time to try again, or ends the turn. */
export function recover(ctx: StepContext, draft: Draft, choice: Choice, prompt: Prompt, failure: ModelFailure): void {
  const { reason } = failure;
  const tries = (draft.turn.retry?.failures ?? 0) + 1;
  const waitMs = Math.max(backoffMs(tries), failure.retryAfterMs ?? 0);
  const triesMax = TRIES_MAX[failure.class] ?? 1;
  if (
    adapt(ctx, draft, choice, prompt, failure, tries >= Math.min(triesMax, PATIENCE.tries) || waitMs > PATIENCE.waitMs)
  )
    return;

  if (tries < triesMax && waitMs <= WAIT_MS_MAX) {
    draft.add({ kind: "model-failed", reason, retryAtMs: ctx.ports.clock.now() + waitMs });
    return;
  }
  if (failure.class === "overflow") forgetWindow(draft, choice);
  // A schedule's run that fails leaves nothing in the history.
  const isKept = draft.turn.origin.run === undefined;
  endTurn(ctx, draft, NOTICES.modelFailed(failure, tries, choice.role));
  if (failure.class === "policy" && isKept) draft.add({ kind: "withheld" });
}

/** A window that was shrunk in vain would fail every later turn too, even after the cause has gone. */
export function forgetWindow(draft: Draft, { calibration: { windowTokens, ...calibration } }: Choice): void {
  if (windowTokens !== undefined) draft.add({ kind: "calibrated", calibration });
}

/** Servers refuse images with any status. A rate limit may name them too, and passes by itself. */
function isAboutImages({ class: kind, reason, retryAfterMs }: ModelFailure): boolean {
  if (kind === "refused" || reason.startsWith("HTTP 413")) return true;
  if (kind === "key" || kind === "credit" || retryAfterMs !== undefined || reason.startsWith("HTTP 429")) return false;
  return /(?<![\w-])(image|vision|multimodal)/i.test(reason);
}

/** Drafts a change after which the next request is worth making at once. Each can be made only so often. */
export function adapt(
  ctx: StepContext,
  draft: Draft,
  choice: Choice,
  prompt: Prompt,
  failure: ModelFailure,
  maySwitch: boolean,
): boolean {
  const { reason } = failure;
  const calibration = failure.class === "overflow" ? afterOverflow(choice, promptTokens(prompt)) : undefined;
  if (hasImages(prompt) && isAboutImages(failure)) {
    draft.add({ kind: "stripped", what: "images" });
    say(ctx, draft, draft.turn.origin.replyTo, NOTICES.imagesRefused(reason));
  } else if (calibration !== undefined) {
    draft.add({ kind: "calibrated", calibration });
  } else if (failure.class === "state" && !draft.turn.isPlain) {
    draft.add({ kind: "stripped", what: "opaque" });
  } else if (maySwitch && choice.next !== undefined && failure.class !== "policy") {
    ctx.ports.warn(`The ${choice.role} failed, so this turn goes on with the ${choice.next}:`, { quoted: reason });
    draft.add({ kind: "fell-back", from: choice.role, reason });
  } else {
    return false;
  }
  return true;
}
