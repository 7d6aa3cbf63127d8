import type { ModelConfig } from "../../agent/model-options.ts";
import { askPrompt } from "../../engine/prompt/ask.ts";
import { promptTokens } from "../../engine/prompt/budget.ts";
import { planCompaction } from "../../engine/prompt/compaction.ts";
import { choose } from "../../engine/prompt/models.ts";
import { sectionsOf } from "../../engine/prompt/sections.ts";
import { addressGuard } from "./addresses.ts";
import { openFiles } from "./attachments.ts";
import { acceptCalls } from "./calls.ts";
import { compact } from "./compact.ts";
import type { StepContext } from "./context.ts";
import type { Draft } from "./draft.ts";
import { lineTo } from "./line.ts";
import { joinWhatFits, readLongMessage } from "./long-message.ts";
import { NOTICES } from "./notices.ts";
import { confirmImagesRefused, forgetWindow, recover } from "./recover.ts";
import { request } from "./request.ts";
import { taint } from "./settle.ts";
import { answerTurn, endTurn } from "./turn.ts";

const CUT_OFF = "[The model's answer was cut off here.]";

/** Asks the model for its next move, unless the conversation must first be made to fit. */
export async function ask(ctx: StepContext, draft: Draft): Promise<void> {
  const { agent } = ctx;
  if (draft.turn.steps >= agent.limits.stepsPerTurn)
    return endTurn(ctx, draft, NOTICES.stepLimit(agent.limits.stepsPerTurn));

  const sections = sectionsOf(agent, draft.state, ctx.ports.warn);
  const lacking = sections.find(({ tool, problem }) => tool.prepareRequired && problem !== undefined);
  if (lacking?.problem !== undefined)
    return endTurn(ctx, draft, NOTICES.unprepared({ tool: lacking.tool.name, reason: lacking.problem }));
  const long = joinWhatFits(ctx, draft, sections);
  if (openFiles(ctx, draft)) return;
  if (long !== undefined) return readLongMessage(ctx, draft, long);
  const compaction = planCompaction(agent, draft.state, sections);
  if (compaction !== undefined) return compact(ctx, draft, compaction);

  if (sections.some(({ tool, isMissing }) => tool.untrusted && !isMissing)) taint(draft);
  const [choice, prompt] = [choose(agent, draft.state), askPrompt(agent, draft.state, sections)];
  if (promptTokens(prompt) > choice.budget.promptTokens) {
    forgetWindow(draft, choice);
    return endTurn(ctx, draft, NOTICES.tooLarge(promptTokens(prompt), choice.windowTokens));
  }
  const reply = await request(ctx, draft, choice, prompt);
  if (reply.kind === "stopped") return;
  if (reply.kind === "failure") return recover(ctx, draft, choice, prompt, reply);
  confirmImagesRefused(ctx, draft);
  // What a provider's own tools read, as a web search does, reaches the model unseen.
  if (hasOwnTools(choice.model)) taint(draft);
  if (reply.calls.length > 0) return acceptCalls(ctx, draft, reply);

  draft.add({ kind: "answered", text: reply.text, calls: [], opaque: reply.opaque });
  // Commentary alone is no answer, so the model is asked again.
  if (reply.text === "") return;
  answerTurn(ctx, draft, await withSafeLinks(ctx, draft, reply.cut ? `${reply.text}\n\n${CUT_OFF}` : reply.text));
}

function hasOwnTools({ extraBody }: ModelConfig): boolean {
  return Array.isArray(extraBody?.tools) && extraBody.tools.length > 0;
}

/** A platform that previews a link visits it, as `web_fetch` would. */
async function withSafeLinks(ctx: StepContext, draft: Draft, markdown: string): Promise<string> {
  const courier = lineTo(ctx, draft.turn.origin.replyTo?.channel)?.courier;
  if (!draft.state.isTainted || courier?.defuseLinks === undefined) return markdown;
  const isSafe = addressGuard(ctx, draft);
  return courier.defuseLinks(markdown, (address) => isSafe(address).catch(() => false));
}
