import { estimateTokens, sum } from "../../base/text/tokens.ts";
import { withDeadline } from "../../base/time/timers.ts";
import { turnConfig } from "../../engine/config.ts";
import type { ModelFailure, ModelReply, Prompt } from "../../engine/model.ts";
import { hasImages, promptTokens } from "../../engine/prompt/budget.ts";
import { promptDigest } from "../../engine/prompt/layout.ts";
import { afterCut, afterUsage, type Choice, choose } from "../../engine/prompt/models.ts";
import type { Range } from "../../engine/prompt/reading.ts";
import type { RequestTrace } from "../../engine/record.ts";
import { withoutThinking } from "../../engine/visible.ts";
import { failure } from "../../models/failure.ts";
import { hash } from "../../storage/keys.ts";
import type { StepDeps } from "./deps.ts";
import { charge } from "./limits.ts";
import type { CutPrompt } from "./recover.ts";
import type { Transaction } from "./transaction.ts";

/** A `/stop` is on its way, so nothing comes of the request. */
type Stopped = { kind: "stopped"; reason: string };

const STOPPED: Stopped = { kind: "stopped", reason: "a /stop ended it" };
const BROKEN_OFF: ModelFailure = { ...failure("busy", STOPPED.reason), wasStarted: true };

/**
 * Makes one request, and counts it whatever came of it. A reply that comes back has text for people to read,
 * calls that may be run or, when the model has only commented on its work so far, neither.
 */
export async function request(
  deps: StepDeps,
  tx: Transaction,
  choice: Choice,
  prompt: Prompt,
  batch?: Range,
): Promise<ModelReply | CutPrompt | Stopped> {
  const options = {
    role: choice.role,
    cacheKey: hash(deps.agent.name, tx.ref.session),
    personKey: hash(deps.agent.name, tx.turn.origin.sender.id),
    isPlain: tx.turn.isPlain === true,
    onText: prompt.purpose === "ask" ? deps.onText : undefined,
  };
  const atMs = deps.ports.clock.now();
  const result = await withDeadline(deps.ports.clock, deps.deadlineMs, (late) =>
    untilStopped(deps, late, (signal) => deps.model(prompt, { ...options, signal })),
  );
  const ms = deps.ports.clock.now() - atMs;
  const usable =
    result.kind === "failure" ? result : (cutPrompt(deps, choice, prompt, result) ?? judge(prompt, result));
  // Notes and summaries start nothing, so those that are paid for are kept.
  const isStopped =
    prompt.purpose === "ask"
      ? await deps.interrupt?.isDue()
      : result.kind === "failure" && deps.interrupt?.signal.aborted;
  const judged = isStopped ? STOPPED : usable;
  await account(deps, tx, choice, prompt, result, {
    atMs,
    ms,
    digest: promptDigest(prompt),
    turn: tx.turn.seq,
    batch: batch && [batch.from, batch.to],
    failure: judged.kind === "reply" ? undefined : judged.reason,
  });
  return judged;
}

function untilStopped(
  { interrupt }: StepDeps,
  late: AbortSignal,
  ask: (signal: AbortSignal) => Promise<ModelReply | ModelFailure>,
): Promise<ModelReply | ModelFailure> {
  if (interrupt === undefined) return ask(late);
  if (interrupt.signal.aborted) return Promise.resolve(failure("busy", STOPPED.reason));
  const signal = AbortSignal.any([late, interrupt.signal]);
  return new Promise((resolve, reject) => {
    signal.addEventListener("abort", () => interrupt.signal.aborted && resolve(BROKEN_OFF));
    ask(signal).then(resolve, reject);
  });
}

/** An answer to a part of the prompt is no answer, so it counts as the refusal that a stricter server would give. */
function cutPrompt({ ports }: StepDeps, choice: Choice, prompt: Prompt, reply: ModelReply): CutPrompt | undefined {
  const reported = reply.usage?.inputTokens ?? 0;
  const windowTokens = reply.isPromptWhole ? undefined : afterCut(prompt, reported);
  if (windowTokens === undefined) return undefined;
  const reason = `it read only ${reported} of about ${promptTokens(prompt)} tokens`;
  ports.warn(
    `The server of the ${choice.role} cut the prompt: ${reason}. This session keeps to ${windowTokens} until /new. ` +
      `Raise the server's context length (OLLAMA_CONTEXT_LENGTH for Ollama), and set ${choice.role}.contextTokens to it.`,
  );
  return { ...failure("overflow", reason), windowTokens };
}

function judge(prompt: Prompt, result: ModelReply): ModelReply | ModelFailure {
  const text = withoutThinking(result.answer ?? result.text);
  // The arguments of a reply that was cut off may be valid JSON and still not be what the model meant.
  const calls = result.cut || prompt.purpose !== "ask" ? [] : result.calls;
  const isComment = prompt.purpose === "ask" && !result.cut && result.answer === "" && result.text.trim() !== "";
  if (text !== "" || calls.length > 0 || isComment) return { ...result, text, calls };
  return result.cut
    ? failure("refused", "its reply was cut off, by a filter or by maxOutputTokens, before it said anything")
    : failure("garbled", "its reply was empty");
}

async function account(
  deps: StepDeps,
  tx: Transaction,
  choice: Choice,
  prompt: Prompt,
  result: ModelReply | ModelFailure,
  trace: RequestTrace,
): Promise<void> {
  const made = { purpose: prompt.purpose, role: choice.role, request: trace };
  if (result.kind === "failure" && result.usage === undefined && !result.wasStarted)
    return tx.add({ kind: "unanswered", ...made });
  const estimated = promptTokens(prompt);
  const written =
    result.kind === "reply"
      ? [result.text, JSON.stringify(result.opaque?.fields ?? ""), ...result.calls.map((call) => call.arguments)]
      : [];
  const guess = {
    inputTokens: Math.ceil(estimated * choice.calibration.density),
    outputTokens: sum(written, estimateTokens),
  };
  // No prompt is free, so a server that reports 0 has not counted.
  const usage = result.usage && result.usage.inputTokens > 0 ? result.usage : undefined;
  const counted = usage ?? { ...guess, outputTokens: Math.max(guess.outputTokens, result.usage?.outputTokens ?? 0) };
  tx.add({ kind: "spent", ...made, usage: counted, isEstimate: !usage || undefined });
  // Before the commit, because a step that then loses its race has still paid.
  await charge(deps, counted.inputTokens + counted.outputTokens, tx.turn.origin.sender.id);

  // Another request of this step may have taught something already.
  const current = {
    ...choice,
    calibration: choose(turnConfig(deps.agent, tx.state), tx.state, prompt.purpose).calibration,
  };
  const calibration = usage && !hasImages(prompt) ? afterUsage(current, estimated, usage.inputTokens) : undefined;
  if (calibration !== undefined) tx.add({ kind: "calibrated", calibration });
}
