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
  } else if (failure.class === "policy") {
    endTurn(ctx, draft, NOTICES.modelFailed(failure, tries));
    draft.add({ kind: "withheld" });
  } else {
    endTurn(ctx, draft, NOTICES.modelFailed(failure, tries));
  }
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
  const isAboutImages = failure.class === "refused" || /image|vision|multimodal/i.test(reason);
  const calibration = failure.class === "overflow" ? afterOverflow(choice, promptTokens(prompt)) : undefined;
  if (hasImages(prompt) && isAboutImages) {
    draft.add({ kind: "stripped", what: "images" });
    say(ctx, draft, draft.turn.origin.replyTo, NOTICES.imagesRefused(reason));
  } else if (calibration !== undefined) {
    draft.add({ kind: "calibrated", calibration });
  } else if (failure.class === "state" && !draft.turn.isPlain) {
    draft.add({ kind: "stripped", what: "opaque" });
  } else if (maySwitch && choice.next !== undefined && failure.class !== "policy") {
    ctx.ports.warn(`The ${choice.role} failed, so this turn goes on with the ${choice.next}: ${reason}`);
    draft.add({ kind: "fell-back", from: choice.role, reason });
  } else {
    return false;
  }
  return true;
}
