import type { Blobs, Condition, Item, Key, Table } from "../ports.ts";
import { damaged } from "./format.ts";

const ITEM_BYTES_MAX = 400 * 1024;

export class MemoryTable implements Table {
  readonly partitions = new Map<string, Map<string, Item>>();

  readonly #totals = new Map<string, number>();

  async add(key: Key, amount: number): Promise<void> {
    const name = `${key.pk} ${key.sk}`;
    this.#totals.set(name, (this.#totals.get(name) ?? 0) + amount);
  }

  async total(key: Key): Promise<number> {
    return this.#totals.get(`${key.pk} ${key.sk}`) ?? 0;
  }

  async get({ pk, sk }: Key): Promise<Item | undefined> {
    return this.partitions.get(pk)?.get(sk);
  }

  async put(item: Item, condition: Condition): Promise<boolean> {
    if (!("blob" in item.body) && item.body.length > ITEM_BYTES_MAX) throw new Error("The item is over 400 KB.");
    const partition = this.partitions.get(item.pk) ?? new Map<string, Item>();
    const attempt = partition.get(item.sk)?.attempt;
    const expected = typeof condition === "object" ? condition.ifAttempt : undefined;
    if (condition !== "always" && attempt !== expected && attempt !== item.attempt) return false;
    this.partitions.set(item.pk, partition.set(item.sk, item));
    return true;
  }

  async delete({ pk, sk }: Key): Promise<void> {
    this.partitions.get(pk)?.delete(sk);
  }

  async *query(key: Key): AsyncGenerator<Item> {
    yield* this.from(key);
  }

  from({ pk, sk }: Key): Item[] {
    const items = [...(this.partitions.get(pk)?.values() ?? [])].filter((item) => item.sk >= sk);
    return items.sort((a, b) => (a.sk < b.sk ? -1 : 1));
  }
}

export class MemoryBlobs implements Blobs {
  readonly objects = new Map<string, Uint8Array>();

  async put(key: string, body: Uint8Array): Promise<void> {
    this.objects.set(key, body);
  }

  async get(key: string): Promise<Uint8Array> {
    const body = this.objects.get(key);
    if (body === undefined) throw damaged(`The object ${key}`, "it is missing");
    return body;
  }
}
