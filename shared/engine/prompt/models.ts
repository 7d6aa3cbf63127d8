import type { ModelConfig } from "../../agent/model-options.ts";
import { leastTokens, sum } from "../../base/text/tokens.ts";
import type { TurnConfig } from "../config.ts";
import type { ModelRole, Prompt } from "../model.ts";
import type { Calibration } from "../record.ts";
import type { SessionState } from "../state.ts";
import { answerTokens, type Budget, budgetOf, promptTokens } from "./budget.ts";

/** The model that gets a session's next request, and what that session has learnt about it. */
export interface Choice {
  role: ModelRole;
  model: ModelConfig;
  /** The one to turn to if this one fails. */
  next: ModelRole | undefined;
  calibration: Calibration;
  /** Its window, in our estimated tokens. */
  windowTokens: number;
  budget: Budget;
}

export function choose(
  config: TurnConfig,
  { turn, calibrations }: SessionState,
  purpose: Prompt["purpose"] = "ask",
): Choice {
  const roles: ModelRole[] =
    purpose === "ask" ? ["model", "fallbackModel"] : ["readingModel", "model", "fallbackModel"];
  const [role = "model", next] = roles.filter(
    (each) => config.models[each] !== undefined && !turn?.failedModels.includes(each),
  );
  const model = config.models[role] ?? config.models.model;
  // A change to the model or its window makes what was learnt void.
  const key = `${role} ${model.id ?? ""} ${model.contextTokens}`;
  const calibration = calibrations.find((known) => known.key === key) ?? { key, density: 1 };
  // The budget keeps its own share of this for the answer, and the prompt must fit beside a larger cap too.
  const beside = model.contextTokens - (model.maxOutputTokens ?? 0);
  const hasRoom = (model.maxOutputTokens ?? 0) <= answerTokens(model.contextTokens);
  const usable = hasRoom ? model.contextTokens : beside + answerTokens(beside);
  const windowTokens = Math.floor(Math.min(usable / calibration.density, calibration.windowTokens ?? usable));
  return { role, model, next, calibration, windowTokens, budget: budgetOf(windowTokens) };
}

const DENSITY_MAX = 3;
/** A smaller prompt is mostly the provider's own framing, and says little about its text. */
const SAMPLE_TOKENS_MIN = 400;
const WINDOW_TOKENS_MIN = 1000;

/**
 * What a reported count teaches, if it changes much. It never makes the estimate more daring: some providers
 * leave out cached or truncated tokens, and a window that is used too little costs less than a refusal.
 */
export function afterUsage({ calibration }: Choice, estimated: number, reported: number): Calibration | undefined {
  const density = Math.min(DENSITY_MAX, Math.max(1, Math.ceil((reported / estimated) * 20) / 20));
  const isNews = density > calibration.density || density < calibration.density * 0.85;
  return estimated >= SAMPLE_TOKENS_MIN && isNews ? { ...calibration, density } : undefined;
}

/** A window below the prompt that was refused, or undefined if nothing useful would fit in it. */
export function afterOverflow({ calibration, windowTokens }: Choice, refusedTokens: number): Calibration | undefined {
  const smaller = Math.floor(Math.min(windowTokens, refusedTokens) * 0.75);
  return smaller < WINDOW_TOKENS_MIN ? undefined : { ...calibration, windowTokens: smaller };
}

/** A smaller count is a server's placeholder, and says nothing. */
const REPORTED_TOKENS_MIN = 256;
const SERVER_WINDOW_MIN = 2048;

/**
 * The server's real window, if it has counted fewer tokens than any tokenizer could make of the prompt. Servers drop
 * whole messages until the rest fits, and their windows are powers of two.
 */
export function afterCut(prompt: Prompt, reported: number): number | undefined {
  const windowTokens = Math.max(SERVER_WINDOW_MIN, 2 ** Math.ceil(Math.log2(reported)));
  const estimated = promptTokens(prompt);
  if (reported < REPORTED_TOKENS_MIN || estimated <= windowTokens || reported > estimated * 0.7) return undefined;
  const texts = prompt.messages.flatMap((message) => [
    message.text,
    ...(message.role === "user" ? [] : message.calls.map(({ result }) => result)),
  ]);
  return reported < sum([prompt.system, ...texts], leastTokens) ? windowTokens : undefined;
}
