import type { Agent } from "../../agent/define-agent.ts";
import { sum } from "../../base/text/tokens.ts";
import { turnConfig } from "../../engine/config.ts";
import { decide, type Next } from "../../engine/decide.ts";
import type { Prompt } from "../../engine/model.ts";
import { askPrompt } from "../../engine/prompt/ask.ts";
import { promptTokens } from "../../engine/prompt/budget.ts";
import { planCompaction } from "../../engine/prompt/compaction.ts";
import { toPrompt } from "../../engine/prompt/layout.ts";
import { choose } from "../../engine/prompt/models.ts";
import { sectionsOf } from "../../engine/prompt/sections.ts";
import type { SessionState } from "../../engine/state.ts";
import { holdIfPaused } from "../../storage/pause.ts";
import { advance } from "./advance.ts";
import { expireApprovals } from "./approval.ts";
import { ask } from "./ask.ts";
import { isChainSpent } from "./chain.ts";
import type { StepDeps } from "./deps.ts";
import { whileInterruptible } from "./interrupt.ts";
import { budgetsOf, charge, type TokenBudget } from "./limits.ts";
import { whileShowing } from "./live.ts";
import { NOTICES } from "./notices.ts";
import { endPreparing } from "./prepare.ts";
import { planRound, read, unread } from "./read.ts";
import type { Transaction } from "./transaction.ts";
import { endTurn, join, sharingNotice } from "./turn.ts";

type Due = Extract<Next, { kind: "ask" | "read" }>;

/** A step that has been cut off this often ends its turn. */
const CUT_OFFS_MAX = 3;

/** Drafts what a wake changes: one round of model calls, if one is due. True if the pause switch held it back. */
export async function think(deps: StepDeps, tx: Transaction, isRedelivery: boolean): Promise<boolean> {
  if (expireApprovals(deps, tx)) await advance(deps, tx);
  const next = decide(tx.state, deps.ports.clock.now());
  if (next.kind !== "ask" && next.kind !== "read") return false;
  const isHeld = await holdIfPaused(deps.ports, tx.ref);
  if (isHeld !== (tx.turn.isHeld ?? false)) tx.add({ kind: "held", isHeld });
  if (isHeld) return true;
  if (endPreparing(deps, tx)) await makeRound(deps, tx, next, isRedelivery);
  await advance(deps, tx);
  return false;
}

/**
 * If a request is what kills the process, only a record written beforehand can count it. A round of reading may be
 * many large requests, so it always gets one. An ask saves that write, and takes a redelivery for a lost request.
 */
async function makeRound(deps: StepDeps, tx: Transaction, next: Due, isRedelivery: boolean): Promise<void> {
  const { attempts, origin } = tx.turn;
  const cutOffs = attempts + Number(isRedelivery && next.kind === "ask");
  const before = await budgetsOf(deps, tx);
  const lostTokens = cutOffs > 0 ? await noteLostRound(deps, tx, next, before) : 0;
  const budgets = before.map((budget) => ({ ...budget, left: budget.left - lostTokens }));

  const isOver = await endAtLimit(deps, tx, next, budgets, cutOffs);
  if (isOver) await advance(deps, tx);
  if (cutOffs > 0 || (next.kind === "read" && !isOver)) {
    if (!isOver) tx.add({ kind: "attempted" });
    await tx.commit();
    // After the commit, so that a step which keeps failing does not charge its guess each time.
    await charge(deps, lostTokens, origin.sender.id);
  }
  if (isOver) return;
  await whileInterruptible(deps, tx, (interrupt) =>
    whileShowing({ ...deps, interrupt }, tx, (shown) =>
      next.kind === "ask" ? ask(shown, tx) : read(shown, tx, next.call, budgets),
    ),
  );
}

/** Nobody will report the usage of requests whose step died, so their prompts are counted. It returns that count. */
async function noteLostRound(deps: StepDeps, tx: Transaction, next: Due, budgets: TokenBudget[]): Promise<number> {
  const { agent } = deps;
  const { role, calibration } = choose(turnConfig(agent, tx.state), tx.state, next.kind);
  const prompts =
    next.kind === "ask"
      ? nextPrompts(agent, tx.state)
      : (await planRound(deps, tx, next.call, budgets)).reads.map(({ prompt }) => prompt);
  const inputTokens = Math.ceil(sum(prompts, promptTokens) * calibration.density);
  tx.add({ kind: "spent", purpose: next.kind, role, usage: { inputTokens, outputTokens: 0 }, isEstimate: true });
  return inputTokens;
}

/** None where the turn must first be made to fit, which takes no request. */
function nextPrompts(agent: Agent, state: SessionState): Prompt[] {
  const sections = sectionsOf(turnConfig(agent, state), state);
  const compaction = planCompaction(turnConfig(agent, state), state, sections);
  if (compaction !== undefined) return [toPrompt(compaction.layout)];
  const prompt = askPrompt(turnConfig(agent, state), state, sections);
  return promptTokens(prompt) > choose(turnConfig(agent, state), state).budget.promptTokens ? [] : [prompt];
}

/** True if a limit has ended the turn. */
async function endAtLimit(
  deps: StepDeps,
  tx: Transaction,
  next: Due,
  budgets: TokenBudget[],
  cutOffs: number,
): Promise<boolean> {
  const spent = budgets.find(({ left }) => left <= 0);
  if (spent !== undefined) {
    // What waits would fare no better today, and one notice does for all of it.
    if (spent.name !== "tokensPerTurn") join(tx, sharingNotice(tx, spent.name === "tokensPerDay"));
    const notice = NOTICES.tokenLimit(spent, next.kind === "read" ? unread(next.call) : undefined);
    endTurn(deps, tx, notice, "a token limit was reached");
  } else if (await isChainSpent(deps, tx)) {
    join(
      tx,
      sharingNotice(tx, true).filter(({ from, chain }) => from && chain === tx.turn.origin.chain),
    );
    endTurn(deps, tx, NOTICES.chainLimit(deps.agent.limits.turnsPerChain));
  } else if (cutOffs >= CUT_OFFS_MAX) {
    endTurn(deps, tx, NOTICES.crashed);
  }
  return tx.state.turn === undefined;
}
