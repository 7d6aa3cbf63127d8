import { backoffMs } from "../base/time/timers.ts";
import { type FailureClass, imagesIn, type ModelFailure, type Prompt } from "./model.ts";
import { NOTICES } from "./notices.ts";
import { hasImages, promptTokens } from "./prompt/budget.ts";
import { toMessage } from "./prompt/messages.ts";
import { afterOverflow, type Choice } from "./prompt/models.ts";
import type { Transaction } from "./transaction.ts";
import { endTurn, say } from "./turn.ts";

/** With the backoff, seven span a little over a minute, which outlasts a per-minute rate limit. */
const TRIES_MAX: Partial<Record<FailureClass, number>> = { busy: 7, garbled: 3 };
const WAIT_MS_MAX = 60 * 60 * 1000;
/** With another model to turn to, the person is not kept waiting for this one. */
const PATIENCE = { tries: 2, waitMs: 10_000 };

/** A failure, with the window that the server turned out to have if it cut the prompt in silence. */
export type CutPrompt = ModelFailure & { windowTokens?: number };

/** Changes the request, turns to another model, sets a time to try again, or ends the turn. */
export function recover(tx: Transaction, choice: Choice, prompt: Prompt, failure: CutPrompt): void {
  const { reason } = failure;
  const tries = (tx.turn.retry?.failures ?? 0) + 1;
  const waitMs = Math.max(backoffMs(tries), failure.retryAfterMs ?? 0);
  const triesMax = TRIES_MAX[failure.class] ?? 1;
  if (adapt(tx, choice, prompt, failure, tries >= Math.min(triesMax, PATIENCE.tries) || waitMs > PATIENCE.waitMs))
    return;

  if (tries < triesMax && waitMs <= WAIT_MS_MAX) {
    tx.add({ kind: "model-failed", reason, retryAtMs: tx.nowMs + waitMs });
    return;
  }
  if (failure.class === "overflow") forgetWindow(tx, choice);
  // A schedule's run that fails leaves nothing in the history.
  const isKept = tx.turn.origin.run === undefined;
  endTurn(tx, NOTICES.modelFailed(failure, tries, choice.role));
  if (failure.class === "policy" && isKept) tx.add({ kind: "withheld" });
}

/** A window that was shrunk in vain would fail every later turn too, even after the cause has gone. */
export function forgetWindow(tx: Transaction, { calibration: { windowTokens, ...calibration } }: Choice): void {
  if (windowTokens !== undefined) tx.add({ kind: "calibrated", calibration });
}

/** Servers refuse images with any status, and often do not say so. A rate limit may name them, and passes by itself. */
function mayBeAboutImages({ class: kind, reason, status, retryAfterMs }: ModelFailure): boolean {
  if (kind === "refused" || status === 413) return true;
  if (kind === "key" || kind === "credit" || retryAfterMs !== undefined || status === 429) return false;
  return /(?<![\w-])(image|vision|multimodal)/i.test(reason);
}

/** After a reply. Only that shows the images to have been the cause, so only now is the person told. */
export function confirmImagesRefused(tx: Transaction): void {
  const { hiddenImages, steps, origin } = tx.turn;
  if (hiddenImages?.steps !== steps) return;
  tx.warn("The model refused a prompt with images, and took it without them. If it takes none, set images: false.");
  if (hiddenImages.scope === "all") say(tx, origin.replyTo, NOTICES.imagesRefused);
}

/** Drafts a change after which the next request is worth making at once. Each can be made only so often. */
export function adapt(
  tx: Transaction,
  choice: Choice,
  prompt: Prompt,
  failure: CutPrompt,
  maySwitch: boolean,
): boolean {
  const { reason, windowTokens } = failure;
  const smaller = failure.class === "overflow" ? afterOverflow(choice, promptTokens(prompt)) : undefined;
  const calibration = windowTokens === undefined ? smaller : { ...choice.calibration, windowTokens };
  if (hasImages(prompt) && mayBeAboutImages(failure)) {
    // An old image is not to cost the person the one that they have just sent.
    const shown = prompt.messages.flatMap(imagesIn);
    const own = tx.turn.entries.flatMap((entry) => imagesIn(toMessage(tx.config, entry, "whole")));
    const hasPast = shown.some(({ blob }) => !own.some((image) => image.blob === blob));
    tx.add({ kind: "images-hidden", scope: hasPast ? "past" : "all" });
  } else if (calibration !== undefined) {
    tx.add({ kind: "calibrated", calibration });
  } else if (failure.class === "state" && !tx.turn.isPlain) {
    tx.add({ kind: "stripped", what: "opaque" });
  } else if (maySwitch && choice.next !== undefined && failure.class !== "policy") {
    tx.warn(`The ${choice.role} failed, so this turn goes on with the ${choice.next}:`, { quoted: reason });
    tx.add({ kind: "fell-back", from: choice.role, reason });
  } else {
    return false;
  }
  return true;
}
