import type { ModelConfig } from "../../agent/model-options.ts";
import { turnConfig } from "../../engine/config.ts";
import { askPrompt } from "../../engine/prompt/ask.ts";
import { promptTokens } from "../../engine/prompt/budget.ts";
import { planCompaction } from "../../engine/prompt/compaction.ts";
import { choose } from "../../engine/prompt/models.ts";
import { sectionsOf } from "../../engine/prompt/sections.ts";
import { addressGuard } from "./addresses.ts";
import { openFiles } from "./attachments.ts";
import { acceptCalls } from "./calls.ts";
import { clientFor } from "./channel-client.ts";
import { compact } from "./compact.ts";
import type { StepDeps } from "./deps.ts";
import { joinWhatFits, readLongMessage } from "./long-message.ts";
import { NOTICES } from "./notices.ts";
import { confirmImagesRefused, forgetWindow, recover } from "./recover.ts";
import { request } from "./request.ts";
import { taint } from "./settle.ts";
import type { Transaction } from "./transaction.ts";
import { answerTurn, endTurn } from "./turn.ts";

const CUT_OFF = "[The model's answer was cut off here.]";

/** Asks the model for its next move, unless the conversation must first be made to fit. */
export async function ask(deps: StepDeps, tx: Transaction): Promise<void> {
  const { agent } = deps;
  if (tx.turn.steps >= agent.limits.stepsPerTurn)
    return endTurn(deps, tx, NOTICES.stepLimit(agent.limits.stepsPerTurn));

  const sections = sectionsOf(turnConfig(agent, tx.state), tx.state, deps.ports.warn);
  const lacking = sections.find(({ tool, problem }) => tool.prepareRequired && problem !== undefined);
  if (lacking?.problem !== undefined)
    return endTurn(deps, tx, NOTICES.unprepared({ tool: lacking.tool.name, reason: lacking.problem }));
  const long = joinWhatFits(deps, tx, sections);
  if (openFiles(deps, tx)) return;
  if (long !== undefined) return readLongMessage(deps, tx, long);
  const compaction = planCompaction(turnConfig(agent, tx.state), tx.state, sections);
  if (compaction !== undefined) return compact(deps, tx, compaction);

  if (sections.some(({ tool, isMissing }) => tool.untrusted && !isMissing)) taint(tx);
  const [choice, prompt] = [
    choose(turnConfig(agent, tx.state), tx.state),
    askPrompt(turnConfig(agent, tx.state), tx.state, sections),
  ];
  if (promptTokens(prompt) > choice.budget.promptTokens) {
    forgetWindow(tx, choice);
    return endTurn(deps, tx, NOTICES.tooLarge(promptTokens(prompt), choice.windowTokens));
  }
  const reply = await request(deps, tx, choice, prompt);
  if (reply.kind === "stopped") return;
  if (reply.kind === "failure") return recover(deps, tx, choice, prompt, reply);
  confirmImagesRefused(deps, tx);
  // What a provider's own tools read, as a web search does, reaches the model unseen.
  if (hasOwnTools(choice.model)) taint(tx);
  if (reply.calls.length > 0) return acceptCalls(deps, tx, reply);

  tx.add({ kind: "answered", text: reply.text, calls: [], opaque: reply.opaque });
  // Commentary alone is no answer, so the model is asked again.
  if (reply.text === "") return;
  answerTurn(deps, tx, await withSafeLinks(deps, tx, reply.cut ? `${reply.text}\n\n${CUT_OFF}` : reply.text));
}

function hasOwnTools({ extraBody }: ModelConfig): boolean {
  return Array.isArray(extraBody?.tools) && extraBody.tools.length > 0;
}

/** A platform that previews a link visits it, as `web_fetch` would. */
async function withSafeLinks(deps: StepDeps, tx: Transaction, markdown: string): Promise<string> {
  const courier = clientFor(deps, tx.turn.origin.replyTo?.channel)?.courier;
  if (!tx.state.isTainted || courier?.defuseLinks === undefined) return markdown;
  const isSafe = addressGuard(deps, tx);
  return courier.defuseLinks(markdown, (address) => isSafe(address).catch(() => false));
}
