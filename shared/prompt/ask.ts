import type { Agent } from "../agent/define-agent.ts";
import type { PromptPosition } from "../drive/define-tool.ts";
import type { Prompt, PromptMessage } from "../model/model.ts";
import { type Conversation, type Entry, latestCalls } from "../session/state.ts";
import { sum } from "../text/tokens.ts";
import { messageTokens, promptTokens } from "./budget.ts";
import { toMessage, withoutImages } from "./messages.ts";
import { choose } from "./models.ts";
import { hasPointer, READ_RESULT } from "./read-result.ts";
import { type PromptSection, sectionsOf } from "./sections.ts";

const TURNS_LEFT_OUT: PromptMessage = {
  role: "user",
  text: "(Some earlier turns of this conversation no longer fit in the prompt and are left out.)",
};

/** Each is fetched and sent again with every request. */
const IMAGES_MAX = 8;

/**
 * The request that asks the model for its next move. If compaction has not made it fit, the oldest turns are left
 * out, and then the turn's own oldest results, and the model is told. What remains may still be too large.
 */
export function askPrompt(agent: Agent, state: Conversation, sections: readonly PromptSection[]): Prompt {
  const { history, turn } = state;
  const entries = turn?.entries ?? [];
  const room = roomForTurns(agent, state, sections);
  const current = fitTurn(entries, room);
  const input = entries.findLastIndex((entry) => entry.role !== "assistant");
  // Each section is a message of its own, so that a change to it leaves the bytes before it as they were.
  const messages = [
    ...messagesAt("before-history", sections),
    ...summaryOf(state),
    ...fitHistory(history, room, sum(current, messageTokens)),
    ...current.flatMap((message, index) =>
      index === input
        ? [...messagesAt("before-input", sections), message, ...messagesAt("after-input", sections)]
        : [message],
    ),
  ];
  const texts = messages.flatMap((message) =>
    message.role === "user" ? message.text : message.calls.map(({ result }) => result),
  );
  return {
    ...frameOf(agent, sections, texts.some(hasPointer)),
    messages: limitImages(messages, choose(agent, state).model.images === false ? 0 : IMAGES_MAX),
  };
}

/** How large a result the next open call may have: its share of what the turn leaves free. */
export function resultRoom(agent: Agent, state: Conversation): number {
  const { budget } = choose(agent, state);
  const calls = latestCalls(state);
  const used = sum(state.turn?.entries ?? [], (entry) =>
    messageTokens(toMessage(entry, entry.role !== "user" && entry.calls === calls ? "whole" : "collapsed")),
  );
  const open = Math.max(1, calls.filter((call) => call.state !== "settled").length);
  const share = (roomForTurns(agent, state, sectionsOf(agent, state)) - used) / open;
  // Earlier results of the turn give way to this minimum, so a long turn still sees something of each new one.
  const minimum = Math.min(budget.resultTokensMin, budget.resultTokensMax / calls.length);
  return Math.floor(Math.max(minimum, Math.min(budget.resultTokensMax, share)));
}

/** How much of the prompt a turn's messages may take, which leaves the rest for its calls. */
export function messageRoom(agent: Agent, state: Conversation, sections: readonly PromptSection[]): number {
  return Math.floor(roomForTurns(agent, state, sections) * 0.75);
}

export function roomForTurns(agent: Agent, state: Conversation, sections: readonly PromptSection[]): number {
  const around = (["before-history", "before-input", "after-input"] as const).flatMap((position) =>
    messagesAt(position, sections),
  );
  const frame = { ...frameOf(agent, sections, true), messages: [TURNS_LEFT_OUT, ...summaryOf(state), ...around] };
  return choose(agent, state).budget.promptTokens - promptTokens(frame);
}

function summaryOf({ summary }: Conversation): PromptMessage[] {
  return summary === undefined
    ? []
    : [{ role: "user", text: `[A summary of the earlier conversation and of your work in it]\n${summary}` }];
}

function limitImages(messages: readonly PromptMessage[], imagesMax: number): PromptMessage[] {
  let images = 0;
  const latestFirst = messages.toReversed().map((message) => {
    if (message.role !== "user" || message.images === undefined) return message;
    images += message.images.length;
    return images <= imagesMax ? message : withoutImages(message);
  });
  return latestFirst.reverse();
}

function frameOf(
  { instructions, tools }: Agent,
  sections: readonly PromptSection[],
  canReadResults: boolean,
): Omit<Prompt, "messages"> {
  const specs = tools.map(({ name, description, parameters }) => ({ name, description, parameters: parameters.json }));
  return {
    purpose: "ask",
    system: [instructions.toWellFormed(), textAt("system", sections)].filter(Boolean).join("\n\n"),
    tools: canReadResults ? [...specs, READ_RESULT] : specs,
  };
}

function textAt(position: PromptPosition, sections: readonly PromptSection[]): string {
  return sections.flatMap((section) => (section.position === position ? section.text : [])).join("\n\n");
}

function messagesAt(position: PromptPosition, sections: readonly PromptSection[]): PromptMessage[] {
  const text = textAt(position, sections);
  return text === "" ? [] : [{ role: "user", text }];
}

function fitTurn(entries: readonly Entry[], room: number): PromptMessage[] {
  const messages = entries.map((entry) => toMessage(entry, "whole"));
  let excess = sum(messages, messageTokens) - room;
  for (const detail of ["collapsed", "dropped"] as const) {
    for (const [index, entry] of entries.entries()) {
      const shown = messages[index];
      if (excess <= 0 || shown === undefined) break;
      // The latest results have not been seen yet, so they are the last resort.
      if (detail === "collapsed" && index === entries.findLastIndex(({ role }) => role !== "user")) break;
      const smaller = toMessage(entry, detail);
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
