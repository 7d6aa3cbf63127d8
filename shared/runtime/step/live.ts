import type { Preview } from "../../agent/courier.ts";
import { head } from "../../base/text/cut.ts";
import { whileTicking } from "../../base/time/timers.ts";
import { withoutLinks } from "../../channels/addresses.ts";
import type { Address } from "../../engine/input.ts";
import { digestOf } from "../../engine/seen.ts";
import { callsIn, hasOpenCalls } from "../../engine/state.ts";
import { progressLine } from "../../engine/view.ts";
import { withoutThinking } from "../../engine/visible.ts";
import { readStatuses, readTurnView, type TurnView, writeTurnView } from "../../storage/live.ts";
import { HINT_MS } from "../../storage/queue/send.ts";
import type { StepContext } from "./context.ts";
import type { Draft } from "./draft.ts";
import { destinationOf, lineTo } from "./line.ts";

// What the person sees of a turn before its reply. None of it is in the log, and no failure here reaches the turn.

const TICK_MS = 1000;
/** Telegram drops a draft that is not renewed for 30 s. */
const RENEW_MS = 20_000;
/** A preview that failed may still have been posted, and each new try would post another. */
const AFTER_FAILURE_MS = 30_000;
/** Keeps the item small enough never to need a blob. */
const DRAFT_TOKENS_MAX = 8000;

/** Runs the model's work, and beside it shows typing, the reading so far and, after a second, the answer so far. */
export function whileShowing(ctx: StepContext, draft: Draft, work: (ctx: StepContext) => Promise<void>): Promise<void> {
  const { ports } = ctx;
  const { replyTo: to, run } = draft.turn.origin;
  // A schedule's run may well end in silence.
  if (run !== undefined) return work(ctx);
  const reading =
    callsIn(draft.state, "reading").some(({ notes }) => notes.length > 0) && progressLine(draft.state, new Map());
  const startMs = ports.clock.now();
  let [written, typingAtMs] = ["", startMs];
  // While the log still has a call running, even an empty view tells its readers that the call is over.
  let shown = to === null && hasOpenCalls(draft.committed) ? undefined : "";

  const tick = async (): Promise<void> => {
    if (to !== null && ports.clock.now() >= typingAtMs) {
      typingAtMs = ports.clock.now() + HINT_MS;
      await showTyping(ctx, draft, to);
    }
    const text = ports.clock.now() - startMs < TICK_MS ? "" : withoutThinking(written);
    if (to !== null && (text || reading))
      return preview(ctx, draft, to, text ? "answer" : "progress", text || reading || "");
    const visible = head(text, DRAFT_TOKENS_MAX);
    if (visible === shown) return;
    shown = visible;
    await writeTurnView(ports, draft.ref, { seq: draft.committed.seq, draft: visible });
  };
  const onText = (text: string): void => {
    written = text;
  };
  const safely = (): Promise<number> =>
    tick().then(
      () => TICK_MS,
      () => TICK_MS,
    );
  return whileTicking(ports.clock, to === null ? TICK_MS : 0, safely, () => work({ ...ctx, onText }));
}

/** On a hint from `tool`, which holds no channel's token. */
export async function showCalls(ctx: StepContext, draft: Draft): Promise<void> {
  const to = draft.state.turn?.origin.replyTo;
  const running = callsIn(draft.state, "running").map(({ id }) => id);
  if (!to || running.length === 0) return;
  try {
    await showTyping(ctx, draft, to);
    const statuses = await readStatuses(ctx.ports, draft.ref, running);
    if (statuses.size > 0) await preview(ctx, draft, to, "progress", progressLine(draft.state, statuses) ?? "");
  } catch {
    // Another hint follows.
  }
}

/** Once the reply has been sent, or the turn is over without one. If this fails, the next reply's turn tries again. */
export async function clearPreview(ctx: StepContext, draft: Draft): Promise<void> {
  const to = draft.state.address;
  const line = lineTo(ctx, to?.channel);
  if (to && line?.courier.stopTyping)
    await line.attempt((own) => line.courier.stopTyping?.(destinationOf(draft.state, to), own));
  if (line?.courier.clearPreview === undefined) return;
  const { preview: shown } = await readTurnView(ctx.ports, draft.ref).catch((): TurnView => ({}));
  if (shown?.handle === undefined) return;
  if (await takeAway(ctx, draft, shown)) await writeTurnView(ctx.ports, draft.ref, {}).catch(() => {});
}

/** False if the courier failed. */
async function takeAway(
  ctx: StepContext,
  draft: Draft,
  { to, handle }: NonNullable<TurnView["preview"]>,
): Promise<boolean> {
  const line = lineTo(ctx, to.channel);
  if (handle === undefined || line === undefined) return true;
  const isGone = await line.attempt(async (own) => {
    await line.courier.clearPreview?.(destinationOf(draft.state, to), handle, own);
    return true;
  });
  return isGone ?? false;
}

async function showTyping(ctx: StepContext, draft: Draft, to: Address): Promise<void> {
  const line = lineTo(ctx, to.channel);
  if (line?.courier.typing) await line.attempt((own) => line.courier.typing?.(destinationOf(draft.state, to), own));
}

async function preview(
  ctx: StepContext,
  draft: Draft,
  to: Address,
  kind: Preview["kind"],
  text: string,
): Promise<void> {
  const { ports } = ctx;
  const line = lineTo(ctx, to.channel);
  if (line?.courier.preview === undefined) return;

  const { preview: last } = await readTurnView(ports, draft.ref);
  const [digest, atMs] = [digestOf(text), ports.clock.now()];
  const isHere = last?.to.target === to.target;
  if (last && isHere && (atMs < last.nextAtMs || (digest === last.digest && atMs < last.atMs + RENEW_MS))) return;
  if (last && !isHere) await takeAway(ctx, draft, last);

  const known = isHere ? last?.handle : undefined;
  // Half an address cannot be judged, so where an answer's links are defused a preview has none.
  const shown = line.courier.defuseLinks && draft.state.isTainted ? withoutLinks(text) : text;
  const { handle = known, waitMs = 0 } = (await line.attempt((own) =>
    line.courier.preview?.({ to: destinationOf(draft.state, to), kind, text: shown, handle: known }, own),
  )) ?? { waitMs: AFTER_FAILURE_MS };
  await writeTurnView(ports, draft.ref, {
    preview: { to, handle, digest, atMs, nextAtMs: atMs + Math.max(TICK_MS, waitMs) },
  });
}
