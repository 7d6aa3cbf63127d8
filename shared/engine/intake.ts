import { SCRIPTED } from "../base/hidden.ts";
import { count, head, tail } from "../base/text/cut.ts";
import { estimateTokens, sum } from "../base/text/tokens.ts";
import { type Message, textOf } from "./input.ts";
import { messageRoom } from "./prompt/ask.ts";
import { messageTokens } from "./prompt/budget.ts";
import { toMessage } from "./prompt/messages.ts";
import { choose } from "./prompt/models.ts";
import type { PromptSection } from "./prompt/sections.ts";
import type { CallRequest } from "./record.ts";
import { startReading } from "./settle.ts";
import { ATTACHED_FILE, LONG_MESSAGE, messagesOf } from "./state.ts";
import type { Deciding, Transaction } from "./transaction.ts";
import { join, joinable } from "./turn.ts";

// What a turn's messages go through before the model is asked: they join it, and their files and long texts are read.

/**
 * A burst of messages becomes one request, and those that do not fit in it wait for the next turn.
 * Returns the message that has to be read in batches before the turn's messages will fit, if there is one.
 */
export function joinWhatFits(tx: Transaction, sections: readonly PromptSection[]): Message | undefined {
  const tokensOf = (message: Message): number =>
    messageTokens(toMessage(tx.config, { role: "user", message }, "whole"));
  const room = messageRoom(tx.config, tx.state, sections);
  let free = room - sum(messagesOf(tx.turn), tokensOf);
  const fitting: Message[] = [];
  for (const message of joinable(tx)) {
    const tokens = tokensOf(message);
    if (free < 0 || (tokens > free && tokens <= room)) break;
    fitting.push(message);
    free -= tokens;
  }
  join(tx, fitting);
  const textTokens = (message: Message): number => estimateTokens(textOf(message));
  const [longest] = messagesOf(tx.turn).sort((a, b) => textTokens(b) - textTokens(a));
  const isWorthIt = longest !== undefined && textTokens(longest) > 2 * choose(tx.config, tx.state).budget.quoteTokens;
  return free < 0 && isWorthIt ? longest : undefined;
}

/** Stores a message as a call's output would be stored, leaves its two ends in its place, and starts to read it. */
export function* readLongMessage(tx: Transaction, message: Message): Deciding {
  const [text, id] = [textOf(message), `call_${tx.facts.newId()}`];
  const chunks = yield* tx.perform({ kind: "storeOutput", callId: id, text });

  // What the person wants done is most often said first or last.
  const endTokens = choose(tx.config, tx.state).budget.quoteTokens / 3;
  const gap = `[… the middle of this message of ${count(text.length, "character")} is left out here …]`;
  const excerpt = [head(text, endTokens), gap, tail(text, endTokens)].join("\n");
  tx.add({
    kind: "set-aside",
    messageId: message.id,
    excerpt,
    call: { id, tool: LONG_MESSAGE, arguments: "", queue: "", providerId: "" },
  });
  if (chunks !== undefined) startReading(tx, id, chunks, { status: "ok", before: [], after: [] });
}

/** Has `tool` extract the text of the turn's files. False if there is none left to open. */
export function openFiles(tx: Transaction): boolean {
  const files = messagesOf(tx.turn).flatMap(({ parts }) => parts.filter((part) => part.kind === "file"));
  const hasCode = tx.config.tools.some((tool) => tool[SCRIPTED]) || undefined;
  const calls = files.map(
    ({ name, mediaType, blob }): CallRequest => ({
      id: `call_${tx.facts.newId()}`,
      tool: ATTACHED_FILE,
      arguments: JSON.stringify({ name, mediaType, blob, hasCode }),
      queue: tx.facts.queueOf(ATTACHED_FILE),
      untrusted: true,
      providerId: "",
    }),
  );
  if (calls.length > 0) tx.add({ kind: "opened", calls });
  return calls.length > 0;
}
