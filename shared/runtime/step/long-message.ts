import { count, head, tail } from "../../base/text/cut.ts";
import { estimateTokens, sum } from "../../base/text/tokens.ts";
import { turnConfig } from "../../engine/config.ts";
import { type Message, textOf } from "../../engine/input.ts";
import type { Outcome } from "../../engine/outcome.ts";
import { messageRoom } from "../../engine/prompt/ask.ts";
import { messageTokens } from "../../engine/prompt/budget.ts";
import { toMessage } from "../../engine/prompt/messages.ts";
import { choose } from "../../engine/prompt/models.ts";
import type { PromptSection } from "../../engine/prompt/sections.ts";
import { LONG_MESSAGE, messagesOf } from "../../engine/state.ts";
import { CallClaim } from "../../storage/claims.ts";
import { PagedWriter } from "../../storage/paged-output.ts";
import type { StepDeps } from "./deps.ts";
import { startReading } from "./settle.ts";
import type { Transaction } from "./transaction.ts";
import { join, joinable } from "./turn.ts";

function tokensOf(message: Message): number {
  return messageTokens(toMessage({ role: "user", message }, "whole"));
}

/**
 * A burst of messages becomes one request, and those that do not fit in it wait for the next turn.
 * Returns the message that has to be read in batches before the turn's messages will fit, if there is one.
 */
export function joinWhatFits(
  { agent }: StepDeps,
  tx: Transaction,
  sections: readonly PromptSection[],
): Message | undefined {
  const room = messageRoom(turnConfig(agent, tx.state), tx.state, sections);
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
  const isWorthIt =
    longest !== undefined && textTokens(longest) > 2 * choose(turnConfig(agent, tx.state), tx.state).budget.quoteTokens;
  return free < 0 && isWorthIt ? longest : undefined;
}

/** Stores a message as a call's output would be stored, leaves its two ends in its place, and starts to read it. */
export async function readLongMessage(deps: StepDeps, tx: Transaction, message: Message): Promise<void> {
  const { agent, ports } = deps;
  const [text, id] = [textOf(message), `call_${ports.randomId()}`];
  const writer = new PagedWriter(ports, tx.ref);
  await writer.add({ text }, 0);
  const outcome: Outcome = { status: "ok", chunks: await writer.mark()() };
  await new CallClaim(ports, tx.ref, id).record(outcome);

  // What the person wants done is most often said first or last.
  const endTokens = choose(turnConfig(agent, tx.state), tx.state).budget.quoteTokens / 3;
  const gap = `[… the middle of this message of ${count(text.length, "character")} is left out here …]`;
  const excerpt = [head(text, endTokens), gap, tail(text, endTokens)].join("\n");
  tx.add({
    kind: "set-aside",
    messageId: message.id,
    excerpt,
    call: { id, tool: LONG_MESSAGE, arguments: "", queue: "", providerId: "" },
  });
  if (outcome.chunks !== undefined) startReading(tx, id, outcome.chunks, { status: "ok", before: [], after: [] });
}
