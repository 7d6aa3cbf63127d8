import type { Preview } from "../../agent/courier.ts";
import type { Ports } from "../../base/ports.ts";
import { boundary, head } from "../../base/text/cut.ts";
import { withInterval } from "../../base/time/timers.ts";
import { withoutLinks } from "../../channels/addresses.ts";
import { destinationOf } from "../../engine/deliver.ts";
import type { Address } from "../../engine/input.ts";
import { digestOf } from "../../engine/seen.ts";
import { mayBecomeSilence, withoutToken } from "../../engine/silence.ts";
import { callsIn, isWatched, type SessionState, turnOf } from "../../engine/state.ts";
import { progressLine } from "../../engine/view.ts";
import { visibleSoFar } from "../../engine/visible.ts";
import { roundWaits, runningIn } from "../../engine/waits.ts";
import type { SessionRef } from "../../storage/keys.ts";
import { readStatuses, readTurnView, type TurnView, writeDraftTail, writeTurnView } from "../../storage/live.ts";
import type { Snapshot } from "../../storage/log.ts";
import { HINT_MS } from "../../storage/queue/send.ts";
import { clientFor } from "./channel-client.ts";
import type { StepDeps } from "./deps.ts";

// What the person sees of a turn before its reply. None of it is in the log, and no failure here reaches the turn.

const TICK_MS = 1000;
/** Telegram drops a draft that is not renewed for 30 s. */
const RENEW_MS = 20_000;
/** A preview that failed may still have been posted, and each new try would post another. */
const AFTER_FAILURE_MS = 30_000;
/** Keeps the item small enough never to need a blob. */
const DRAFT_TOKENS_MAX = 8000;

/** For a turn that a stream follows: how often its draft is looked at, and how soon after a write another may follow. */
const TAIL_LOOK_MS = 25;
const TAIL_PAUSE_MS = 175;
/** A tail reaches back over this many, which is past the latest whole draft. So any stream can join it on. */
const TAIL_WRITES = 9;

type Posted = NonNullable<TurnView["preview"]>;

/** A session, whose state may be ahead of its log. */
interface Shown {
  ref: SessionRef;
  state: SessionState;
}

/** Runs the model's work, and beside it shows typing, the reading so far and, after a second, the answer so far. */
export function whileShowing<T>(
  deps: StepDeps,
  { ref, state: committed }: Snapshot,
  state: SessionState,
  work: (onText?: (text: string) => void) => Promise<T>,
): Promise<T> {
  const [{ ports }, at] = [deps, { ref, state }];
  const { replyTo: to, run } = turnOf(state).origin;
  // A schedule's run may well end in silence.
  if (run !== undefined) return work();
  const reading = callsIn(state, "reading").some(({ notes }) => notes.length > 0) && progressLine(state, new Map());
  const startMs = ports.clock.now();
  let [written, typingAtMs] = ["", startMs];
  // While the log still has a call running, even an empty view tells its readers that the call is over.
  let shown = to === null && roundWaits(committed).length > 0 ? undefined : "";
  let posted: Posted | undefined;

  const tick = async (): Promise<void> => {
    if (to !== null && ports.clock.now() >= typingAtMs) {
      typingAtMs = ports.clock.now() + HINT_MS;
      await showTyping(deps, at, to);
    }
    const text = ports.clock.now() - startMs < TICK_MS ? "" : draftOf(written);
    if (to !== null && (text || reading)) {
      if (text) posted = await preview(deps, at, to, "answer", text, posted);
      else await preview(deps, at, to, "progress", reading || "");
      return;
    }
    const visible = head(text, DRAFT_TOKENS_MAX);
    if (visible === shown) return;
    shown = visible;
    await writeTurnView(ports, ref, { seq: committed.seq, draft: visible });
  };
  const onText = (text: string): void => {
    written = text;
  };
  // A draft would show what has yet to pass these.
  const hasDrafts = deps.agent.hooks.beforeReply === undefined && deps.agent.output === undefined;
  const safely = (): Promise<number> =>
    tick().then(
      () => TICK_MS,
      () => TICK_MS,
    );
  const showing = (): Promise<T> =>
    withInterval(ports.clock, to === null ? TICK_MS : 0, safely, () => work(hasDrafts ? onText : undefined));
  if (!hasDrafts || !isWatched(state)) return showing();
  const writeTail = tailWriter(ports, ref, committed.seq, () => written);
  return withInterval(ports.clock, TAIL_LOOK_MS, writeTail, showing);
}

function draftOf(written: string): string {
  // A provider may cut between the halves of a character.
  const soFar = visibleSoFar(written.replace(/[\uD800-\uDBFF]$/, "").toWellFormed());
  return mayBecomeSilence(soFar) ? "" : withoutToken(soFar);
}

/** A tick that writes the draft's latest stretch, if it has changed. */
function tailWriter(ports: Ports, ref: SessionRef, seq: number, read: () => string): () => Promise<number> {
  let [known, shown, ends] = ["", "", [0]];
  return async () => {
    const [startMs, written] = [ports.clock.now(), read()];
    const draft = written === known ? shown : draftOf(written);
    known = written;
    if (draft === shown) return TAIL_LOOK_MS;
    ends = [...ends, draft.length].slice(-TAIL_WRITES);
    const from = boundary(draft, Math.min(...ends));
    shown = draft;
    const tail = { seq, from, before: digestOf(draft.slice(0, from)), text: head(draft.slice(from), DRAFT_TOKENS_MAX) };
    await writeDraftTail(ports, ref, tail).catch(() => {});
    return Math.max(1, startMs + TAIL_PAUSE_MS - ports.clock.now());
  };
}

/** On a hint from `tool`, which holds no channel's token. */
export async function showCalls(deps: StepDeps, at: Shown): Promise<void> {
  const to = at.state.turn?.origin.replyTo;
  const running = runningIn(roundWaits(at.state));
  if (!to || running.length === 0) return;
  try {
    await showTyping(deps, at, to);
    const statuses = await readStatuses(deps.ports, at.ref, running);
    if (statuses.size > 0) await preview(deps, at, to, "progress", progressLine(at.state, statuses) ?? "");
  } catch {
    // Another hint follows.
  }
}

/** Once the reply has been sent, or the turn is over without one. If this fails, the next reply's turn tries again. */
export async function clearPreview(deps: StepDeps, at: Shown, to: Address): Promise<void> {
  const client = clientFor(deps, to.channel);
  if (client?.courier.stopTyping)
    await client.attempt((own) => client.courier.stopTyping?.(destinationOf(at.state, to), own));
  if (client?.courier.clearPreview === undefined) return;
  const { preview: shown } = await readTurnView(deps.ports, at.ref).catch((): TurnView => ({}));
  if (shown?.handle === undefined) return;
  if (await takeAway(deps, at, shown)) await writeTurnView(deps.ports, at.ref, {}).catch(() => {});
}

/** False if the courier failed. */
async function takeAway(deps: StepDeps, at: Shown, { to, handle }: Posted): Promise<boolean> {
  const client = clientFor(deps, to.channel);
  if (handle === undefined || client === undefined) return true;
  const isGone = await client.attempt(async (own) => {
    await client.courier.clearPreview?.(destinationOf(at.state, to), handle, own);
    return true;
  });
  return isGone ?? false;
}

async function showTyping(deps: StepDeps, at: Shown, to: Address): Promise<void> {
  const client = clientFor(deps, to.channel);
  if (client?.courier.typing) await client.attempt((own) => client.courier.typing?.(destinationOf(at.state, to), own));
}

/**
 * Gives what it has posted, which the same request passes back as `earlier`. The table is then not read again, and is
 * written only with what a later step cannot do without: a new handle, or a platform's wish to wait.
 */
async function preview(
  deps: StepDeps,
  at: Shown,
  to: Address,
  kind: Preview["kind"],
  text: string,
  earlier?: Posted,
): Promise<Posted | undefined> {
  const { ports } = deps;
  const client = clientFor(deps, to.channel);
  if (client?.courier.preview === undefined) return undefined;

  const last = earlier ?? (await readTurnView(ports, at.ref)).preview;
  const [digest, atMs] = [digestOf(text), ports.clock.now()];
  const isHere = last?.to.target === to.target;
  if (last && isHere && (atMs < last.nextAtMs || (digest === last.digest && atMs < last.atMs + RENEW_MS)))
    return earlier;
  if (last && !isHere) await takeAway(deps, at, last);

  const known = isHere ? last?.handle : undefined;
  // Half an address cannot be judged, so where an answer's links are defused a preview has none.
  const shown = client.courier.defuseLinks && at.state.isTainted ? withoutLinks(text) : text;
  const { handle = known, waitMs = 0 } = (await client.attempt((own) =>
    client.courier.preview?.({ to: destinationOf(at.state, to), kind, text: shown, handle: known }, own),
  )) ?? { waitMs: AFTER_FAILURE_MS };
  const posted = { to, handle, digest, atMs, nextAtMs: atMs + Math.max(TICK_MS, waitMs) };
  if (earlier === undefined || handle !== known || waitMs > TICK_MS)
    await writeTurnView(ports, at.ref, { preview: posted });
  return posted;
}
