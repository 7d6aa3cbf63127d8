import type { Prompt, PromptMessage } from "../model/model.ts";
import { estimateTokens, sum } from "../text/tokens.ts";

/** How a model's window is shared out. */
export interface Budget {
  /** A whole request. The rest of the window is for the answer. */
  promptTokens: number;
  /** One call's result, when there is room and when there is not. */
  resultTokensMax: number;
  resultTokensMin: number;
  closingTokens: number;
  /** A page of `read_result`. It is below the least room that a result gets. */
  pageTokens: number;
  /** A tool's section by default, and all sections together. */
  sectionTokens: number;
  allSectionsTokens: number;
  /** A reading request's batch, the notes that it carries over, and each thing that it quotes. */
  batchTokens: number;
  latestNotesTokens: number;
  quoteTokens: number;
}

export function budgetOf({ model }: { model: { contextTokens: number } }): Budget {
  const share = (divisor: number): number => Math.floor(model.contextTokens / divisor);
  return {
    promptTokens: model.contextTokens - Math.min(16_000, share(8)),
    resultTokensMax: share(2),
    resultTokensMin: share(6),
    pageTokens: Math.min(8000, share(8)),
    sectionTokens: share(16),
    allSectionsTokens: share(4),
    closingTokens: share(2),
    batchTokens: share(2),
    latestNotesTokens: Math.min(2000, share(50)),
    quoteTokens: share(10),
  };
}

/** Roles, ids and the other framing around a message or a call. */
const FRAME_TOKENS = 24;

export function messageTokens(message: PromptMessage): number {
  const own = FRAME_TOKENS + estimateTokens(message.text);
  if (message.role === "user") return own;
  const echoed = message.opaque === undefined ? 0 : estimateTokens(JSON.stringify(message.opaque.fields));
  const calls = sum(
    message.calls,
    (call) => 3 * FRAME_TOKENS + estimateTokens(call.arguments) + estimateTokens(call.result),
  );
  return own + echoed + calls;
}

export function promptTokens({ system, tools, messages }: Prompt): number {
  return FRAME_TOKENS + estimateTokens(system) + estimateTokens(JSON.stringify(tools)) + sum(messages, messageTokens);
}
