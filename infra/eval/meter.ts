import type { Agent } from "../../shared/agent/define-agent.ts";
import { CAP_FIELDS } from "../../shared/agent/extra-body.ts";
import type { ModelConfig } from "../../shared/agent/model-options.ts";
import { modelAt } from "../../shared/agent/subagents.ts";
import type { Transcriber } from "../../shared/agent/transcribe-options.ts";
import { messageOf } from "../../shared/base/errors.ts";
import { estimateTokens, sum } from "../../shared/base/text/tokens.ts";
import type { FailureClass, Model, ModelFailure, ModelReply } from "../../shared/engine/model.ts";
import { promptTokens } from "../../shared/engine/prompt/budget.ts";
import type { Usage } from "../../shared/engine/record.ts";
import { dollarsFor } from "../../shared/inspect/cost.ts";
import type { RealModels } from "../testing/real-models.ts";
import { type Budget, OverBudget } from "./budget.ts";

export interface Spend {
  inputTokens: number;
  outputTokens: number;
  /** Undefined unless each model that was asked has prices. */
  dollars?: number;
}

/** These say something about the agent and its model. Any other failure says that the provider was not to be had. */
const THE_AGENTS: FailureClass[] = ["garbled", "overflow", "policy"];
/** The most that a model is taken to write in one reply, however large its window. */
const REPLY_TOKENS_MAX = 128_000;
/** About half an hour of speech. */
const RECORDING_TOKENS = 30_000;

export function totalOf(spends: readonly Spend[]): Spend {
  const isPriced = spends.every(({ dollars }) => dollars !== undefined);
  return {
    inputTokens: sum(spends, ({ inputTokens }) => inputTokens),
    outputTokens: sum(spends, ({ outputTokens }) => outputTokens),
    dollars: isPriced ? sum(spends, ({ dollars = 0 }) => dollars) : undefined,
  };
}

/** Every request of one run goes through it, to be held to the budget, counted, and watched for an outage. */
export class Meter {
  readonly spends: Spend[] = [];
  isOverBudget = false;

  readonly #budget: Budget;
  readonly #signal: AbortSignal;
  /** By session and model. A failure is forgotten once a retry has worked. */
  readonly #outages = new Map<string, string>();

  constructor(budget: Budget, signal: AbortSignal) {
    this.#budget = budget;
    this.#signal = signal;
  }

  get outage(): string | undefined {
    return [...this.#outages.values()][0];
  }

  /** Unlike other models it throws, which ends the run: when the budget is used up, and once the eval is stopped. */
  model(agent: Agent, real: RealModels): Model {
    return async (prompt, options) => {
      const [config, inputTokens] = [modelAt(agent, options.path ?? [], options.role), promptTokens(prompt)];
      const grant = await this.#reserve(inputTokens, outputBound(config, inputTokens));
      const signal = AbortSignal.any([options.signal, this.#signal]);
      let usage: Usage = { inputTokens: 0, outputTokens: 0 };
      try {
        const result = await real.model(prompt, { ...options, signal }, grant.outputTokensMax);
        usage = result.usage ?? guessUsage(result, inputTokens);
        this.#signal.throwIfAborted();
        if (usage.outputTokens >= (grant.outputTokensMax ?? Number.POSITIVE_INFINITY)) throw new OverBudget();
        if (grant.outputTokensMax !== undefined && result.kind === "reply" && result.cut) throw new OverBudget();
        const key = `${options.cacheKey} ${options.role}`;
        if (result.kind === "failure" && !THE_AGENTS.includes(result.class)) this.#outages.set(key, result.reason);
        else this.#outages.delete(key);
        return result;
      } finally {
        const { inputTokens, outputTokens } = usage;
        const dollars = dollarsFor({ ...agent, model: config }, [{ role: "model", usage }]);
        this.spends.push({ inputTokens, outputTokens, dollars });
        grant.settle(inputTokens + outputTokens);
      }
    };
  }

  embedder(embed: Agent["embedder"]): Agent["embedder"] {
    return (
      embed &&
      ((texts, signal) =>
        this.#aside(
          "embed",
          sum(texts, estimateTokens),
          () => embed(texts, signal),
          ({ tokens }) => tokens,
        ))
    );
  }

  transcriber(transcribe: Transcriber | undefined): Transcriber | undefined {
    return (
      transcribe &&
      ((audio, signal) =>
        this.#aside(
          "transcribe",
          RECORDING_TOKENS,
          () => transcribe(audio, signal),
          ({ text, inputTokens = 0, outputTokens = estimateTokens(text) }) => inputTokens + outputTokens,
        ))
    );
  }

  async #aside<T>(
    key: string,
    guess: number,
    ask: () => Promise<T>,
    tokensOf: (result: T) => number | undefined,
  ): Promise<T> {
    const grant = await this.#reserve(guess, 0);
    let inputTokens = 0;
    try {
      const result = await ask();
      inputTokens = tokensOf(result) ?? guess;
      this.spends.push({ inputTokens, outputTokens: 0 });
      this.#outages.delete(key);
      return result;
    } catch (error) {
      this.#outages.set(key, messageOf(error));
      throw error;
    } finally {
      grant.settle(inputTokens);
    }
  }

  #reserve(inputTokens: number, outputTokens: number): ReturnType<Budget["reserve"]> {
    this.#signal.throwIfAborted();
    // A tool may catch the error of `ctx.embed`, and its run is still not to be scored.
    return this.#budget.reserve(inputTokens, outputTokens).catch((error: unknown) => {
      this.isOverBudget = true;
      throw error;
    });
  }
}

function outputBound({ maxOutputTokens, extraBody = {}, contextTokens }: ModelConfig, inputTokens: number): number {
  const own = Math.max(maxOutputTokens ?? 0, ...CAP_FIELDS.map((name) => Number(extraBody[name]) || 0));
  return own || Math.min(REPLY_TOKENS_MAX, Math.max(contextTokens - inputTokens, contextTokens >> 3));
}

/** For a provider that does not count. */
function guessUsage(result: ModelReply | ModelFailure, inputTokens: number): Usage {
  if (result.kind === "failure") return { inputTokens: result.wasStarted ? inputTokens : 0, outputTokens: 0 };
  const written = [result.text, ...result.calls.map((call) => call.arguments)];
  return { inputTokens, outputTokens: sum(written, estimateTokens) };
}
