import { brand } from "../agent/brand.ts";
import * as is from "../agent/options.ts";
import { isSecret, type Secret } from "../agent/secret.ts";
import { type InputSchema, isStandardSchema, type Parameters, parametersOf, type StandardSchema } from "./schema.ts";

export interface ToolContext<SecretKey extends string = never> {
  /** Aborts on `/stop` and at the timeout. */
  readonly signal: AbortSignal;
  /** The same on every attempt at this call, and on no other. Pass it to APIs that take one. */
  readonly idempotencyKey: string;
  /** The values of the secrets that the tool declared. */
  readonly secrets: Readonly<Record<SecretKey, string>>;
}

type ArgumentsOf<Schema, Side extends "input" | "output"> = Schema extends StandardSchema
  ? NonNullable<Schema["~standard"]["types"]>[Side]
  : Record<string, unknown>;

export interface ToolOptions<Schema extends InputSchema | undefined, SecretKey extends string> {
  name: string;
  /** Tells the model what the tool does and when to call it. */
  description: string;
  version?: string;
  /** A zod schema or a plain JSON Schema, of an object. */
  input?: Schema;
  /** Whether running it twice is harmless. Only then is it run again after a crash. Defaults to false. */
  idempotent?: boolean;
  /** Defaults to 60, and may be up to 840. */
  timeoutSeconds?: number;
  secrets?: Readonly<Record<SecretKey, Secret>>;
  /** A function or a generator, sync or async. If it throws, the model gets what it yielded and then the error. */
  run(input: ArgumentsOf<Schema, "output">, ctx: ToolContext<SecretKey>): unknown;
}

declare const INPUT: unique symbol;

export interface Tool<Input = unknown> {
  readonly name: string;
  readonly description: string;
  readonly version?: string;
  readonly idempotent: boolean;
  readonly timeoutSeconds: number;
  /** @internal */
  readonly parameters: Parameters;
  /** @internal */
  readonly secrets: Readonly<Record<string, Secret>>;
  /** @internal */
  run(input: unknown, ctx: ToolContext<string>): unknown;
  /** Only a type. */
  readonly [INPUT]?: Input;
}

/** Lambda's 900 s, less the time to store what the tool produced. */
const TIMEOUT_SECONDS_MAX = 840;

export function defineTool<Schema extends InputSchema | undefined = undefined, SecretKey extends string = never>(
  options: ToolOptions<Schema, SecretKey>,
): Tool<ArgumentsOf<Schema, "input">> {
  const owner = typeof options?.name === "string" ? `Tool "${options.name}"` : "defineTool";
  is.checkOptions(owner, options, {
    name: is.matching(/^[\w-]{1,64}$/, 'up to 64 letters, digits, "_" and "-", such as "read_logs"'),
    description: is.someText,
    version: is.optional(is.someText),
    input: is.optional({
      expected: "a zod schema or a JSON Schema",
      test: (input) => isStandardSchema(input) || is.isRecord(input),
    }),
    idempotent: is.optional(is.aBoolean),
    timeoutSeconds: is.optional({
      expected: `a number above 0 and up to ${TIMEOUT_SECONDS_MAX}`,
      test: (seconds) => typeof seconds === "number" && seconds > 0 && seconds <= TIMEOUT_SECONDS_MAX,
    }),
    secrets: is.optional({
      expected: 'an object such as { token: secret("NAME") }',
      test: (secrets) => is.isRecord(secrets) && Object.values(secrets).every(isSecret),
    }),
    run: is.aFunction,
  });
  const { input, idempotent = false, timeoutSeconds = 60, secrets = {}, ...rest } = options;
  return brand("tool", { ...rest, idempotent, timeoutSeconds, secrets, parameters: parametersOf(owner, input) });
}
