import type { Agent } from "../agent/define-agent.ts";
import type { AnsweredCall, Prompt, PromptMessage } from "../model/model.ts";
import { textOf } from "../session/input.ts";
import type { Passage } from "../session/outcome.ts";
import { type Call, type Conversation, type Entry, latestCalls } from "../session/state.ts";
import { sum } from "../text/tokens.ts";
import { budgetOf, messageTokens, promptTokens } from "./budget.ts";

const NO_OUTPUT = "(The call finished and gave no output.)";
const COLLAPSED = "(The output was shown earlier.)";
const DROPPED = "(This result no longer fits in the prompt. Call the tool again if you need it.)";
const TURNS_LEFT_OUT: PromptMessage = {
  role: "user",
  text: "(Some earlier turns of this conversation no longer fit in the prompt and are left out.)",
};

/** How much of a result a prompt shows. */
type Detail = "whole" | "collapsed" | "dropped";

/**
 * The request that asks the model for its next move. When it would not fit, the oldest turns are left out,
 * and then the turn's own oldest results, and the model is told. What remains may still be too large.
 */
export function askPrompt(agent: Agent, { history, turn }: Conversation): Prompt {
  const frame = frameOf(agent);
  const room = budgetOf(agent).promptTokens - promptTokens(frame) - messageTokens(TURNS_LEFT_OUT);
  const current = fitTurn(turn?.entries ?? [], room);
  return { ...frame, messages: [...fitHistory(history, room, sum(current, messageTokens)), ...current] };
}

/** How large a result the next open call may have: its share of what the turn leaves free. */
export function resultRoom(agent: Agent, state: Conversation): number {
  const budget = budgetOf(agent);
  const messages = (state.turn?.entries ?? []).map((entry) => toMessage(entry, "whole"));
  const free = budget.promptTokens - messageTokens(TURNS_LEFT_OUT) - promptTokens({ ...frameOf(agent), messages });
  const calls = latestCalls(state);
  const share = free / Math.max(1, calls.filter((call) => call.state !== "settled").length);
  // Earlier results of the turn give way to this minimum, so a long turn still sees something of each new one.
  const minimum = Math.min(budget.resultTokensMin, budget.resultTokensMax / calls.length);
  return Math.floor(Math.max(minimum, Math.min(budget.resultTokensMax, share)));
}

function frameOf({ instructions, tools }: Agent): Prompt {
  const specs = tools.map(({ name, description, parameters }) => ({ name, description, parameters: parameters.json }));
  return { purpose: "ask", system: instructions.toWellFormed(), tools: specs, messages: [] };
}

function fitTurn(entries: readonly Entry[], room: number): PromptMessage[] {
  const messages = entries.map((entry) => toMessage(entry, "whole"));
  let excess = sum(messages, messageTokens) - room;
  const latest = entries.findLastIndex((entry) => entry.role === "assistant");
  for (const detail of ["collapsed", "dropped"] as const) {
    for (const [index, entry] of entries.entries()) {
      const [shown, smaller] = [messages[index], toMessage(entry, detail)];
      if (excess <= 0 || index >= latest || shown === undefined) break;
      const saved = messageTokens(shown) - messageTokens(smaller);
      if (saved <= 0) continue;
      messages[index] = smaller;
      excess -= saved;
    }
  }
  return messages;
}

function fitHistory(history: Conversation["history"], room: number, used: number): PromptMessage[] {
  const turns: PromptMessage[][] = [];
  let free = room - used;
  for (const entries of history.toReversed()) {
    const collapsed = entries.map((entry) => toMessage(entry, "collapsed"));
    const messages =
      sum(collapsed, messageTokens) <= free ? collapsed : entries.map((entry) => toMessage(entry, "dropped"));
    const tokens = sum(messages, messageTokens);
    // One turn that could never fit must not hide all that came before it.
    if (tokens > room) continue;
    if (tokens > free) break;
    free -= tokens;
    turns.push(messages);
  }
  return [...(turns.length < history.length ? [TURNS_LEFT_OUT] : []), ...turns.reverse().flat()];
}

function toMessage(entry: Entry, detail: Detail): PromptMessage {
  if (entry.role === "user") return { role: "user", text: textOf(entry.message) };
  return { ...entry, calls: entry.calls.map((call) => toAnswered(call, detail)) };
}

function toAnswered(call: Call, detail: Detail): AnsweredCall {
  const { id, providerId, tool, arguments: args, opaque } = call;
  const result = resultText(call.state === "settled" ? call.result.passages : [], detail);
  return { id, providerId, tool, arguments: args, opaque, result };
}

/** Never empty, which providers refuse. */
function resultText(passages: readonly Passage[], detail: Detail): string {
  const join = (texts: string[]): string => texts.filter((text) => text.trim() !== "").join("\n\n");
  if (detail === "whole" || passages.length === 0) return join(passages.map(({ text }) => text)) || NO_OUTPUT;
  const collapsed = join(passages.map(({ text, summary }) => summary ?? text)) || COLLAPSED;
  return detail === "dropped" && collapsed.length > DROPPED.length ? DROPPED : collapsed;
}
