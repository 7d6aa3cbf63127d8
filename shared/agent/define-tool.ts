import { brand } from "../base/brand.ts";
import type { BUILT_IN_GUARD, HANDOFF, READS_OUTSIDE, SCRIPTED, STORE_ONLY_RANKS, SUBAGENT } from "../base/hidden.ts";
import * as is from "../base/options.ts";
import type { Agent } from "./define-agent.ts";
import { checkGuard } from "./guard.ts";
import {
  aSchema,
  type InputSchema,
  isStandardSchema,
  type Parameters,
  parametersOf,
  type StandardSchema,
} from "./schema.ts";
import { isSecret, type Secret } from "./secret.ts";
import {
  CACHE_TTL_SECONDS_MAX,
  type CacheLimits,
  type MergedContext,
  type ToolContext,
  type Values,
} from "./tool-context.ts";
import type { TurnContext } from "./turn.ts";

const POSITIONS = ["system", "before-history", "before-input", "after-input"] as const;
export type PromptPosition = (typeof POSITIONS)[number];

/** How long one `prepare` may take. */
export const PREPARE_MS = 5000;

export type ShapeOf<Schema, Side extends "input" | "output"> = Schema extends StandardSchema
  ? NonNullable<Schema["~standard"]["types"]>[Side]
  : Record<string, unknown>;

/** The parts of a tool that are code. */
interface Behaviour<Input, State, Context> {
  /** A function or a generator, sync or async. If it throws, the model gets what it yielded and then the error. */
  run(input: Input, ctx: Context): unknown;
  /** Runs at the start of each turn, to fill `ctx.state`. It fails if it is slow or throws, and may run twice. */
  prepare?(ctx: Context): unknown;
  /** The section for one of the tool's positions, or nothing. Called for every request, so keep it pure and quick. */
  formatPrompt?(section: {
    position: PromptPosition;
    state: Pick<Values<State>, "get">;
    /** The turn's scratch values. A turn is one person's, so what is kept here never shows in another's. */
    intermediate: Pick<Values, "get">;
  }): string | null | undefined;
  /** Handlers for signals, by name. Each is a pure, synchronous update of the tool's own state. */
  on?: Readonly<Record<string, (payload: unknown, ctx: { state: Values<State> }) => void>>;
  /** Whether a turn has the tool at all. It is pure and synchronous, and a throw counts as false. */
  when?(turn: TurnContext): boolean;
  /** When a person must agree before a call runs. A predicate asks unless it returns false within 5 s. */
  approval?: "always" | "after-untrusted" | ((input: Input) => boolean | Promise<boolean>);
}

interface Settings {
  name: string;
  /** Tells the model what the tool does and when to call it. */
  description: string;
  /** Changing it empties the tool's cache, restarts calls that would have resumed, and asks for approvals again. */
  version?: string;
  /** Whether running it twice is harmless. Only then is it run again after a crash, or resumed from a cursor. */
  idempotent?: boolean;
  /** Defaults to 60, and may be up to 840. A call that resumes from a cursor gets this long each time. */
  timeoutSeconds?: number;
  /** The worker on your own machine that runs it, in place of Lambda. See `wakeloop worker`. */
  runOn?: string;
  /** Why it cannot run on Lambda, as in "needs git". A stack is then refused unless it has `runOn`. */
  localOnly?: string;
  /** It stays out of the prompt until `find_tools` has found it. */
  deferred?: boolean;
  /** The model is told "started" at once, and gets the result in a later turn. */
  background?: boolean;
  /** Its output may hold someone else's words, as a web page does. */
  untrusted?: boolean;
  /**
   * The arguments that outside content must not choose, as in `["account"]` or `["payee.iban"]`. With
   * `approval: "after-untrusted"`, a call then asks only if a value of theirs cannot be traced to a trusted source.
   */
  guard?: readonly string[];
  /** Its output is for the person whose turn it is. No later turn, and no summary, is shown it. */
  personal?: boolean;
  /** Who may answer an approval, by name in `people` or by id, in place of the person who asked and the owners. */
  approvers?: readonly string[];
  /** Where its approvals are asked: a name in `people`, or a conversation. Whoever asked cannot then answer. */
  approvalTo?: string;
  /** How long an approval may wait. Defaults to a week. */
  approvalTimeoutSeconds?: number;
  /** The model is never asked without its `prepare` and its sections: the turn tries again, and then fails. */
  prepareRequired?: boolean;
  promptPosition?: PromptPosition | readonly PromptPosition[];
  /** The cap on each section. Defaults to a sixteenth of the window. */
  promptTokensMax?: number;
  /** Defaults to 100 entries, for 300 s each. */
  cache?: Partial<CacheLimits>;
}

export interface ToolOptions<Input, State, SecretKey extends string, Merge extends boolean>
  extends Settings,
    Behaviour<
      ShapeOf<Input, "output">,
      ShapeOf<State, "output">,
      ToolContext<ShapeOf<State, "output">, SecretKey> & ([Merge] extends [true] ? MergedContext : unknown)
    > {
  /** A zod schema or a plain JSON Schema, of an object. */
  input?: Input;
  /** A zod schema of an object, which types and checks `ctx.state` key by key. */
  state?: State;
  secrets?: Readonly<Record<SecretKey, Secret>>;
  /** Adds `intermediate`, `neural` and `toolCallId` to the context. */
  mergeContext?: Merge;
}

declare const INPUT: unique symbol;

/** What `defineTool` makes. */
export interface DefinedTool<Input = unknown> {
  readonly name: string;
  readonly description: string;
  readonly version?: string;
  /** Only a type. */
  readonly [INPUT]?: Input;
}

/** The same value as the core sees it, with its defaults filled in. */
export interface Tool
  extends Omit<Settings, "promptPosition" | "cache">,
    Behaviour<unknown, Record<string, unknown>, ToolContext<Record<string, unknown>, string>> {
  timeoutSeconds: number;
  approvalTimeoutSeconds: number;
  promptPosition: readonly PromptPosition[];
  cache: CacheLimits;
  parameters: Parameters;
  state?: StandardSchema;
  secrets: Readonly<Record<string, Secret>>;
  mergeContext?: boolean;
  /** @internal */
  [SUBAGENT]?: Agent;
  /** @internal */
  [BUILT_IN_GUARD]?: "text" | "link";
  /** @internal */
  [READS_OUTSIDE]?: true;
  /** @internal */
  [STORE_ONLY_RANKS]?: true;
  /** @internal */
  [SCRIPTED]?: true;
  /** @internal */
  [HANDOFF]?: { to?: string; timeoutSeconds: number };
}

/** Lambda's 900 s, less the time to store what the tool produced. */
const TIMEOUT_SECONDS_MAX = 840;
export const TIMEOUT_SECONDS_DEFAULT = 60;
const DAY_SECONDS = 24 * 60 * 60;

export function defineTool<
  Input extends InputSchema | undefined = undefined,
  State extends StandardSchema<object> | undefined = undefined,
  SecretKey extends string = never,
  Merge extends boolean = false,
>(options: ToolOptions<Input, State, SecretKey, Merge>): DefinedTool<ShapeOf<Input, "input">> {
  const owner = typeof options?.name === "string" ? `Tool "${options.name}"` : "defineTool";
  is.checkOptions(owner, options, RULES);
  const { input, cache = {}, promptPosition = [], ...rest } = options;
  is.checkOptions(`${owner}, cache`, cache, {
    maxSize: is.optional(is.wholeNumber(1, 1000)),
    ttlSeconds: is.optional(is.positiveNumber(CACHE_TTL_SECONDS_MAX)),
  });
  const positions = [...new Set([promptPosition].flat())];
  if (options.formatPrompt !== undefined && positions.length === 0) {
    throw is.badOption(owner, '"formatPrompt" has no position. Add one, as in promptPosition: ["before-input"].');
  }
  if (options.formatPrompt === undefined && positions.length > 0) {
    throw is.badOption(owner, '"promptPosition" has nothing to show. Add formatPrompt: ({ state }) => …');
  }
  if (options.prepareRequired && options.prepare === undefined) {
    throw is.badOption(owner, '"prepareRequired" has nothing to wait for. Add prepare: async (ctx) => …');
  }
  if (options.deferred && (options.prepare ?? options.formatPrompt) !== undefined) {
    throw is.badOption(
      owner,
      'a tool that prepares a turn or has a section is always in the prompt. Remove "deferred".',
    );
  }
  if (
    options.approval === undefined &&
    (options.approvers ?? options.approvalTo ?? options.approvalTimeoutSeconds) !== undefined
  ) {
    throw is.badOption(owner, 'it has settings for an approval that it never asks for. Add approval: "always".');
  }
  const parameters = parametersOf(owner, input);
  if (options.guard !== undefined) checkGuard(owner, options.guard, options.approval, parameters.json);
  return brand("tool", {
    ...rest,
    timeoutSeconds: options.timeoutSeconds ?? TIMEOUT_SECONDS_DEFAULT,
    approvalTimeoutSeconds: options.approvalTimeoutSeconds ?? 7 * DAY_SECONDS,
    promptPosition: positions,
    cache: { maxSize: cache.maxSize ?? 100, ttlSeconds: cache.ttlSeconds ?? 300 },
    secrets: options.secrets ?? {},
    parameters,
  } satisfies Omit<Tool, keyof Behaviour<unknown, unknown, unknown>>);
}

/** Every `DefinedTool` is one. The public type hides the rest, so that it can change. */
export function asTool(tool: DefinedTool): Tool {
  return tool as Tool;
}

const aPosition = is.oneOf(...POSITIONS);
export const isSync = (value: unknown): boolean => typeof value === "function" && value.constructor.name === "Function";

const RULES: Record<keyof ToolOptions<unknown, unknown, string, boolean>, is.Rule> = {
  name: is.matching(/^[\w-]{1,64}$/, 'up to 64 letters, digits, "_" and "-", such as "read_logs"'),
  description: is.someText,
  version: is.optional(is.someText),
  input: is.optional(aSchema),
  state: is.optional({ expected: "a schema of an object, as in z.object({ … })", test: isObjectSchema }),
  secrets: is.optional(is.recordOf(isSecret, 'an object such as { token: secret("NAME") }')),
  cache: is.optional(is.anObject),
  mergeContext: is.optional(is.aBoolean),
  idempotent: is.optional(is.aBoolean),
  timeoutSeconds: is.optional(is.positiveNumber(TIMEOUT_SECONDS_MAX)),
  runOn: is.optional(
    is.matching(
      /^[a-z0-9][a-z0-9-]{0,19}$/,
      'a worker\'s name, of up to 20 small letters, digits and "-", such as "laptop"',
    ),
  ),
  localOnly: is.optional(is.someText),
  when: is.optional({
    expected: 'a function that is not async, as in ({ person }) => person.owner. Do I/O in "hooks.beforeTool"',
    test: isSync,
  }),
  deferred: is.optional(is.aBoolean),
  background: is.optional(is.aBoolean),
  untrusted: is.optional(is.aBoolean),
  personal: is.optional(is.aBoolean),
  approval: is.optional({
    expected: '"always", "after-untrusted" or a function of the arguments',
    test: (value) => is.oneOf("always", "after-untrusted").test(value) || is.aFunction.test(value),
  }),
  guard: is.optional({
    expected: 'a list of one or more arguments, such as ["account"] or ["payee.iban"]',
    test: (value) => Array.isArray(value) && value.length > 0 && value.every(is.someText.test),
  }),
  approvers: is.optional({
    expected: 'a list of names in "people" or ids, such as ["ana"]',
    test: (value) => Array.isArray(value) && value.length > 0 && value.every(is.someText.test),
  }),
  approvalTo: is.optional(is.matching(/\S/, 'a name in "people", or a conversation such as "http:finance"')),
  approvalTimeoutSeconds: is.optional(is.positiveNumber(365 * DAY_SECONDS)),
  promptPosition: is.optional({
    expected: `a list of ${aPosition.expected}`,
    test: (value) => [value].flat().every(aPosition.test),
  }),
  promptTokensMax: is.optional(is.wholeNumber(20)),
  formatPrompt: is.optional({ expected: 'a function that is not async. Do its I/O in "prepare"', test: isSync }),
  prepare: is.optional(is.aFunction),
  prepareRequired: is.optional(is.aBoolean),
  on: is.optional(is.recordOf(isSync, "an object of functions that are not async, by the name of the signal")),
  run: is.aFunction,
};

/** Only zod says what kind of schema it is, and another library's is taken on trust. */
function isObjectSchema(value: unknown): boolean {
  return (
    isStandardSchema(value) &&
    (!("_zod" in value && "type" in value) || ["object", "record"].includes(String(value.type)))
  );
}

export interface ToolSpec {
  name: string;
  description: string;
  parameters: Readonly<Record<string, unknown>>;
}
