import { holdIfPaused } from "../control/pause.ts";
import { askPrompt } from "../prompt/ask.ts";
import { promptTokens } from "../prompt/budget.ts";
import { choose } from "../prompt/models.ts";
import { decide } from "../session/decide.ts";
import { advance } from "./advance.ts";
import { expireApprovals } from "./approval.ts";
import { ask } from "./ask.ts";
import { isChainSpent } from "./chain.ts";
import type { StepContext } from "./context.ts";
import type { Draft } from "./draft.ts";
import { allowanceOf, spend } from "./limits.ts";
import { whileShowing } from "./live.ts";
import { NOTICES } from "./notices.ts";
import { read, unread } from "./read.ts";
import { endTurn, join, sharingNotice } from "./turn.ts";

/** The delivery that would be the third recorded attempt ends the turn instead. */
const ATTEMPTS_MAX = 3;

/** Drafts what a wake changes: one round of model calls, if one is due. True if the pause switch held it back. */
export async function think(ctx: StepContext, draft: Draft, isRedelivery: boolean): Promise<boolean> {
  if (expireApprovals(ctx, draft)) await advance(ctx, draft);
  const next = decide(draft.state, ctx.ports.clock.now());
  if (next.kind !== "ask" && next.kind !== "read") return false;
  const isHeld = await holdIfPaused(ctx.ports, draft.ref);
  if (isHeld !== (draft.turn.isHeld ?? false)) draft.add({ kind: "held", isHeld });
  if (isHeld) return true;
  if (draft.turn.preparing !== undefined) draft.add({ kind: "prepared" });

  if (isRedelivery) await chargeLostRequest(ctx, draft, next.kind);
  const { allowance, carryTokensMax } = await allowanceOf(ctx, draft);
  if (allowance.left <= 0) {
    // What waits would fare no better today, and one notice does for all of it.
    if (allowance.name !== "tokensPerTurn") join(draft, sharingNotice(draft, allowance.name === "tokensPerDay"));
    endTurn(
      ctx,
      draft,
      NOTICES.tokenLimit(allowance, next.kind === "read" ? unread(next.call) : undefined),
      "a token limit was reached",
    );
  } else if (await isChainSpent(ctx, draft)) {
    join(
      draft,
      sharingNotice(draft, true).filter(({ from, chain }) => from && chain === draft.turn.origin.chain),
    );
    endTurn(ctx, draft, NOTICES.chainLimit(ctx.agent.limits.turnsPerChain));
  } else if (isRedelivery && draft.turn.attempts + 1 >= ATTEMPTS_MAX) {
    endTurn(ctx, draft, NOTICES.crashed);
  } else {
    if (isRedelivery) {
      // If the request is what kills the process, only a record written beforehand can count it.
      draft.add({ kind: "attempted" });
      await draft.commit();
    }
    await whileShowing({ ...ctx, carryTokensMax }, draft, (shown) =>
      next.kind === "ask" ? ask(shown, draft) : read(shown, draft, next.call, allowance),
    );
  }
  await advance(ctx, draft);
  return false;
}

/** The earlier delivery may have died with a request under way, and nobody will report that one's usage. */
async function chargeLostRequest(ctx: StepContext, draft: Draft, purpose: "ask" | "read"): Promise<void> {
  const { role, budget } = choose(ctx.agent, draft.state, purpose);
  const inputTokens =
    purpose === "ask"
      ? promptTokens(askPrompt(ctx.agent, draft.state, []))
      : budget.batchTokens * ctx.agent.readParallel;
  await spend(ctx, draft, { purpose, role, usage: { inputTokens, outputTokens: 0 }, isEstimate: true });
}
