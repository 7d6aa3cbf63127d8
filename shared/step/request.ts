import { failure } from "../model/failure.ts";
import type { ModelFailure, ModelReply, Prompt } from "../model/model.ts";
import { withoutThinking } from "../model/visible.ts";
import { hasImages, promptTokens } from "../prompt/budget.ts";
import { promptDigest } from "../prompt/layout.ts";
import { afterUsage, type Choice, choose } from "../prompt/models.ts";
import type { Range } from "../prompt/reading.ts";
import type { Stamp } from "../session/record.ts";
import { hash } from "../storage/keys.ts";
import { estimateTokens, sum } from "../text/tokens.ts";
import { withDeadline } from "../time/timers.ts";
import type { StepContext } from "./context.ts";
import type { Draft } from "./draft.ts";
import { spend } from "./limits.ts";

/**
 * Makes one request, and counts it whatever came of it. A reply that comes back has text for people to read,
 * calls that may be run or, when the model has only commented on its work so far, neither.
 */
export async function request(
  ctx: StepContext,
  draft: Draft,
  choice: Choice,
  prompt: Prompt,
  batch?: Range,
): Promise<ModelReply | ModelFailure> {
  const options = {
    role: choice.role,
    cacheKey: hash(ctx.agent.name, draft.ref.session),
    personKey: hash(ctx.agent.name, draft.turn.origin.sender.id),
    isPlain: draft.turn.isPlain === true,
    onText: prompt.purpose === "ask" ? ctx.onText : undefined,
  };
  const atMs = ctx.ports.clock.now();
  const result = await withDeadline(ctx.ports.clock, ctx.deadlineMs, (signal) =>
    ctx.model(prompt, { ...options, signal }),
  );
  const judged = result.kind === "failure" ? result : judge(prompt, result);
  await account(ctx, draft, choice, prompt, result, {
    atMs,
    ms: ctx.ports.clock.now() - atMs,
    digest: promptDigest(prompt),
    turn: draft.turn.seq,
    batch: batch && [batch.from, batch.to],
    failure: judged.kind === "failure" ? judged.reason : undefined,
  });
  return judged;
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
  ctx: StepContext,
  draft: Draft,
  choice: Choice,
  prompt: Prompt,
  result: ModelReply | ModelFailure,
  stamp: Stamp,
): Promise<void> {
  const made = { purpose: prompt.purpose, role: choice.role, request: stamp };
  if (result.kind === "failure" && result.usage === undefined && !result.wasStarted)
    return draft.add({ kind: "unanswered", ...made });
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
  const hasCalls = result.kind === "reply" && result.calls.length > 0;
  await spend(ctx, draft, { ...made, usage: counted, isEstimate: !usage || undefined }, hasCalls);

  // Another request of this step may have taught something already.
  const current = { ...choice, calibration: choose(ctx.agent, draft.state, prompt.purpose).calibration };
  const calibration = usage && !hasImages(prompt) ? afterUsage(current, estimated, usage.inputTokens) : undefined;
  if (calibration !== undefined) draft.add({ kind: "calibrated", calibration });
}
