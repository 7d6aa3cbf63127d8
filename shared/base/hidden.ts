// What the runtime hands to the built-in tools beside the public API. The symbols are registered, since a project's
// tools may come with their own copy of this module.
export const ACCOUNTS = Symbol.for("wakeloop.accounts");
export const SHELVES = Symbol.for("wakeloop.shelves");
/** On what a tool returns: its call is not over, and waits for this. */
export const PARKS = Symbol.for("wakeloop.parks");
/** On a tool: the agent that it hands its task to, and where it calls a person. */
export const SUBAGENT = Symbol.for("wakeloop.subagent");
export const HANDOFF = Symbol.for("wakeloop.handoff");

/**
 * On a built-in tool with a `guard`. It asks only where "after-untrusted" alone would, and makes no agent keep track of
 * its results. With "link", a value may also be a link that the session was shown whole.
 */
export const BUILT_IN_GUARD = Symbol.for("wakeloop.builtInGuard");
/** On a tool that is not `untrusted`, but whose results are no better than a file's for a guard. */
export const READS_OUTSIDE = Symbol.for("wakeloop.readsOutside");
/** On a tool whose results hold nothing that it reads from its store, so that no entry there can expose a session. */
export const STORE_ONLY_RANKS = Symbol.for("wakeloop.storeOnlyRanks");
/** On a tool that runs a script, which may call the agent's other tools. Its context has a `ScriptContext` under it. */
export const SCRIPTED = Symbol.for("wakeloop.scripted");

/** A file that a script can read. */
interface ScriptFile {
  name: string;
  type: string;
  size: number;
  read(): Promise<Uint8Array>;
}

/** It is the same for each run of one script, except that `rounds` grows by what the last run asked for. */
export interface ScriptContext {
  seed: string;
  nowMs: number;
  tools: string[];
  files: ScriptFile[];
  rounds: { tool: string; arguments: string; isOk: boolean; text: string; files: ScriptFile[] }[][];
}

export type Parks =
  | { on: "calls"; calls: { tool: string; arguments: string }[] }
  | { on: "event"; key?: string; timeoutSeconds: number }
  | { on: "agent"; task: string }
  | { on: "human"; reason: string };

export function parksOf(value: unknown): Parks | undefined {
  return (value as { [PARKS]?: Parks } | null | undefined)?.[PARKS];
}

export function scriptContextOf(ctx: object): Promise<ScriptContext> {
  return (ctx as { [SCRIPTED]: () => Promise<ScriptContext> })[SCRIPTED]();
}

/** Stands for the person whose turn it is. Unlike their name, it cannot pass to someone else. */
export function accountsKeyOf(ctx: object): string {
  return (ctx as { [ACCOUNTS]: string })[ACCOUNTS];
}

/** Each shelf by itself, for a tool whose keys make sense only together. The first is the one to add to. */
export async function shelvesOf<Given extends object>(store: Given): Promise<[Given, ...Given[]]> {
  return (store as { [SHELVES]?: () => Promise<[Given, ...Given[]]> })[SHELVES]?.() ?? [store];
}
