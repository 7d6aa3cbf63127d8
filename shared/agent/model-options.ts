import * as is from "../base/options.ts";
import { bedrockProblem, wildcardProblem } from "./bedrock.ts";
import { checkExtraBody } from "./extra-body.ts";
import { PROVIDERS, type ProviderName, providerAt } from "./providers.ts";
import { READ_RESULT } from "./read-result.ts";
import { isSecret, type Secret } from "./secret.ts";

export interface ModelOptions {
  /** Defaults to `OPENAI_MODEL`. */
  id?: string;
  /** The model's window. Defaults to 128,000. */
  contextTokens?: number;
  /** Brings that provider's address and habits. Where it is left out, it is told from the address. */
  provider?: ProviderName;
  /** Defaults to the provider's, then to `OPENAI_BASE_URL`, then to OpenAI. One set here is never sent `OPENAI_API_KEY`. */
  baseUrl?: string;
  /** A plain string ends up in the deployed code, so use one only for a server that ignores it. */
  apiKey?: Secret | string;
  /**
   * Defaults to `messages` at Anthropic and for Claude on Bedrock, to `responses` at OpenAI and Azure and for GPT-5 and
   * later on Bedrock, and to `chat` elsewhere.
   */
  api?: "chat" | "responses" | "messages";
  /** Defaults to true. */
  stream?: boolean;
  /** Reasoning counts toward it, so a small one can buy an empty answer. */
  maxOutputTokens?: number;
  reasoningEffort?: string;
  /** False for a model that takes no images. Defaults to true. */
  images?: boolean;
  /** For chat templates that insist on user and assistant taking turns. */
  alternateRoles?: boolean;
  /** More fields for every request, such as `temperature`. Its `tools` are added to the agent's. */
  extraBody?: Readonly<Record<string, unknown>>;
  /**
   * Dollars for a million tokens, for `wakeloop cost` and the console. Both prices for the cache default to `input` or,
   * for Claude, to Anthropic's usual shares of it.
   */
  prices?: { input: number; output: number; cachedInput?: number; cacheWrite?: number };
}

export type ModelConfig = ModelOptions & { contextTokens: number };

export const CONTEXT_TOKENS_DEFAULT = 128_000;

export const aWebAddress: is.Rule = {
  expected: "an http or https address, such as http://localhost:11434/v1, with no user name or password",
  // `fetch` refuses an address with a password, in an error that quotes it.
  test: (value) => typeof value === "string" && /^https?:\/\/(?![^/?#]*@)/i.test(value) && URL.canParse(value),
};

export const aPrice: is.Rule = {
  expected: "a number of dollars for a million tokens",
  test: (value) => Number.isFinite(value) && Number(value) >= 0,
};

/** `option` is where the agent has it, as in "fallbackModel", and `tools` are the agent's. */
export function checkModel(
  option: string,
  model: ModelOptions,
  tools: readonly { name: string }[] = [],
  caller = "defineAgent",
): ModelConfig {
  const owner = `${caller}, ${option}`;
  const contextTokens = model.contextTokens ?? CONTEXT_TOKENS_DEFAULT;
  is.checkOptions(owner, model, {
    id: option === "model" ? is.optional(is.someText) : is.someText,
    contextTokens: is.optional(is.wholeNumber(2000)),
    provider: is.optional(is.oneOf(...Object.keys(PROVIDERS))),
    baseUrl: is.optional(aWebAddress),
    apiKey: is.optional({ expected: 'secret("NAME")', test: (key) => isSecret(key) || is.someText.test(key) }),
    api: is.optional(is.oneOf("chat", "responses", "messages")),
    stream: is.optional(is.aBoolean),
    maxOutputTokens: is.optional(is.wholeNumber(16, Math.floor(contextTokens / 2))),
    reasoningEffort: is.optional(is.someText),
    images: is.optional(is.aBoolean),
    alternateRoles: is.optional(is.aBoolean),
    extraBody: is.optional(is.anObject),
    prices: is.optional({
      ...is.anObject,
      expected: "dollars for a million tokens, as in { input: 1.25, output: 10 }",
    }),
  });
  if (model.prices !== undefined) {
    const rules = { input: aPrice, output: aPrice, cachedInput: is.optional(aPrice), cacheWrite: is.optional(aPrice) };
    is.checkOptions(`${owner}.prices`, model.prices, rules);
  }
  if (model.provider !== undefined && model.baseUrl === undefined && "example" in PROVIDERS[model.provider]) {
    const { example } = PROVIDERS[model.provider] as { example: string };
    throw is.badOption(owner, `${model.provider} needs a "baseUrl", such as ${example}.`);
  }
  // A gateway in front of Bedrock may translate for any of its models.
  const host = model.baseUrl === undefined ? model.provider : providerAt(model.baseUrl);
  const problemOf = option === "embeddingModel" ? wildcardProblem : bedrockProblem;
  const problem = host === "bedrock" && problemOf(model.id ?? "", model.api);
  if (problem) throw is.badOption(owner, problem);
  checkExtraBody(
    owner,
    model,
    [...tools, READ_RESULT].map(({ name }) => name),
  );
  return { ...model, contextTokens };
}
