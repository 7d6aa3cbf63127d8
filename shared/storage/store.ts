import * as z from "zod/mini";
import type { Store, StoreEntry } from "../agent/tool-context.ts";
import { checkKey, toJson } from "../base/json.ts";
import { aString, checkOptions, optional, wholeNumber } from "../base/options.ts";
import type { Item } from "../base/ports.ts";
import { noteRead, stamped, type ToolStorage } from "./custody.ts";
import { deflate } from "./format.ts";
import { fromItem, overwrite } from "./items.ts";
import { storeKey } from "./keys.ts";
import { FIRST_FORMAT } from "./version.ts";

const WHAT = "ctx.store";
export const PAGE_ENTRIES = 100;
const PAGE_ENTRIES_MAX = 1000;

/** One shelf, or without `label` the agent's own. Values never go to a blob, so deleting one leaves nothing. */
export function toolStore(storage: ToolStorage, agent: string, label: string | undefined): Store {
  const keyOf = (key: string): ReturnType<typeof storeKey> => storeKey(agent, label, checkKey(WHAT, key));
  const keyIn = (item: Item): string => item.sk.slice(keyOf("").sk.length);
  const entryOf = async <Value>(item: Item): Promise<StoreEntry<Value>> => {
    noteRead(storage, item);
    return { key: keyIn(item), value: (await fromItem(storage, item, z.unknown())) as Value, version: item.attempt };
  };

  return {
    async get(key) {
      const item = await storage.table.get(keyOf(key));
      return item && entryOf(item);
    },

    async put(key, value, options = {}) {
      checkPut(options);
      const body = deflate(JSON.parse(toJson(WHAT, key, value)));
      const item = stamped(storage, { ...keyOf(key), format: FIRST_FORMAT, attempt: storage.randomId(), body });
      // `{ ifVersion: entry?.version }` for a missing entry must not become an unconditional write.
      if (!("ifVersion" in options)) return overwrite(storage, item).then(() => true);
      const { ifVersion } = options;
      return storage.table.put(item, typeof ifVersion === "string" ? { ifAttempt: ifVersion } : "if-absent");
    },

    delete: async (key) => storage.table.delete(keyOf(key)),

    async list<Value>(options: Parameters<Store["list"]>[0] = {}) {
      const rules = {
        prefix: optional(aString),
        after: optional(aString),
        limit: optional(wholeNumber(1, PAGE_ENTRIES_MAX)),
      };
      checkOptions(`${WHAT}.list`, options, rules);
      const { prefix = "", after, limit = PAGE_ENTRIES } = options;
      const entries: StoreEntry<Value>[] = [];
      const from = after !== undefined && Buffer.compare(Buffer.from(after), Buffer.from(prefix)) > 0 ? after : prefix;
      for await (const item of storage.table.query(keyOf(from), limit + 2)) {
        if (!keyIn(item).startsWith(prefix)) break;
        if (keyIn(item) === after) continue;
        if (entries.length === limit) return { entries, next: entries.at(-1)?.key };
        entries.push(await entryOf<Value>(item));
      }
      return { entries };
    },
  };
}

export function checkPut(options: object): void {
  checkOptions(`${WHAT}.put`, options, {
    ifVersion: optional({ expected: "an entry's version, or null", test: (v) => v === null || aString.test(v) }),
  });
}
