import * as z from "zod/mini";
import type { Cache, CacheLimits } from "../agent/tool-context.ts";
import { toJson } from "../base/json.ts";
import type { Key } from "../base/ports.ts";
import { noteRead, stamped, type ToolStorage } from "./custody.ts";
import { fromItem, overwrite, toItem } from "./items.ts";
import { cacheKey, hash, type SessionRef } from "./keys.ts";

const VALUE_BYTES_MAX = 16 * 1024 * 1024;
const SWAPS_MAX = 20;

const Entry = z.object({ value: z.unknown(), untilMs: z.number() });
/** The entries' names, oldest first. It lets a write evict without reading any value. */
const Index = z.array(z.string());

export function toolCache(
  storage: ToolStorage,
  ref: SessionRef,
  tool: { name: string; version?: string; cache: CacheLimits },
): Cache {
  const { table, clock } = storage;
  const { maxSize, ttlSeconds } = tool.cache;
  const keyOf = (name: string): Key => cacheKey(ref, `${hash(tool.name, tool.version ?? "")}#${name}`);
  const nameOf = (key: string): string => hash(key).slice(0, 20);
  // DynamoDB deletes late, so a read checks the time itself.
  const expiry = (): { expiresAtSeconds: number } => ({ expiresAtSeconds: Math.ceil(clock.now() / 1000 + ttlSeconds) });

  /** False if others kept changing the index. */
  async function reindex(change: (names: string[]) => string[]): Promise<boolean> {
    for (let swaps = 0; swaps < SWAPS_MAX; swaps++) {
      const old = await table.get(keyOf("index"));
      const names = change(old ? await fromItem(storage, old, Index) : []);
      const item = await toItem(storage, "cache", ref, keyOf("index"), names.slice(-maxSize));
      if (!(await table.put({ ...item, ...expiry() }, old ? { ifAttempt: old.attempt } : "if-absent"))) continue;
      await Promise.all(names.slice(0, -maxSize).map((name) => table.delete(keyOf(name))));
      return true;
    }
    return false;
  }

  // One process's writes take turns, or they would only race each other for the index.
  let writing: Promise<unknown> = Promise.resolve();
  function inTurn(write: () => Promise<void>): Promise<void> {
    const written = writing.then(write);
    writing = written.catch(() => {});
    return written;
  }

  return {
    async get<Value>(key: string) {
      const item = await table.get(keyOf(nameOf(key)));
      if (item === undefined || (item.expiresAtSeconds ?? 0) * 1000 <= clock.now()) return undefined;
      const { value, untilMs } = await fromItem(storage, item, Entry);
      if (untilMs <= clock.now()) return undefined;
      noteRead(storage, item);
      return value as Value;
    },

    async set(key, given) {
      const [name, value] = [nameOf(key), JSON.parse(toJson("ctx.cache", key, given, VALUE_BYTES_MAX)) as unknown];
      await inTurn(async () => {
        const item = await toItem(storage, "cache", ref, keyOf(name), {
          value,
          untilMs: clock.now() + ttlSeconds * 1000,
        });
        await overwrite(storage, stamped(storage, { ...item, ...expiry() }));
        if (!(await reindex((names) => [...names.filter((other) => other !== name), name])))
          await table.delete(keyOf(name));
      });
    },

    delete: (key) =>
      inTurn(async () => {
        await table.delete(keyOf(nameOf(key)));
        await reindex((names) => names.filter((name) => name !== nameOf(key)));
      }),
  };
}
