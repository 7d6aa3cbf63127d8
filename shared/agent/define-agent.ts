import { brand, hasBrand } from "../base/brand.ts";
import * as is from "../base/options.ts";
import type { Channel } from "./channel.ts";
import { asTool, type DefinedTool, type Tool } from "./define-tool.ts";
import { checkEmbeddingModel, type Embedder, type EmbeddingModelOptions } from "./embed-options.ts";
import { checkModel, type ModelConfig, type ModelOptions } from "./model-options.ts";
import { checkPeople, type People, QUALIFIED_ID } from "./people.ts";
import { READ_RESULT } from "./read-result.ts";
import { audienceOf } from "./schedules/audience.ts";
import type { Heartbeat } from "./schedules/heartbeat.ts";

export interface Limits {
  /** How often one turn may ask the model, reading aside. Defaults to 50. */
  stepsPerTurn: number;
  /** Tokens in and out, of every kind of request. Defaults to 2,000,000. */
  tokensPerTurn: number;
  /** For all sessions together, in a UTC day. Defaults to 20,000,000. */
  tokensPerDay: number;
  /** For each person's turns, in a UTC day. Someone unlisted on a channel that allows anyone gets a tenth of the day. */
  tokensPerPersonPerDay?: number;
  /** How many times in a row the agent may wake itself, by `neural.send` or a background call. Defaults to 8. */
  hops: number;
  /** How many such turns may follow from one message, in all sessions together. Defaults to 500. */
  turnsPerChain: number;
  /** From one sender in one session. Any more are kept in the chat, and not answered. Defaults to 300. */
  messagesPerMinute: number;
  /** How many schedules one person may have. Defaults to 20. */
  remindersPerPerson: number;
  /** The shortest pause between two runs of one of them. Defaults to 15. */
  reminderMinutesMin: number;
  /** How long a call waits for a worker to take it. Defaults to 60. */
  workerWaitSeconds: number;
}

export interface AgentOptions {
  /** Part of every stored key: an agent with a new name starts with no sessions. */
  name: string;
  instructions?: string;
  model?: ModelOptions;
  /** Takes over for the rest of a turn when `model` fails. */
  fallbackModel?: ModelOptions;
  /** A cheaper one, for reading large output and for compaction. */
  readingModel?: ModelOptions;
  /** For `ctx.embed`, and so for `memory()`. */
  embeddingModel?: EmbeddingModelOptions;
  /** An entry may itself be a list, as `reminders()` is. */
  tools?: readonly (DefinedTool | readonly DefinedTool[])[];
  people?: People;
  channels?: readonly Channel[];
  heartbeats?: readonly Heartbeat[];
  limits?: Partial<Limits>;
  /** How many batches of a tool's output one step reads side by side. Defaults to 1, which reads in order. */
  readParallel?: number;
  /** A session that has been at rest for this many days is deleted, whole. By default none ever is. */
  retentionDays?: number;
}

export interface Agent
  extends Readonly<
    Required<Omit<AgentOptions, "fallbackModel" | "readingModel" | "embeddingModel" | "retentionDays">>
  > {
  readonly model: ModelConfig;
  readonly fallbackModel?: ModelConfig;
  readonly readingModel?: ModelConfig;
  readonly embeddingModel?: EmbeddingModelOptions;
  readonly retentionDays?: number;
  /** @internal Whoever runs the tools connects it. */
  readonly embedder?: Embedder;
  readonly limits: Limits;
  /** @internal */
  readonly tools: readonly Tool[];
}

/** Chat Completions takes 128, and `read_result` is one. */
const TOOLS_MAX = 127;

export const AGENT_NAME = /^[A-Za-z0-9][\w-]{0,39}$/;

const aModel = is.optional({ ...is.anObject, expected: 'an object, such as { id: "a-model" }' });

/** Checks an agent's options and fills in the defaults. `agent.ts` exports the result as its default. */
export function defineAgent(options: AgentOptions): Agent {
  checkAwaited(options?.tools);
  is.checkOptions("defineAgent", options, {
    name: is.matching(AGENT_NAME, 'up to 40 letters, digits, "-" and "_", such as "team-bot"'),
    instructions: is.optional(is.aString),
    model: aModel,
    fallbackModel: aModel,
    readingModel: aModel,
    embeddingModel: aModel,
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
    limits = {},
    readParallel = 1,
  } = options;
  const tools = (options.tools ?? []).flat().map(asTool);
  is.checkOptions("defineAgent, limits", limits, {
    stepsPerTurn: is.optional(is.wholeNumber(1)),
    tokensPerTurn: is.optional(is.wholeNumber(1)),
    tokensPerDay: is.optional(is.wholeNumber(1)),
    tokensPerPersonPerDay: is.optional(is.wholeNumber(1)),
    hops: is.optional(is.wholeNumber(0)),
    turnsPerChain: is.optional(is.wholeNumber(1)),
    messagesPerMinute: is.optional(is.wholeNumber(1)),
    remindersPerPerson: is.optional(is.wholeNumber(1, 1000)),
    reminderMinutesMin: is.optional(is.wholeNumber(1)),
    workerWaitSeconds: is.optional(is.wholeNumber(1, 900)),
  });
  checkPeople(people);
  checkTools(tools, people);
  checkUnique("channels", channels);
  checkUnique("heartbeats", heartbeats);
  for (const heartbeat of heartbeats) audienceOf({ people, channels }, heartbeat);
  return brand("agent", {
    name,
    instructions,
    model: checkModel("model", model, tools),
    fallbackModel: options.fallbackModel && checkModel("fallbackModel", options.fallbackModel, tools),
    readingModel: options.readingModel && checkModel("readingModel", options.readingModel),
    embeddingModel: options.embeddingModel && checkEmbeddingModel(options.embeddingModel),
    tools,
    people,
    channels,
    heartbeats,
    limits: {
      stepsPerTurn: limits.stepsPerTurn ?? 50,
      tokensPerTurn: limits.tokensPerTurn ?? 2_000_000,
      tokensPerDay: limits.tokensPerDay ?? 20_000_000,
      tokensPerPersonPerDay: limits.tokensPerPersonPerDay,
      hops: limits.hops ?? 8,
      turnsPerChain: limits.turnsPerChain ?? 500,
      messagesPerMinute: limits.messagesPerMinute ?? 300,
      remindersPerPerson: limits.remindersPerPerson ?? 20,
      reminderMinutesMin: limits.reminderMinutesMin ?? 15,
      workerWaitSeconds: limits.workerWaitSeconds ?? 60,
    },
    readParallel,
    retentionDays: options.retentionDays,
  });
}

/** Each model that the agent has. */
export function modelsOf({ model, fallbackModel, readingModel }: Agent): ModelConfig[] {
  return [model, fallbackModel, readingModel].filter((config) => config !== undefined);
}

export function isAgent(value: unknown): value is Agent {
  return hasBrand("agent", value);
}

function checkAwaited(tools: unknown): void {
  const promises = [tools].flat(2).filter((entry) => entry instanceof Promise);
  if (promises.length === 0) return;
  // One that failed later would end the process with a second error.
  for (const promise of promises) promise.catch(() => {});
  throw is.badOption("defineAgent", '"tools" holds a promise. Add "await", as in tools: [await mcp({ … })].');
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
