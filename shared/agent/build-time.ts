import { lazy } from "../base/async.ts";
import { WakeloopError } from "../base/errors.ts";
import { badOption, someText } from "../base/options.ts";

export interface BuiltValues {
  /** The JSON of each value, by key. */
  values: Map<string, string>;
  /** The JSON of each part that `fromDisk` was given, by its id. It is filled by `finishBuilding`. */
  parts: Map<string, string>;
  /** For each call of `fromDisk`, the way to the JSON of its parts, by their names. */
  makers: (() => Promise<Map<string, string>>)[];
}

/** A list, or an object whose keys are small letters, digits and "-". */
type Parts<Part> = readonly Part[] | Readonly<Record<string, Part>>;

/** What was read from the disk: a little that every function needs, and the bulk, which only a call does. */
interface Contents<Index, Part> {
  index: Index;
  /** A function is for slow work. It is awaited once the agent has loaded or, in a test, when a part is asked for. */
  parts: Parts<Part> | (() => Promise<Parts<Part>>);
}

type Reader<Index, Part> = (watch: (path: string) => void) => Contents<Index, Part>;

/** Only a bundle has it: the entries of `values`, as JSON. */
declare const WAKELOOP_BUILT: string | undefined;

// A registered symbol, so that the values are still found when two copies of the package are loaded.
const BUILT = Symbol.for("wakeloop.built");
const IS_IDLE = Symbol.for("wakeloop.idle");
const WATCH = Symbol.for("wakeloop.watch");
const shared = globalThis as { [BUILT]?: BuiltValues; [IS_IDLE]?: boolean; [WATCH]?: (path: string) => void };

/** The keys that `fromDisk` has used in this bundle. */
const taken = new Set<string>();

/**
 * A JSON value that is computed whenever the agent is loaded on a machine. `synth` puts it into the bundles, so a
 * deployed function never calls `compute`. Await it while `agent.ts` loads, and return no secret.
 * A command that runs no tool, such as `wakeloop pause`, takes `standIn` if there is one, and computes nothing.
 */
export const atBuildTime: typeof computed & { fromDisk: typeof fromDisk } = /* @__PURE__ */ Object.assign(computed, {
  fromDisk,
});

async function computed<Value>(key: string, compute: () => Value | Promise<Value>, standIn?: Value): Promise<Value> {
  if (!someText.test(key) || typeof compute !== "function") {
    throw badOption("atBuildTime", 'it takes a key and a function, as in atBuildTime("prices", readPrices).');
  }
  if (typeof WAKELOOP_BUILT === "string") return bundled(key);
  if (shared[IS_IDLE] && standIn !== undefined) return standIn;
  const json = jsonOf(key, await compute());
  if ((shared[BUILT]?.values.get(key) ?? json) !== json) {
    throw badOption("atBuildTime", `two different values have the key "${key}". Rename one.`);
  }
  shared[BUILT]?.values.set(key, json);
  return JSON.parse(json);
}

/**
 * The same for files, with no `await`. `read` calls `watch` before it opens a file or a folder, so that `wakeloop dev`
 * reloads when that changes. Only the `tool` function has the parts, and it reads one when it is asked for.
 * Calls that share a name are told apart by their order, which `key` includes.
 * A command that runs no tool takes `standIn` if `read` throws.
 */
function fromDisk<Index, Part>(
  name: string,
  read: Reader<Index, Part>,
  standIn?: Index,
): { key: string; index: Index; part(at: number | string): Promise<Part> } {
  if (!someText.test(name) || typeof read !== "function") {
    throw badOption("atBuildTime.fromDisk", "it takes a name, and a function that returns { index, parts }.");
  }
  if (typeof WAKELOOP_BUILT === "string") {
    const key = freeKey(name, taken);
    taken.add(key);
    const { index, call } = bundled<{ index: Index; call: number }>(key);
    return { key, index, part: (at) => bundledPart(`${call}-${at}`) };
  }
  const { index, parts } = readOr(read, standIn);
  const built = shared[BUILT] ?? nothingBuilt();
  const [key, json] = [freeKey(name, built.values), jsonOf(name, { index, call: built.makers.length })];
  const make = lazy(async () => jsonOfParts(name, typeof parts === "function" ? await parts() : parts));
  built.values.set(key, json);
  built.makers.push(make);
  return { key, index: JSON.parse(json).index, part: async (at) => JSON.parse((await make()).get(`${at}`) as string) };
}

function jsonOfParts(name: string, parts: Parts<unknown>): Map<string, string> {
  const odd = Object.keys(parts).find((at) => !/^[a-z\d-]+$/.test(at));
  if (odd === undefined) return new Map(Object.entries(parts).map(([at, part]) => [at, jsonOf(name, part)]));
  throw badOption("atBuildTime.fromDisk", `a part is named "${odd}". Use small letters, digits and "-".`);
}

/** `trace` needs the index to show a prompt, while `pause` must work whatever is wrong with the files. */
function readOr<Index, Part>(read: Reader<Index, Part>, standIn: Index | undefined): Contents<Index, Part> {
  try {
    return read(shared[WATCH] ?? (() => {}));
  } catch (error) {
    if (!shared[IS_IDLE] || standIn === undefined) throw error;
    return { index: standIn, parts: [] };
  }
}

/** Forgets earlier values. What it returns fills as an agent loads. */
export function rememberBuiltValues(runsTools = true, watch?: (path: string) => void): BuiltValues {
  shared[IS_IDLE] = !runsTools;
  shared[WATCH] = watch;
  shared[BUILT] = nothingBuilt();
  return shared[BUILT];
}

function nothingBuilt(): BuiltValues {
  return { values: new Map(), parts: new Map(), makers: [] };
}

/** Makes every part, so that what is wrong with the files shows before the agent runs. */
export async function finishBuilding({ parts, makers }: BuiltValues): Promise<void> {
  for (const [call, make] of makers.entries()) for (const [at, json] of await make()) parts.set(`${call}-${at}`, json);
}

/** For esbuild's `define`. Sorted, so that a bundle does not change with the order in which the values came. */
export function definitionsOf({ values }: BuiltValues): Record<string, string> {
  return { WAKELOOP_BUILT: JSON.stringify(JSON.stringify([...values].sort())) };
}

/** Where a part lies, beside a bundle's code. */
export function partFile(id: string): string {
  return `part-${id}.json`;
}

async function bundledPart<Part>(id: string): Promise<Part> {
  const { readFile } = await import("node:fs/promises");
  return JSON.parse(await readFile(new URL(partFile(id), import.meta.url), "utf8"));
}

function freeKey(name: string, used: { has(key: string): boolean }): string {
  let turn = 1;
  while (used.has(`${name} #${turn}`)) turn += 1;
  return `${name} #${turn}`;
}

function bundled<Value>(key: string): Value {
  const json = new Map<string, string>(JSON.parse(WAKELOOP_BUILT as string)).get(key);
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
