import { CAP_FIELDS } from "../agent/extra-body.ts";
import { CONTEXT_TOKENS_DEFAULT } from "../agent/model-options.ts";
import type { ModelSettings } from "../agent/model-settings.ts";
import type { ModelFailure, ModelReply, Prompt } from "../engine/model.ts";
import { answerTokens, promptTokens } from "../engine/prompt/budget.ts";

// What Amazon Bedrock needs, in whichever API.

/** What OpenAI advises to keep free for reasoning and an answer. */
const CAP_TOKENS_MAX = 25_000;
/** The most by which a session lets a provider's count exceed our estimate. */
const DENSITY_MAX = 3;

/** Asks with the default cap, and again without it if that is refused. `uncapped` remembers which models refuse it. */
export async function withDefaultCap(
  prompt: Prompt,
  settings: ModelSettings,
  uncapped: Set<string>,
  ask: (maxOutputTokens: number | undefined) => Promise<ModelReply | ModelFailure>,
): Promise<ModelReply | ModelFailure> {
  const cap = uncapped.has(settings.identity) ? undefined : defaultCap(prompt, settings);
  if (cap === undefined) return ask(settings.maxOutputTokens);
  const capped = await ask(cap);
  if (capped.kind === "reply" || !refusesCap(capped)) return capped;
  const plain = await ask(undefined);
  // A cap that only this prompt left no room for may suit the next.
  if (plain.kind === "reply" && capped.class !== "overflow") uncapped.add(settings.identity);
  return plain;
}

/**
 * Without a cap, Bedrock reserves the model's whole maximum against the quota of each minute. This one is at least
 * what the prompt's budget keeps for the answer, and more while the window surely has the room.
 */
function defaultCap(prompt: Prompt, settings: ModelSettings): number | undefined {
  const { provider, maxOutputTokens, extraBody = {}, contextTokens = CONTEXT_TOKENS_DEFAULT } = settings;
  const isChosen = maxOutputTokens !== undefined || CAP_FIELDS.some((name) => name in extraBody);
  if (provider !== "bedrock" || isChosen) return undefined;
  const room = contextTokens - DENSITY_MAX * promptTokens(prompt);
  return Math.max(answerTokens(contextTokens), Math.min(CAP_TOKENS_MAX, room));
}

/** A model refuses a cap above its own maximum. That maximum is then the smaller reservation. */
function refusesCap({ status, reason }: ModelFailure): boolean {
  return status === 400 && /max_(completion_|output_)?tokens|maximum tokens you requested/i.test(reason);
}

/** Bedrock denies access in many words. Only those that blame the credentials are about a key. */
export function onBedrock(result: ModelFailure): ModelFailure {
  const isDenied =
    result.class === "key" && !/security token|signature|credential|api.key|expired/i.test(result.reason);
  return isDenied ? { ...result, class: "access" } : result;
}
