import type { ToolContext } from "../../index.ts";

export interface Snapshot {
  atMs: number;
  text: string;
  /** The files that were last edited or checked, whose problems the next snapshot looks for too. */
  watched: string[];
}

type State = ToolContext["state"];

/**
 * Calls that run side by side are merged key by key, in the model's order. Under one key, a view's snapshot would
 * replace that of an edit which was listed before it and ended after it.
 */
const KEYS = Array.from({ length: 16 }, (_, index) => `snapshot-${index}`);

export function latestIn(state: Pick<State, "get">): Snapshot | undefined {
  const all = KEYS.flatMap((key) => (state.get(key) as Snapshot | undefined) ?? []);
  return all.sort((one, other) => other.atMs - one.atMs)[0];
}

let written = 0;

export function keep(state: State, snapshot: Snapshot): void {
  const taken = KEYS.filter((key) => state.get(key) !== undefined);
  const free = KEYS.filter((key) => !taken.includes(key));
  for (const key of taken) state.delete(key);
  state.set(free[written++ % free.length] ?? "snapshot-0", snapshot);
}
