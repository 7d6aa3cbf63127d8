import { brand, hasBrand } from "../base/brand.ts";
import { BUILT_IN_GUARD, SUBAGENT } from "../base/hidden.ts";
import * as is from "../base/options.ts";
import type { Channel } from "./channel.ts";
import { asTool, type DefinedTool, isSync, type ShapeOf, type Tool } from "./define-tool.ts";
import { checkEmbeddingModel, type Embedder, type EmbeddingModelOptions } from "./embed-options.ts";
import { hasEndUsers } from "./end-users.ts";
import { checkHooks, HOOK_NAMES, type Hooks } from "./hooks.ts";
import { checkModel, type ModelConfig, type ModelOptions } from "./model-options.ts";
import { checkPeople, type People } from "./people.ts";
import { audienceNamed, audienceOf } from "./schedules/audience.ts";
import type { Heartbeat } from "./schedules/heartbeat.ts";
import { aSchema, type InputSchema, type Parameters, parametersOf } from "./schema.ts";
import { familyOf } from "./subagents.ts";
import { alwaysOffered, checkAwaited, checkNamed, checkTools } from "./toolbox.ts";
import { checkTranscriptionModel, type TranscriptionModelOptions } from "./transcribe-options.ts";
import type { Trigger } from "./trigger.ts";
import type { TurnContext } from "./turn.ts";

export interface Limits {
  /** How often one turn may ask the model, reading aside. Defaults to 50. */
  stepsPerTurn: number;
  /** Tokens in and out, of every kind of request. Defaults to 2,000,000. */
  tokensPerTurn: number;
  /** For all sessions together, in a UTC day. Defaults to 20,000,000. */
  tokensPerDay: number;
  /** For each person's turns, in a UTC day. An unlisted end user, or stranger on a channel that allows anyone, gets a tenth of the day. */
  tokensPerPersonPerDay?: number;
  /** How many times in a row the agent may wake itself, by `neural.send` or a background call. Defaults to 8. */
  hops: number;
  /** How many such turns may follow from one message, in all sessions together. Defaults to 500. */
  turnsPerChain: number;
  /** How many sub-agents one turn may start. Defaults to 64. */
  subagentsPerTurn: number;
  /** How deep sub-agents may be nested. Defaults to 3. */
  subagentDepth: number;
  /** From one sender in one session. Any more are kept in the chat, and not answered. Defaults to 300. */
  messagesPerMinute: number;
  /** How many schedules one person may have. Defaults to 20. */
  remindersPerPerson: number;
  /** The shortest pause between two runs of one of them. Defaults to 15. */
  reminderMinutesMin: number;
  /** How long a call waits for a worker to take it. Defaults to 60. */
  workerWaitSeconds: number;
}

/** What an answer comes to, given the agent's `output`. */
type OutputOf<Schema> = [Schema] extends [undefined] ? undefined : ShapeOf<Schema, "output">;

export interface AgentOptions<Schema = InputSchema | undefined, SecretKey extends string = string> {
  /** Part of every stored key: an agent with a new name starts with no sessions. */
  name: string;
  /** A function is called as each turn starts. It is pure and synchronous: I/O belongs in a tool's `prepare`. */
  instructions?: string | ((turn: TurnContext) => string);
  /** A zod schema or a plain JSON Schema, of an object, that every answer must fit. */
  output?: Schema;
  hooks?: Hooks<NoInfer<OutputOf<Schema>>, SecretKey>;
  model?: ModelOptions;
  /** Takes over for the rest of a turn when `model` fails. */
  fallbackModel?: ModelOptions;
  /** A cheaper one, for reading large output and for compaction. */
  readingModel?: ModelOptions;
  /** For `ctx.embed`, and so for `memory()`. */
  embeddingModel?: EmbeddingModelOptions;
  /** Turns a voice note into its message's text. */
  transcriptionModel?: TranscriptionModelOptions;
  /** An entry may itself be a list, as `reminders()` is. */
  tools?: readonly (DefinedTool | readonly DefinedTool[])[];
  people?: People;
  channels?: readonly Channel[];
  heartbeats?: readonly Heartbeat[];
  triggers?: readonly Trigger[];
  limits?: Partial<Limits>;
  /** How many batches of a tool's output one step reads side by side. Defaults to 1, which reads in order. */
  readParallel?: number;
  /** A session that has been at rest for this many days is deleted, whole. By default none ever is. */
  retentionDays?: number;
}

declare const OUTPUT: unique symbol;

type Optional = "output" | "fallbackModel" | "readingModel" | "embeddingModel" | "transcriptionModel" | "retentionDays";

export interface Agent<Output = unknown> extends Readonly<Required<Omit<AgentOptions, Optional | "hooks">>> {
  /** Only a type. */
  readonly [OUTPUT]?: Output;
  /** @internal */
  readonly output?: Parameters;
  /** @internal */
  readonly hooks: Hooks;
  /** @internal It has `onMessage`, so nothing may keep what people send before that has seen it. */
  readonly masksMessages?: boolean;
  /** @internal */
  readonly screensReplies?: boolean;
  /** @internal One of its own tools has a `guard`, or one of its sub-agents' has. */
  readonly hasGuards?: boolean;
  readonly model: ModelConfig;
  /** @internal Without one, it has its parent's where it is a sub-agent. */
  readonly hasOwnModel?: boolean;
  readonly fallbackModel?: ModelConfig;
  readonly readingModel?: ModelConfig;
  readonly embeddingModel?: EmbeddingModelOptions;
  readonly transcriptionModel?: TranscriptionModelOptions;
  readonly retentionDays?: number;
  /** @internal Whoever runs the tools connects it. */
  readonly embedder?: Embedder;
  readonly limits: Limits;
  /** @internal */
  readonly tools: readonly Tool[];
}

export const AGENT_NAME = /^[A-Za-z0-9][\w-]{0,39}$/;

const aModel = is.optional({ ...is.anObject, expected: 'an object, such as { id: "a-model" }' });

const MISPLACED = {
  skills: 'tools: [skills({ folder: "skills" })]',
  ...Object.fromEntries(HOOK_NAMES.map((name) => [name, `hooks: { ${name} }`])),
};

/** Checks an agent's options and fills in the defaults. `agent.ts` exports the result as its default. */
export function defineAgent<Schema extends InputSchema | undefined = undefined, SecretKey extends string = never>(
  options: AgentOptions<Schema, SecretKey>,
): Agent<OutputOf<Schema>> {
  checkAwaited(options?.tools);
  for (const [name, place] of Object.entries(MISPLACED))
    if (name in Object(options)) throw is.badOption("defineAgent", `there is no option "${name}". Write ${place}.`);
  is.checkOptions("defineAgent", options, {
    name: is.matching(AGENT_NAME, 'up to 40 letters, digits, "-" and "_", such as "team-bot"'),
    instructions: is.optional({
      expected: 'a string, or a function that is not async and gives one. Do I/O in a tool\'s "prepare"',
      test: (value) => is.aString.test(value) || isSync(value),
    }),
    output: is.optional(aSchema),
    hooks: is.optional({ ...is.anObject, expected: "an object, such as { beforeReply: ({ text }) => ({ text }) }" }),
    model: aModel,
    fallbackModel: aModel,
    readingModel: aModel,
    embeddingModel: aModel,
    transcriptionModel: aModel,
    tools: is.optional(
      is.listOf(
        (entry) => [entry].flat().every((tool) => hasBrand("tool", tool)),
        "a list of tools, as in [gitDiff(), defineTool({…})]",
      ),
    ),
    channels: is.optional(
      is.listOf((channel) => hasBrand("channel", channel), "a list of channels, as in [http({…})]"),
    ),
    heartbeats: is.optional(
      is.listOf((each) => hasBrand("heartbeat", each), "a list of heartbeats, as in [heartbeat({…})]"),
    ),
    triggers: is.optional(is.listOf((each) => hasBrand("trigger", each), "a list of triggers, as in [trigger({…})]")),
    people: is.optional({ ...is.anObject, expected: 'an object, such as { ana: { ids: ["http:ana"] } }' }),
    limits: is.optional(is.anObject),
    readParallel: is.optional(is.wholeNumber(1, 32)),
    retentionDays: is.optional(is.wholeNumber(1, 3650)),
  });
  const {
    name,
    instructions = "",
    model = {},
    people = {},
    channels = [],
    heartbeats = [],
    triggers = [],
    limits = {},
    readParallel = 1,
  } = options;
  const hooks = (options.hooks ?? {}) as Hooks;
  const tools = (options.tools ?? []).flat().map(asTool);
  is.checkOptions("defineAgent, limits", limits, {
    stepsPerTurn: is.optional(is.wholeNumber(1)),
    tokensPerTurn: is.optional(is.wholeNumber(1)),
    tokensPerDay: is.optional(is.wholeNumber(1)),
    tokensPerPersonPerDay: is.optional(is.wholeNumber(1)),
    hops: is.optional(is.wholeNumber(0)),
    turnsPerChain: is.optional(is.wholeNumber(1)),
    subagentsPerTurn: is.optional(is.wholeNumber(1)),
    subagentDepth: is.optional(is.wholeNumber(1)),
    messagesPerMinute: is.optional(is.wholeNumber(1)),
    remindersPerPerson: is.optional(is.wholeNumber(1, 1000)),
    reminderMinutesMin: is.optional(is.wholeNumber(1)),
    workerWaitSeconds: is.optional(is.wholeNumber(1, 900)),
  });
  checkPeople(people);
  checkHooks(hooks);
  checkUnique("tools", tools);
  checkTools(tools);
  checkUnique("channels", [...channels, ...(hasEndUsers(channels) ? [{ name: "jwt" }] : [])]);
  checkUnique("heartbeats", heartbeats);
  for (const heartbeat of heartbeats) audienceOf({ people, channels }, heartbeat);
  checkUnique("triggers", triggers);
  for (const {
    name,
    options: { to },
  } of triggers)
    if (typeof to !== "function") audienceNamed({ people, channels }, `Trigger "${name}"`, to);
  const agent = brand("agent", {
    name,
    instructions,
    output: options.output && parametersOf("defineAgent", options.output, "output"),
    hooks,
    masksMessages: hooks.onMessage && true,
    screensReplies: hooks.beforeReply && true,
    hasGuards: tools.some((tool) => (tool.guard && !tool[BUILT_IN_GUARD]) || tool[SUBAGENT]?.hasGuards),
    model: checkModel("model", model, alwaysOffered(tools)),
    hasOwnModel: options.model !== undefined,
    fallbackModel: options.fallbackModel && checkModel("fallbackModel", options.fallbackModel, alwaysOffered(tools)),
    readingModel: options.readingModel && checkModel("readingModel", options.readingModel),
    embeddingModel: options.embeddingModel && checkEmbeddingModel(options.embeddingModel),
    transcriptionModel: options.transcriptionModel && checkTranscriptionModel(options.transcriptionModel, model),
    tools,
    people,
    channels,
    heartbeats,
    triggers,
    limits: {
      stepsPerTurn: limits.stepsPerTurn ?? 50,
      tokensPerTurn: limits.tokensPerTurn ?? 2_000_000,
      tokensPerDay: limits.tokensPerDay ?? 20_000_000,
      tokensPerPersonPerDay: limits.tokensPerPersonPerDay,
      hops: limits.hops ?? 8,
      turnsPerChain: limits.turnsPerChain ?? 500,
      subagentsPerTurn: limits.subagentsPerTurn ?? 64,
      subagentDepth: limits.subagentDepth ?? 3,
      messagesPerMinute: limits.messagesPerMinute ?? 300,
      remindersPerPerson: limits.remindersPerPerson ?? 20,
      reminderMinutesMin: limits.reminderMinutesMin ?? 15,
      workerWaitSeconds: limits.workerWaitSeconds ?? 60,
    },
    readParallel,
    retentionDays: options.retentionDays,
  });
  checkNamed(toolsOf(agent), agent, options.channels === undefined);
  return agent;
}

/** Each model that the agent and its sub-agents have. */
export function modelsOf(agent: Agent): ModelConfig[] {
  const all = familyOf(agent).flatMap(({ model, fallbackModel, readingModel }) => [model, fallbackModel, readingModel]);
  return [...new Set(all)].filter((config) => config !== undefined);
}

/** With those of its sub-agents. */
export function toolsOf(agent: Agent): Tool[] {
  return [...new Set(familyOf(agent).flatMap(({ tools }) => tools))];
}

/** What can be checked only once it is known that the agent is nobody's sub-agent. */
export function checkAsRoot(agent: Agent): void {
  checkNamed(toolsOf(agent), agent);
}

export function isAgent(value: unknown): value is Agent {
  return hasBrand("agent", value);
}

function checkUnique(what: string, items: readonly { name: string }[]): void {
  const twice = items.find(({ name }, index) => items.findIndex((item) => item.name === name) !== index);
  if (twice !== undefined)
    throw is.badOption("defineAgent", `two ${what} are named "${twice.name}". Rename or remove one.`);
}
