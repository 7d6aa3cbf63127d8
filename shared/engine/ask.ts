import type { ModelConfig } from "../agent/model-options.ts";
import { abridge } from "../base/text/cut.ts";
import { acceptCalls } from "./calls.ts";
import { joinWhatFits, openFiles, readLongMessage } from "./intake.ts";
import { stuckOn } from "./loops.ts";
import { failure, type ModelReply, type Prompt } from "./model.ts";
import { NOTICES } from "./notices.ts";
import { askPrompt } from "./prompt/ask.ts";
import { promptTokens } from "./prompt/budget.ts";
import { type Compaction, planCompaction } from "./prompt/compaction.ts";
import { toPrompt } from "./prompt/layout.ts";
import { choose } from "./prompt/models.ts";
import { sectionsOf } from "./prompt/sections.ts";
import { keptSources } from "./provenance/keep.ts";
import { exposeToPrompt } from "./provenance/trust.ts";
import { adapt, confirmImagesRefused, forgetWindow, recover } from "./recover.ts";
import { wordsToSend } from "./reply.ts";
import { request } from "./request.ts";
import { taint } from "./settle.ts";
import { mayBeSilent, SILENCE, saidSoFar } from "./silence.ts";
import { hasTask, isWatched } from "./state.ts";
import type { Deciding, Transaction } from "./transaction.ts";
import { answerTurn, endTurn, say } from "./turn.ts";

const NOTHING_MORE = "(I had nothing to add.)";

/** Asks the model for its next move, unless the conversation must first be made to fit. */
export function* ask(tx: Transaction): Deciding {
  if (tx.turn.steps >= tx.config.limits.stepsPerTurn)
    return endTurn(tx, NOTICES.stepLimit(tx.config.limits.stepsPerTurn));
  const stuck = stuckOn(tx.turn);
  if (stuck !== undefined) return endTurn(tx, NOTICES.stuck(stuck));

  const sections = sectionsOf(tx.config, tx.state, (text, more) => tx.warn(text, more));
  const lacking = sections.find(({ tool, problem }) => tool.prepareRequired && problem !== undefined);
  if (lacking?.problem !== undefined)
    return endTurn(tx, NOTICES.unprepared({ tool: lacking.tool.name, reason: lacking.problem }));
  const waiting = tx.state.waiting.length;
  const long = joinWhatFits(tx, sections);
  // A stream shows no draft until the log says that its message has joined the turn.
  if (isWatched(tx.state) && tx.state.waiting.length < waiting) yield* tx.commit();
  if (openFiles(tx)) return;
  exposeToPrompt(tx);
  if (long !== undefined) return yield* readLongMessage(tx, long);
  const compaction = planCompaction(tx.config, tx.state, sections);
  if (compaction !== undefined) return yield* compact(tx, compaction);

  if (sections.some(({ tool, isMissing }) => tool.untrusted && !isMissing)) taint(tx);
  const [choice, prompt] = [choose(tx.config, tx.state), askPrompt(tx.config, tx.state, sections)];
  if (promptTokens(prompt) > choice.budget.promptTokens) {
    forgetWindow(tx, choice);
    return endTurn(tx, NOTICES.tooLarge(promptTokens(prompt), choice.windowTokens));
  }
  const [{ reply }] = yield* request(tx, choice, [{ prompt }]);
  if (reply.kind === "stopped") return;
  if (reply.kind === "failure") return recover(tx, choice, prompt, reply);
  confirmImagesRefused(tx);
  // What a provider's own tools read, as a web search does, reaches the model unseen.
  if (hasOwnTools(choice.model)) taint(tx);
  yield* answer(tx, reply);
}

function* answer(tx: Transaction, reply: ModelReply): Deciding {
  const { calls, opaque } = reply;
  const { replyTo, run } = tx.turn.origin;
  // Commentary alone is no answer, so the model is asked again.
  if (reply.isComment) return tx.add({ kind: "answered", text: "", calls: [], opaque });
  // A run may yet end in silence, a task has one result, and only the last words fit `output`. Anywhere else, all are sent, and none twice.
  const isLastOnly = run !== undefined || hasTask(tx.turn) || tx.config.output !== undefined;
  const text = reply.text || (hasTask(tx.turn) ? saidSoFar(tx.turn).join("\n\n") : "");
  const isNew = text !== "" && (isLastOnly ? calls.length === 0 : !saidSoFar(tx.turn).includes(text));
  const words = isNew ? yield* wordsToSend(tx, { ...reply, text }) : { text: "" };
  if (words === undefined) return;
  if (calls.length > 0) {
    if (words.text !== "") say(tx, replyTo, words);
    return yield* acceptCalls(tx, reply);
  }
  // Providers refuse an empty message.
  const kept = reply.text || (mayBeSilent(tx.turn) ? SILENCE : NOTHING_MORE);
  tx.add({ kind: "answered", text: kept, calls: [], opaque: reply.text ? opaque : undefined });
  // An answer that `beforeReply` has taken away takes its files with it.
  answerTurn(tx, { ...words, files: isNew && words.text === "" ? undefined : tx.turn.toSend });
}

/**
 * Replaces the oldest part of the conversation by a summary. A failure changes nothing and is not tried again:
 * this turn goes on with its oldest turns left out of the prompt, and the next one tries again.
 */
function* compact(tx: Transaction, { layout, turns, rounds, isEnough, summaryTokens }: Compaction): Deciding {
  const [choice, prompt] = [choose(tx.config, tx.state, "compact"), toPrompt(layout)];
  const [{ reply }] = yield* request(tx, choice, [{ prompt }]);
  if (reply.kind === "stopped") return;
  if (reply.kind === "reply" && !reply.cut) {
    const sources = keptSources(tx.config, tx.state, turns, rounds);
    tx.add({ kind: "compacted", summary: abridge(reply.text, summaryTokens), turns, rounds, isEnough, sources });
    return;
  }
  const failed = reply.kind === "failure" ? reply : failure("garbled", "its summary was cut off");
  const canAdapt = failed.class === "overflow" || choice.role === "readingModel";
  if (canAdapt && adapt(tx, choice, prompt, failed, true)) return;
  tx.warn("A compaction failed, and changed nothing:", { quoted: failed.reason });
  tx.add({ kind: "compaction-failed" });
  // The turn's next request goes to the provider that has just asked us to wait.
  if (failed.class === "busy" && failed.retryAfterMs !== undefined) recover(tx, choice, prompt, failed);
}

function hasOwnTools({ extraBody }: ModelConfig): boolean {
  return Array.isArray(extraBody?.tools) && extraBody.tools.length > 0;
}

/** The request that an ask would make now. None where the turn must first be made to fit, which takes no request. */
export function nextPrompts({ config, state }: Transaction): Prompt[] {
  const sections = sectionsOf(config, state);
  const compaction = planCompaction(config, state, sections);
  if (compaction !== undefined) return [toPrompt(compaction.layout)];
  const prompt = askPrompt(config, state, sections);
  return promptTokens(prompt) > choose(config, state).budget.promptTokens ? [] : [prompt];
}
