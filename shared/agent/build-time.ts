import { WakeloopError } from "../base/errors.ts";
import { badOption, someText } from "../base/options.ts";

/** The JSON of each value, by key. */
export type BuiltValues = Map<string, string>;

/** Only a bundle has it: the entries of `BuiltValues`, as JSON. */
declare const WAKELOOP_BUILT: string | undefined;

// A registered symbol, so that the values are still found when two copies of the package are loaded.
const BUILT = Symbol.for("wakeloop.built");
const IS_IDLE = Symbol.for("wakeloop.idle");
const shared = globalThis as { [BUILT]?: BuiltValues; [IS_IDLE]?: boolean };

/**
 * A JSON value that is computed whenever the agent is loaded on a machine. `synth` puts it into the bundles, so a
 * deployed function never calls `compute`. Await it while `agent.ts` loads, and return no secret.
 * A command that runs no tool, such as `wakeloop pause`, takes `standIn` if there is one, and computes nothing.
 */
export async function atBuildTime<Value>(
  key: string,
  compute: () => Value | Promise<Value>,
  standIn?: Value,
): Promise<Value> {
  if (!someText.test(key) || typeof compute !== "function") {
    throw badOption("atBuildTime", 'it takes a key and a function, as in atBuildTime("prices", readPrices).');
  }
  if (typeof WAKELOOP_BUILT === "string") return bundled(key, new Map(JSON.parse(WAKELOOP_BUILT)));
  if (shared[IS_IDLE] && standIn !== undefined) return standIn;
  const json = jsonOf(key, await compute());
  if ((shared[BUILT]?.get(key) ?? json) !== json) {
    throw badOption("atBuildTime", `two different values have the key "${key}". Rename one.`);
  }
  shared[BUILT]?.set(key, json);
  return JSON.parse(json);
}

/** Forgets earlier values. The map that it returns fills as an agent loads. */
export function rememberBuiltValues(runsTools = true): BuiltValues {
  shared[IS_IDLE] = !runsTools;
  shared[BUILT] = new Map();
  return shared[BUILT];
}

/** For esbuild's `define`. Sorted, so that a bundle does not change with the order in which the values came. */
export function definitionsOf(values: BuiltValues): Record<string, string> {
  return { WAKELOOP_BUILT: JSON.stringify(JSON.stringify([...values].sort())) };
}

function bundled<Value>(key: string, values: BuiltValues): Value {
  const json = values.get(key);
  if (json !== undefined) return JSON.parse(json);
  throw new WakeloopError(
    "E_NOT_BUILT",
    `"${key}" was not computed when this function was built. Await it while agent.ts loads, with a key that is the same on every machine.`,
  );
}

function jsonOf(key: string, value: unknown): string {
  try {
    const json = JSON.stringify(value);
    if (json !== undefined) return json;
  } catch {
    // A cycle or a bigint, which gets the same advice.
  }
  throw badOption("atBuildTime", `the value of "${key}" is not JSON. Return plain data, or null for nothing.`);
}
