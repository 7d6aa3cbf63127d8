import type { Store, StoreEntry } from "../agent/tool-context.ts";
import { SHELVES } from "../base/hidden.ts";
import { checkKey } from "../base/json.ts";
import type { FindBelongings } from "./belongings.ts";
import type { Storage } from "./items.ts";
import { storeKey } from "./keys.ts";
import { checkPut, PAGE_ENTRIES, toolStore } from "./store.ts";

type Shelves = [Store, ...Store[]];

/**
 * One person's shelves as one store. Only the first ever gains a key, and a swap is made on the shelf where the value
 * is. So each race is decided by one conditional put, and a crash leaves nothing half moved.
 */
export function personStore(storage: Storage, agent: string, find: FindBelongings): Store {
  const open = async (isStoring = false): Promise<Shelves> =>
    (await find(isStoring)).labels.map((label) => toolStore(storage, agent, label)) as Shelves;
  /** It decodes nothing, so that a damaged value can be deleted. */
  const holderOf = async (key: string): Promise<number> => {
    for (const [index, label] of (await find()).labels.entries())
      if (await storage.table.get(storeKey(agent, label, checkKey("ctx.store", key)))) return index;
    return -1;
  };

  const store: Store = {
    async get<Value>(key: string) {
      for (const shelf of await open()) {
        const entry = await shelf.get<Value>(key);
        if (entry !== undefined) return entry;
      }
      return undefined;
    },

    async put(key, value, options = {}) {
      checkPut(options);
      const shelves = await open(true);
      const [home, ...others] = shelves;
      if (others.length === 0 || !("ifVersion" in options)) return home.put(key, value, options);
      return (shelves[await holderOf(key)] ?? home).put(key, value, options);
    },

    async delete(key) {
      const shelves = await open();
      const at = shelves.length === 1 ? 0 : await holderOf(key);
      // The value in sight goes last, so that none which it hides is ever seen.
      if (at !== -1) for (const shelf of shelves.slice(at).reverse()) await shelf.delete(key);
    },

    async list<Value>(options: Parameters<Store["list"]>[0] = {}) {
      const pages = await Promise.all((await open()).map((shelf) => shelf.list<Value>(options)));
      const byKey = new Map<string, StoreEntry<Value>>();
      for (const page of pages.toReversed()) for (const entry of page.entries) byKey.set(entry.key, entry);
      const all = [...byKey.values()].sort((a, b) => Buffer.compare(Buffer.from(a.key), Buffer.from(b.key)));
      const entries = all.slice(0, options.limit ?? PAGE_ENTRIES);
      const hasMore = all.length > entries.length || pages.some(({ next }) => next !== undefined);
      return hasMore ? { entries, next: entries.at(-1)?.key } : { entries };
    },
  };

  const apart = async (): Promise<Shelves> => {
    const [home, ...others] = await open();
    return [{ ...home, put: (...args) => find(true).then(() => home.put(...args)) }, ...others];
  };
  return Object.assign(store, { [SHELVES]: apart });
}
