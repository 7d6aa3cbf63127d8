import type { Item } from "../base/ports.ts";
import type { Storage } from "./items.ts";

// What a tool stores may be read in a session that has seen nothing from outside. So an entry says whether outside
// content can have chosen it: by a mark at the end of its attempt id, which any release keeps or replaces whole.

const CLEAN = "-clean";

/** Follows one call's reads and writes, in an agent that has guards. */
export interface Custody {
  /** Nothing that the call has been given or has read so far comes from outside. */
  isClean(): boolean;
  doubt(): void;
}

export type ToolStorage = Storage & { custody?: Custody };

export function stamped({ custody }: ToolStorage, item: Item): Item {
  return custody?.isClean() ? { ...item, attempt: item.attempt + CLEAN } : item;
}

export function noteRead({ custody }: ToolStorage, { attempt }: Item): void {
  if (!attempt.endsWith(CLEAN)) custody?.doubt();
}
