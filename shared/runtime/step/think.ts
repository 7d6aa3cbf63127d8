import type { Agent } from "../../agent/define-agent.ts";
import { sum } from "../../base/text/tokens.ts";
import { decide, type Next } from "../../engine/decide.ts";
import type { Prompt } from "../../engine/model.ts";
import { askPrompt } from "../../engine/prompt/ask.ts";
import { promptTokens } from "../../engine/prompt/budget.ts";
import { planCompaction } from "../../engine/prompt/compaction.ts";
import { toPrompt } from "../../engine/prompt/layout.ts";
import { choose } from "../../engine/prompt/models.ts";
import { sectionsOf } from "../../engine/prompt/sections.ts";
import type { Conversation } from "../../engine/state.ts";
import { holdIfPaused } from "../../storage/pause.ts";
import { advance } from "./advance.ts";
import { expireApprovals } from "./approval.ts";
import { ask } from "./ask.ts";
import { isChainSpent } from "./chain.ts";
import type { StepContext } from "./context.ts";
import type { Draft } from "./draft.ts";
import { whileInterruptible } from "./interrupt.ts";
import { type Allowance, allowancesOf, charge } from "./limits.ts";
import { whileShowing } from "./live.ts";
import { NOTICES } from "./notices.ts";
import { endPreparing } from "./prepare.ts";
import { planRound, read, unread } from "./read.ts";
import { endTurn, join, sharingNotice } from "./turn.ts";

type Due = Extract<Next, { kind: "ask" | "read" }>;

/** A step that has been cut off this often ends its turn. */
const CUT_OFFS_MAX = 3;

/** Drafts what a wake changes: one round of model calls, if one is due. True if the pause switch held it back. */
export async function think(ctx: StepContext, draft: Draft, isRedelivery: boolean): Promise<boolean> {
  if (expireApprovals(ctx, draft)) await advance(ctx, draft);
  const next = decide(draft.state, ctx.ports.clock.now());
  if (next.kind !== "ask" && next.kind !== "read") return false;
  const isHeld = await holdIfPaused(ctx.ports, draft.ref);
  if (isHeld !== (draft.turn.isHeld ?? false)) draft.add({ kind: "held", isHeld });
  if (isHeld) return true;
  if (endPreparing(ctx, draft)) await makeRound(ctx, draft, next, isRedelivery);
  await advance(ctx, draft);
  return false;
}

/**
 * If a request is what kills the process, only a record written beforehand can count it. A round of reading may be
 * many large requests, so it always gets one. An ask saves that write, and takes a redelivery for a lost request.
 */
async function makeRound(ctx: StepContext, draft: Draft, next: Due, isRedelivery: boolean): Promise<void> {
  const { attempts, origin } = draft.turn;
  const cutOffs = attempts + Number(isRedelivery && next.kind === "ask");
  const before = await allowancesOf(ctx, draft);
  const lostTokens = cutOffs > 0 ? await noteLostRound(ctx, draft, next, before) : 0;
  const allowances = before.map((allowance) => ({ ...allowance, left: allowance.left - lostTokens }));

  const isOver = await endAtLimit(ctx, draft, next, allowances, cutOffs);
  if (isOver) await advance(ctx, draft);
  if (cutOffs > 0 || (next.kind === "read" && !isOver)) {
    if (!isOver) draft.add({ kind: "attempted" });
    await draft.commit();
    // After the commit, so that a step which keeps failing does not charge its guess each time.
    await charge(ctx, lostTokens, origin.sender.id);
  }
  if (isOver) return;
  await whileInterruptible(ctx, draft, (interrupt) =>
    whileShowing({ ...ctx, interrupt }, draft, (shown) =>
      next.kind === "ask" ? ask(shown, draft) : read(shown, draft, next.call, allowances),
    ),
  );
}

/** Nobody will report the usage of requests whose step died, so their prompts are counted. It returns that count. */
async function noteLostRound(ctx: StepContext, draft: Draft, next: Due, allowances: Allowance[]): Promise<number> {
  const { agent } = ctx;
  const { role, calibration } = choose(agent, draft.state, next.kind);
  const prompts =
    next.kind === "ask"
      ? nextPrompts(agent, draft.state)
      : (await planRound(ctx, draft, next.call, allowances)).reads.map(({ prompt }) => prompt);
  const inputTokens = Math.ceil(sum(prompts, promptTokens) * calibration.density);
  draft.add({ kind: "spent", purpose: next.kind, role, usage: { inputTokens, outputTokens: 0 }, isEstimate: true });
  return inputTokens;
}

/** None where the turn must first be made to fit, which takes no request. */
function nextPrompts(agent: Agent, state: Conversation): Prompt[] {
  const sections = sectionsOf(agent, state);
  const compaction = planCompaction(agent, state, sections);
  if (compaction !== undefined) return [toPrompt(compaction.layout)];
  const prompt = askPrompt(agent, state, sections);
  return promptTokens(prompt) > choose(agent, state).budget.promptTokens ? [] : [prompt];
}

/** True if a limit has ended the turn. */
async function endAtLimit(
  ctx: StepContext,
  draft: Draft,
  next: Due,
  allowances: Allowance[],
  cutOffs: number,
): Promise<boolean> {
  const spent = allowances.find(({ left }) => left <= 0);
  if (spent !== undefined) {
    // What waits would fare no better today, and one notice does for all of it.
    if (spent.name !== "tokensPerTurn") join(draft, sharingNotice(draft, spent.name === "tokensPerDay"));
    const notice = NOTICES.tokenLimit(spent, next.kind === "read" ? unread(next.call) : undefined);
    endTurn(ctx, draft, notice, "a token limit was reached");
  } else if (await isChainSpent(ctx, draft)) {
    join(
      draft,
      sharingNotice(draft, true).filter(({ from, chain }) => from && chain === draft.turn.origin.chain),
    );
    endTurn(ctx, draft, NOTICES.chainLimit(ctx.agent.limits.turnsPerChain));
  } else if (cutOffs >= CUT_OFFS_MAX) {
    endTurn(ctx, draft, NOTICES.crashed);
  }
  return draft.state.turn === undefined;
}
