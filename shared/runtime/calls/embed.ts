import type { Embedder } from "../../agent/embed-options.ts";
import type { ToolContext } from "../../agent/tool-context.ts";
import { WakeloopError } from "../../base/errors.ts";
import type { Logger } from "../../base/ports.ts";
import { count } from "../../base/text/cut.ts";
import { estimateTokens, sum } from "../../base/text/tokens.ts";
import { accountsOf, addSpend } from "../../storage/spend.ts";
import type { Scope } from "./runtime.ts";

/** The most that OpenAI takes in one request. */
const TEXTS_MAX = 2048;

/** `ctx.embed`: checks what goes in and what comes out, and charges the day. */
export function toolEmbed({ agent, storage, ref, signal }: Scope, senderId: string): ToolContext["embed"] {
  return async (texts, options = {}) => {
    if (
      !Array.isArray(texts) ||
      texts.length > TEXTS_MAX ||
      !texts.every((text) => typeof text === "string" && text.trim())
    )
      throw new WakeloopError(
        "E_EMBED",
        `ctx.embed takes a list of up to ${count(TEXTS_MAX, "text")}, none of them empty.`,
      );
    if (agent.embedder === undefined) return undefined;
    const {
      model,
      vectors,
      tokens = sum(texts, estimateTokens),
    } = await agent.embedder(
      texts.map((text) => text.toWellFormed()),
      AbortSignal.any([signal, options.signal ?? signal]),
    );
    const accounts = options.isShared ? [undefined] : accountsOf(agent, senderId);
    if (tokens > 0)
      await Promise.all(accounts.map((account) => addSpend(storage, { ...agent, name: ref.agent }, tokens, account)));
    const isWhole = (vector: number[]): boolean =>
      Array.isArray(vector) &&
      vector.length > 0 &&
      vector.length === vectors[0]?.length &&
      vector.every(Number.isFinite);
    if (Array.isArray(vectors) && vectors.length === texts.length && vectors.every(isWhole)) return { model, vectors };
    throw new WakeloopError(
      "E_EMBED",
      `${model} did not give each text one vector of numbers, all of one length. Check that it is an embedding model.`,
    );
  };
}

/** A tool's error goes to the model, which may repeat it to anyone. So the provider's words go only to the operator. */
export function discreet(embedder: Embedder, { warn }: Pick<Logger, "warn">): Embedder {
  return (texts, signal) =>
    embedder(texts, signal).catch((error: unknown) => {
      if (signal.aborted || !(error instanceof WakeloopError)) throw error;
      warn(`The embedding model failed with ${error.code}:`, { quoted: error.message });
      throw new WakeloopError("E_EMBED", "The embedding model gave no embeddings. The agent's log says why.");
    });
}
