import type { Channel } from "../channels/channel.ts";
import type { Tool } from "../drive/define-tool.ts";
import { brand, hasBrand } from "./brand.ts";
import * as is from "./options.ts";
import { isSecret, type Secret } from "./secret.ts";

export interface ModelOptions {
  /** Defaults to `OPENAI_MODEL`. */
  id?: string;
  /** The model's window. Defaults to 128,000. */
  contextTokens?: number;
  /** Defaults to `OPENAI_BASE_URL`, and then to OpenAI. One that is set here is never sent `OPENAI_API_KEY`. */
  baseUrl?: string;
  /** A plain string ends up in the deployed code, so use one only for a server that ignores it. */
  apiKey?: Secret | string;
  api?: "chat";
  /** Defaults to true. */
  stream?: boolean;
}

export interface Limits {
  /** How often one turn may ask the model, reading aside. Defaults to 50. */
  stepsPerTurn: number;
  /** Tokens in and out, reading included. Defaults to 2,000,000. */
  tokensPerTurn: number;
}

export interface AgentOptions {
  /** Part of every stored key: an agent with a new name starts with no sessions. */
  name: string;
  instructions?: string;
  model?: ModelOptions;
  tools?: readonly Tool[];
  channels?: readonly Channel[];
  limits?: Partial<Limits>;
  /** How many batches of a tool's output one step reads side by side. Defaults to 1, which reads in order. */
  readParallel?: number;
}

export interface Agent extends Readonly<Required<AgentOptions>> {
  readonly model: ModelOptions & { contextTokens: number };
  readonly limits: Limits;
}

/** Chat Completions refuses more. */
const TOOLS_MAX = 128;

export const aWebAddress: is.Rule = {
  expected: "an http or https address, such as http://localhost:11434/v1",
  test: (value) => typeof value === "string" && /^https?:\/\//i.test(value) && URL.canParse(value),
};

/** Checks an agent's options and fills in the defaults. `agent.ts` exports the result as its default. */
export function defineAgent(options: AgentOptions): Agent {
  is.checkOptions("defineAgent", options, {
    name: is.matching(/^[A-Za-z0-9][\w-]{0,39}$/, 'up to 40 letters, digits, "-" and "_", such as "team-bot"'),
    instructions: is.optional(is.aString),
    model: is.optional({ ...is.anObject, expected: 'an object, such as { id: "a-model" }' }),
    tools: is.optional(
      is.listOf((tool) => hasBrand("tool", tool), "a list of tools, as in [gitDiff(), defineTool({…})]"),
    ),
    channels: is.optional(
      is.listOf((channel) => hasBrand("channel", channel), "a list of channels, as in [http({…})]"),
    ),
    limits: is.optional(is.anObject),
    readParallel: is.optional(is.wholeNumber(1, 32)),
  });
  const { name, instructions = "", model = {}, tools = [], channels = [], limits = {}, readParallel = 1 } = options;
  is.checkOptions("defineAgent, model", model, {
    id: is.optional(is.someText),
    contextTokens: is.optional(is.wholeNumber(2000)),
    baseUrl: is.optional(aWebAddress),
    apiKey: is.optional({ expected: 'secret("NAME")', test: (key) => isSecret(key) || is.someText.test(key) }),
    api: is.optional(is.oneOf("chat")),
    stream: is.optional(is.aBoolean),
  });
  is.checkOptions("defineAgent, limits", limits, {
    stepsPerTurn: is.optional(is.wholeNumber(1)),
    tokensPerTurn: is.optional(is.wholeNumber(1)),
  });
  checkUnique("tools", tools);
  checkUnique("channels", channels);
  if (tools.length > TOOLS_MAX) {
    throw is.badOption("defineAgent", `it has ${tools.length} tools, and models take ${TOOLS_MAX}. Remove some.`);
  }
  return brand("agent", {
    name,
    instructions,
    model: { ...model, contextTokens: model.contextTokens ?? 128_000 },
    tools,
    channels,
    limits: { stepsPerTurn: limits.stepsPerTurn ?? 50, tokensPerTurn: limits.tokensPerTurn ?? 2_000_000 },
    readParallel,
  });
}

export function isAgent(value: unknown): value is Agent {
  return hasBrand("agent", value);
}

function checkUnique(what: string, items: readonly { name: string }[]): void {
  const twice = items.find(({ name }, index) => items.findIndex((item) => item.name === name) !== index);
  if (twice !== undefined) throw is.badOption("defineAgent", `two ${what} are named "${twice.name}". Keep one.`);
}
