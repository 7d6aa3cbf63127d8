import { codeOf } from "../base/errors.ts";
import * as is from "../base/options.ts";
import { aPrice, checkModel, type ModelOptions } from "./model-options.ts";
import { addressOf, authenticationOf, type Environment } from "./model-settings.ts";
import { type ProviderName, providerAt } from "./providers.ts";

/** With neither `provider` nor `baseUrl`, it has the address and the key of the agent's `model`. */
export interface TranscriptionModelOptions extends Pick<ModelOptions, "provider" | "baseUrl" | "apiKey"> {
  id: string;
  /** What people speak, as an ISO 639 code such as "de". By default the model finds out. */
  language?: string;
  /** Dollars for a minute of audio, or for a million tokens. */
  prices?: { perMinute: number } | { input: number; output: number };
}

export interface Recording {
  bytes: Uint8Array;
  mediaType: string;
}

/** `text` is empty where no words were heard. What nobody measured is missing. */
export interface Transcript {
  text: string;
  seconds?: number;
  inputTokens?: number;
  outputTokens?: number;
}

/** It tries once, and throws a `WakeloopError` or its signal's reason. */
export type Transcriber = (audio: Recording, signal: AbortSignal) => Promise<Transcript>;

/** Whether a transcriber's failure may be gone on another try. */
export function isPassing(error: unknown): boolean {
  return codeOf(error) === "E_TRANSCRIBE_BUSY";
}

const OWNER = "defineAgent, transcriptionModel";
/** These have no `/audio/transcriptions`. */
const DEAF: (ProviderName | undefined)[] = ["anthropic", "bedrock", "deepseek", "gemini"];

const aMinutesPrice: is.Rule = { ...aPrice, expected: "a number of dollars" };

/** Gives the options with what they take from the agent's `model`. */
export function checkTranscriptionModel(
  given: TranscriptionModelOptions,
  model: ModelOptions,
): TranscriptionModelOptions {
  const asAnyModel = is.optional({ expected: "", test: () => true });
  is.checkOptions(OWNER, given, {
    id: is.someText,
    provider: asAnyModel,
    baseUrl: asAnyModel,
    apiKey: asAnyModel,
    language: is.optional(
      is.matching(/^[a-z]{2,3}$/, 'a language\'s ISO 639 code with no region, such as "de" or "zh"'),
    ),
    prices: is.optional({
      ...is.anObject,
      expected: "dollars, as in { perMinute: 0.006 } or { input: 2.5, output: 10 }",
    }),
  });
  const { language: _language, prices, ...own } = given;
  if (prices !== undefined) {
    const rules =
      "input" in prices && !("perMinute" in prices) ? { input: aPrice, output: aPrice } : { perMinute: aMinutesPrice };
    is.checkOptions<object>(`${OWNER}.prices`, prices, rules);
  }
  // With Bedrock's own rules, the error would be about the model's id.
  if (own.provider === "bedrock") checkTranscribes(own, {});
  checkModel("transcriptionModel", own);
  const hasPlace = own.provider !== undefined || own.baseUrl !== undefined;
  const { provider, baseUrl, apiKey } = hasPlace ? own : model;
  const place = { provider, baseUrl, apiKey: own.apiKey ?? apiKey };
  checkTranscribes(place, {});
  return { ...given, ...place };
}

/** An agent's transcription model, for what applies to any model: its address and its key. */
export function speechModelOf({
  transcriptionModel,
}: {
  transcriptionModel?: TranscriptionModelOptions;
}): ModelOptions | undefined {
  return transcriptionModel && { ...transcriptionModel, prices: undefined };
}

/** The address may come from the environment, which `defineAgent` cannot see. */
export function checkTranscribes(options: ModelOptions | undefined, env: Environment): void {
  if (options === undefined) return;
  const isSigned = authenticationOf(options, env).kind === "aws";
  const provider = isSigned ? "bedrock" : providerAt(addressOf(options, env));
  if (!DEAF.includes(provider)) return;
  throw is.badOption(
    OWNER,
    `${provider} has no transcription in OpenAI's form. Name another provider, as in { provider: "openai", id: "MODEL" }.`,
  );
}
