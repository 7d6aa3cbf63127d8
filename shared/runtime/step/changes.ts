import { trackedValues } from "../../agent/values.ts";
import { abridge } from "../../base/text/cut.ts";
import { render } from "../../base/text/render.ts";
import type { Changes } from "../../engine/changes.ts";
import type { Origin } from "../../engine/input.ts";
import { hasOpenCalls, latestCalls, messagesOf, stateOf } from "../../engine/state.ts";
import { textMessage } from "../../engine/text-message.ts";
import type { StepContext } from "./context.ts";
import type { Draft } from "./draft.ts";

/**
 * Applies the changes of a round's calls once the last of them has ended, in the order in which the model made
 * the calls. So every call of a round starts from the same state, and how long each took makes no difference.
 */
export function mergeRound(ctx: StepContext, draft: Draft): void {
  const proposals = draft.state.turn?.proposals ?? [];
  if (proposals.length === 0 || hasOpenCalls(draft.state)) return;
  for (const { id, tool } of latestCalls(draft.state)) {
    const proposal = proposals.find(({ callId }) => callId === id);
    if (proposal !== undefined) applyChanges(ctx, draft, tool, proposal.changes);
  }
  draft.add({ kind: "merged" });
}

/** Signals' handlers run here, once. The log keeps what they did, so a fold never runs a tool's code. */
export function applyChanges(ctx: StepContext, draft: Draft, tool: string, { state, scratch, signals }: Changes): void {
  if (state.length + scratch.length > 0) draft.add({ kind: "changed", tool, state, scratch });
  for (const { name, payload } of signals) {
    for (const listener of ctx.agent.tools) {
      if (listener.on === undefined || !Object.hasOwn(listener.on, name)) continue;
      const tracked = trackedValues("state", stateOf(draft.state, listener.name), listener.state);
      try {
        listener.on[name]?.(structuredClone(payload), { state: tracked.values });
      } catch (error) {
        ctx.ports.warn(`The handler of ${listener.name} for "${name}" changed nothing:`, {
          quoted: abridge(render(error), 100),
        });
        continue;
      }
      draft.add({ kind: "changed", tool: listener.name, state: tracked.changes(), scratch: [] });
    }
  }
}

/**
 * The ids follow from `sourceId`, so a message that is sent twice is admitted once.
 * Those of a call that succeeded despite a `/stop` still go, but with no hops left, so that the chain ends.
 */
export function post(
  ctx: StepContext,
  draft: Draft,
  sourceId: string,
  origin: Origin,
  { posts }: Changes,
  isStopped = false,
): void {
  const [first] = draft.state.turn ? messagesOf(draft.state.turn) : [];
  const { halts, haltedAtMs: allAtMs } = draft.state;
  const haltedAtMs = halts?.find(({ senderId }) => senderId === origin.sender.id)?.atMs ?? allAtMs;
  const chainAtMs = first?.chainAtMs ?? first?.atMs ?? (isStopped ? haltedAtMs : undefined) ?? ctx.ports.clock.now();
  for (const [index, { session, text }] of posts.entries()) {
    draft.add({
      kind: "posted",
      session,
      post: {
        ...textMessage(`${sourceId}_${index}`, text, ctx.ports.clock.now()),
        sender: origin.sender,
        replyTo: null,
        hops: isStopped ? ctx.agent.limits.hops : origin.hops + 1,
        chain: origin.chain ?? draft.state.turn?.id,
        from: draft.ref.session,
        chainAtMs,
        untrusted: draft.state.isTainted || undefined,
      },
    });
  }
}
