import type { PromptPosition } from "../../agent/define-tool.ts";
import { hasPointer, READ_RESULT } from "../../agent/read-result.ts";
import { sum } from "../../base/text/tokens.ts";
import type { TurnConfig } from "../config.ts";
import type { Prompt } from "../model.ts";
import { mayBeSilent } from "../silence.ts";
import { type Entry, latestCalls, type SessionState } from "../state.ts";
import { IMAGES_MAX, messageTokens, promptTokens } from "./budget.ts";
import {
  type Detail,
  guidance,
  type Layout,
  type Placed,
  paragraphs,
  type Stretch,
  toPrompt,
  userMessage,
} from "./layout.ts";
import { toMessage, withinImages, withLatestImages } from "./messages.ts";
import { choose } from "./models.ts";
import { offeredSpecs } from "./offer.ts";
import { type PromptSection, sectionsOf } from "./sections.ts";

const TURNS_LEFT_OUT = "(Some earlier turns of this conversation no longer fit in the prompt and are left out.)";
const ANSWER_IN_JSON = "Once you need no more calls, answer with only a JSON object that fits this JSON Schema:\n";

export function askPrompt(config: TurnConfig, state: SessionState, sections: readonly PromptSection[]): Prompt {
  return toPrompt(askLayout(config, state, sections));
}

/**
 * The request that asks the model for its next move. If compaction has not made it fit, the oldest turns are left
 * out, and then the turn's own oldest results, and the model is told. What remains may still be too large.
 */
export function askLayout(config: TurnConfig, state: SessionState, sections: readonly PromptSection[]): Layout {
  const { history, turn } = state;
  const entries = turn?.entries ?? [];
  const room = roomForTurns(config, state, sections);
  const current = fitTurn(config, entries, room);
  const input = entries.findLastIndex((entry) => entry.role !== "assistant");
  // Each section is a message of its own, so that a change to it leaves the bytes before it as they were.
  const messages = [
    ...messagesAt("before-history", sections),
    ...summaryOf(state),
    ...fitHistory(config, history, room, sum(current, tokensOf)),
    ...current.flatMap((message, index) =>
      index === input
        ? [...messagesAt("before-input", sections), message, ...messagesAt("after-input", sections)]
        : [message],
    ),
    ...correctionOf(state),
  ];
  const texts = messages.flatMap(({ message }) =>
    message.role === "user" ? message.text : message.calls.map(({ result }) => result),
  );
  return {
    ...frameOf(config, state, sections, texts.some(hasPointer)),
    messages: limitImages(messages, choose(config, state).model.images === false ? "all" : turn?.hiddenImages?.scope),
  };
}

/** How large a result the next open call may have: its share of what the turn leaves free. */
export function resultRoom(config: TurnConfig, state: SessionState): number {
  const { budget } = choose(config, state);
  const calls = latestCalls(state);
  const used = sum(state.turn?.entries ?? [], (entry) =>
    messageTokens(toMessage(config, entry, entry.role !== "user" && entry.calls === calls ? "whole" : "collapsed")),
  );
  const open = Math.max(1, calls.filter((call) => call.state !== "settled").length);
  const share = (roomForTurns(config, state, sectionsOf(config, state)) - used) / open;
  // Earlier results of the turn give way to this minimum, so a long turn still sees something of each new one.
  const minimum = Math.min(budget.resultTokensMin, budget.resultTokensMax / calls.length);
  return Math.floor(Math.max(minimum, Math.min(budget.resultTokensMax, share)));
}

/** How much of the prompt a turn's messages may take, which leaves the rest for its calls. */
export function messageRoom(config: TurnConfig, state: SessionState, sections: readonly PromptSection[]): number {
  return Math.floor(roomForTurns(config, state, sections) * 0.75);
}

export function roomForTurns(config: TurnConfig, state: SessionState, sections: readonly PromptSection[]): number {
  const around = (["before-history", "before-input", "after-input"] as const).flatMap((position) =>
    messagesAt(position, sections),
  );
  const messages = [userMessage([guidance(TURNS_LEFT_OUT)]), ...summaryOf(state), ...around, ...correctionOf(state)];
  const frame = toPrompt({ ...frameOf(config, state, sections, true), messages });
  return choose(config, state).budget.promptTokens - promptTokens(frame);
}

function summaryOf({ summary }: SessionState): Placed[] {
  const heading = guidance("[A summary of the earlier conversation and of your work in it]\n");
  return summary === undefined ? [] : [userMessage([heading, { source: "summary", text: summary }])];
}

function limitImages(messages: readonly Placed[], hidden?: "past" | "all"): Placed[] {
  const limit = withinImages(IMAGES_MAX);
  const latestFirst = messages.toReversed().map((placed) => {
    const isHidden = hidden === "all" || (hidden && "isPast" in placed && placed.isPast);
    return { ...placed, message: isHidden ? withLatestImages(placed.message, 0) : limit(placed.message) };
  });
  return latestFirst.reverse();
}

/** The answer that did not fit `output`, and why. */
function correctionOf({ turn }: SessionState): Placed[] {
  if (turn?.rejected === undefined) return [];
  const { text, problem } = turn.rejected;
  const entry: Entry = { role: "assistant", text, calls: [] };
  const advice = `[Nobody was shown that answer, because ${problem}. Answer again, with only the JSON object.]`;
  return [{ message: { ...entry, calls: [] }, entry, detail: "whole", isPast: false }, userMessage([guidance(advice)])];
}

function frameOf(
  config: TurnConfig,
  state: SessionState,
  sections: readonly PromptSection[],
  canReadResults: boolean,
): Omit<Layout, "messages"> {
  const [{ instructions, output }, { turn }, specs] = [config, state, offeredSpecs(config, state)];
  const form = output ? [guidance(ANSWER_IN_JSON + JSON.stringify(output.json))] : [];
  return {
    purpose: "ask",
    system: paragraphs([{ source: "instructions", text: instructions }, ...form, ...stretchesAt("system", sections)]),
    tools: canReadResults ? [...specs, READ_RESULT] : specs,
    // A provider that held the model to the schema would leave it no way to be silent.
    ...(output &&
      turn &&
      !mayBeSilent(turn) && { output: { schema: output.json, isDue: turn.rejected !== undefined } }),
  };
}

function stretchesAt(position: PromptPosition, sections: readonly PromptSection[]): Stretch[] {
  return sections
    .filter((section) => section.position === position)
    .map(({ tool, text }) => ({ source: "section", tool: tool.name, position, text }));
}

function messagesAt(position: PromptPosition, sections: readonly PromptSection[]): Placed[] {
  const stretches = paragraphs(stretchesAt(position, sections));
  return stretches.length === 0 ? [] : [userMessage(stretches)];
}

function place(config: TurnConfig, entry: Entry, detail: Detail, isPast = false): Placed {
  return { message: toMessage(config, entry, detail), entry, detail, isPast };
}

function tokensOf({ message }: Placed): number {
  return messageTokens(message);
}

function fitTurn(config: TurnConfig, entries: readonly Entry[], room: number): Placed[] {
  const messages = entries.map((entry) => place(config, entry, "whole"));
  let excess = sum(messages, tokensOf) - room;
  for (const detail of ["collapsed", "dropped"] as const) {
    for (const [index, entry] of entries.entries()) {
      const shown = messages[index];
      if (excess <= 0 || shown === undefined) break;
      // The latest results have not been seen yet, so they are the last resort.
      if (detail === "collapsed" && index === entries.findLastIndex(({ role }) => role !== "user")) break;
      const smaller = place(config, entry, detail);
      const saved = tokensOf(shown) - tokensOf(smaller);
      if (saved <= 0) continue;
      messages[index] = smaller;
      excess -= saved;
    }
  }
  return messages;
}

function fitHistory(config: TurnConfig, history: SessionState["history"], room: number, used: number): Placed[] {
  const turns: Placed[][] = [];
  let free = room - used;
  for (const entries of history.toReversed()) {
    const collapsed = entries.map((entry) => place(config, entry, "collapsed", true));
    const messages =
      sum(collapsed, tokensOf) <= free ? collapsed : entries.map((entry) => place(config, entry, "dropped", true));
    const tokens = sum(messages, tokensOf);
    // One turn that could never fit must not hide all that came before it.
    if (tokens > room) continue;
    if (tokens > free) break;
    free -= tokens;
    turns.push(messages);
  }
  return [
    ...(turns.length < history.length ? [userMessage([guidance(TURNS_LEFT_OUT)])] : []),
    ...turns.reverse().flat(),
  ];
}
