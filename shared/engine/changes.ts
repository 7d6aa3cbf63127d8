import { trackedValues } from "../agent/values.ts";
import { abridge } from "../base/text/cut.ts";
import { render } from "../base/text/render.ts";
import type { Origin } from "./input.ts";
import type { Changes } from "./outcome.ts";
import { doubtsOf } from "./provenance/trust.ts";
import { latestCalls, messagesOf, stateOf } from "./state.ts";
import { textMessage } from "./text-message.ts";
import type { Transaction } from "./transaction.ts";
import { traceparentOf } from "./turn-span.ts";

/**
 * Applies the changes of a round's calls once the last of them has ended, in the order in which the model made
 * the calls. So every call of a round starts from the same state, and how long each took makes no difference.
 */
export function mergeRound(tx: Transaction): void {
  const proposals = tx.state.turn?.proposals ?? [];
  if (proposals.length === 0) return;
  for (const { id, tool } of latestCalls(tx.state)) {
    const proposal = proposals.find(({ callId }) => callId === id);
    if (proposal !== undefined) applyChanges(tx, tool, proposal.changes);
  }
  tx.add({ kind: "merged" });
}

/** Signals' handlers run here, once. The log keeps what they did, so a fold never runs a tool's code. */
export function applyChanges(tx: Transaction, tool: string, { state, scratch, signals }: Changes): void {
  if (state.length + scratch.length > 0) tx.add({ kind: "changed", tool, state, scratch });
  for (const { name, payload } of signals) {
    for (const listener of tx.config.allTools) {
      if (listener.on === undefined || !Object.hasOwn(listener.on, name)) continue;
      const tracked = trackedValues("state", stateOf(tx.state, listener.name), listener.state);
      try {
        listener.on[name]?.(structuredClone(payload), { state: tracked.values });
      } catch (error) {
        tx.warn(`The handler of ${listener.name} for "${name}" changed nothing:`, {
          quoted: abridge(render(error), 100),
        });
        continue;
      }
      tx.add({ kind: "changed", tool: listener.name, state: tracked.changes(), scratch: [] });
    }
  }
}

/**
 * The ids follow from `sourceId`, so a message that is sent twice is admitted once.
 * Those of a call that succeeded despite a `/stop` still go, but with no hops left, so that the chain ends.
 */
export function post(tx: Transaction, sourceId: string, origin: Origin, { posts }: Changes, isStopped = false): void {
  const [first] = tx.state.turn ? messagesOf(tx.state.turn) : [];
  const { halts, haltedAtMs: allAtMs } = tx.state;
  const haltedAtMs = halts?.find(({ senderId }) => senderId === origin.sender.id)?.atMs ?? allAtMs;
  const chainAtMs = first?.chainAtMs ?? first?.atMs ?? (isStopped ? haltedAtMs : undefined) ?? tx.nowMs;
  const { turn, jobs } = tx.state;
  const job = jobs.find(({ call }) => call.id === sourceId);
  const traceparent = job ? job.surroundings.traceparent : turn && traceparentOf(turn.span, turn.id);
  for (const [index, { session, text }] of posts.entries()) {
    tx.add({
      kind: "posted",
      session,
      post: {
        ...textMessage(`${sourceId}_${index}`, text, tx.nowMs),
        sender: origin.sender,
        replyTo: null,
        hops: isStopped ? tx.config.limits.hops : origin.hops + 1,
        chain: origin.chain ?? tx.state.turn?.id,
        from: tx.facts.session,
        chainAtMs,
        traceparent,
        ...doubtsOf(tx.state),
      },
    });
  }
}
