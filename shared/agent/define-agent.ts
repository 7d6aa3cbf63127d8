import type { Channel } from "../channels/channel.ts";
import { asTool, type DefinedTool, type Tool } from "../drive/define-tool.ts";
import { READ_RESULT } from "../prompt/read-result.ts";
import { brand, hasBrand } from "./brand.ts";
import * as is from "./options.ts";
import { checkPeople, type People, QUALIFIED_ID } from "./people.ts";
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
  /** How many times in a row the agent may wake itself, by `neural.send` or a background call. Defaults to 8. */
  hops: number;
}

export interface AgentOptions {
  /** Part of every stored key: an agent with a new name starts with no sessions. */
  name: string;
  instructions?: string;
  model?: ModelOptions;
  tools?: readonly DefinedTool[];
  people?: People;
  channels?: readonly Channel[];
  limits?: Partial<Limits>;
  /** How many batches of a tool's output one step reads side by side. Defaults to 1, which reads in order. */
  readParallel?: number;
}

export interface Agent extends Readonly<Required<AgentOptions>> {
  readonly model: ModelOptions & { contextTokens: number };
  readonly limits: Limits;
  /** @internal */
  readonly tools: readonly Tool[];
}

/** Chat Completions takes 128, and `read_result` is one. */
const TOOLS_MAX = 127;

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
    people: is.optional({ ...is.anObject, expected: 'an object, such as { ana: { ids: ["http:ana"] } }' }),
    limits: is.optional(is.anObject),
    readParallel: is.optional(is.wholeNumber(1, 32)),
  });
  const { name, instructions = "", model = {}, people = {}, channels = [], limits = {}, readParallel = 1 } = options;
  const tools = (options.tools ?? []).map(asTool);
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
    hops: is.optional(is.wholeNumber(0)),
  });
  checkPeople(people);
  checkTools(tools, people);
  checkUnique("channels", channels);
  return brand("agent", {
    name,
    instructions,
    model: { ...model, contextTokens: model.contextTokens ?? 128_000 },
    tools,
    people,
    channels,
    limits: {
      stepsPerTurn: limits.stepsPerTurn ?? 50,
      tokensPerTurn: limits.tokensPerTurn ?? 2_000_000,
      hops: limits.hops ?? 8,
    },
    readParallel,
  });
}

export function isAgent(value: unknown): value is Agent {
  return hasBrand("agent", value);
}

function checkTools(tools: readonly Tool[], people: People): void {
  checkUnique("tools", tools);
  if (tools.length > TOOLS_MAX) {
    throw is.badOption("defineAgent", `it has ${tools.length} tools, and the limit is ${TOOLS_MAX}. Remove some.`);
  }
  for (const { name, approvers = [] } of tools) {
    if (name === READ_RESULT.name) throw is.badOption(`Tool "${name}"`, "that name is built in. Choose another.");
    const unknown = approvers.find((approver) => !Object.hasOwn(people, approver) && !QUALIFIED_ID.test(approver));
    if (unknown === undefined) continue;
    throw is.badOption(
      `Tool "${name}"`,
      `the approver "${unknown}" is unknown. Add them to "people", or use an id such as "http:ana".`,
    );
  }
}

function checkUnique(what: string, items: readonly { name: string }[]): void {
  const twice = items.find(({ name }, index) => items.findIndex((item) => item.name === name) !== index);
  if (twice !== undefined)
    throw is.badOption("defineAgent", `two ${what} are named "${twice.name}". Rename or remove one.`);
}
