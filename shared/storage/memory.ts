import type { Blobs, Condition, Item, Key, Table } from "../base/ports.ts";
import { damaged } from "./format.ts";
import { FIRST_FORMAT, FORMAT_MAX } from "./version.ts";

const ITEM_BYTES_MAX = 400 * 1024;
const OBJECT_KEY_BYTES_MAX = 1024;

/** DynamoDB and S3 order by UTF-8 bytes. JavaScript's quicker order differs only if both have a unit from U+D800 up. */
function compareKeys(a: string, b: string): number {
  if (/[\ud800-\uffff]/.test(b)) return Buffer.compare(Buffer.from(a), Buffer.from(b));
  return a < b ? -1 : Number(a > b);
}

export class MemoryTable implements Table {
  readonly partitions = new Map<string, Map<string, Item>>();

  async add(key: Key, amount: number): Promise<void> {
    this.#update(key, ({ total = 0 }) => ({ total: total + amount }));
  }

  async mark(key: Key, mark: string): Promise<void> {
    this.#update(key, ({ marks = [] }) => ({ marks: [marks.at(-1) ?? mark, mark] }));
  }

  async peek({ pk, sk }: Key): Promise<Item | undefined> {
    return this.partitions.get(pk)?.get(sk);
  }

  #update({ pk, sk }: Key, change: (old: Partial<Item>) => Partial<Item>): void {
    const partition = this.partitions.get(pk) ?? new Map<string, Item>();
    const blank = { pk, sk, format: FIRST_FORMAT, attempt: "", body: new Uint8Array() };
    this.partitions.set(pk, partition.set(sk, { ...blank, ...change(partition.get(sk) ?? {}) }));
  }

  async get({ pk, sk }: Key): Promise<Item | undefined> {
    return this.partitions.get(pk)?.get(sk);
  }

  async put(item: Item, condition: Condition): Promise<boolean> {
    if (!("blob" in item.body) && item.body.length > ITEM_BYTES_MAX) throw new Error("The item is over 400 KB.");
    const partition = this.partitions.get(item.pk) ?? new Map<string, Item>();
    const { attempt, format = 0 } = partition.get(item.sk) ?? {};
    if (condition === "always" && format > FORMAT_MAX) return false;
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
    const items = [...(this.partitions.get(pk)?.values() ?? [])].filter((item) => compareKeys(item.sk, sk) >= 0);
    return items.sort((a, b) => compareKeys(a.sk, b.sk));
  }
}

export class MemoryBlobs implements Blobs {
  readonly objects = new Map<string, Uint8Array>();

  async put(key: string, body: Uint8Array): Promise<void> {
    this.objects.set(checkObjectKey(key), body);
  }

  async get(key: string): Promise<Uint8Array> {
    const body = this.objects.get(checkObjectKey(key));
    if (body === undefined) throw damaged(`The object ${key}`, "it is missing");
    return body;
  }

  async *list(prefix: string): AsyncGenerator<string> {
    yield* this.under(prefix);
  }

  under(prefix: string): string[] {
    return [...this.objects.keys()].filter((key) => key.startsWith(prefix)).sort(compareKeys);
  }

  async delete(key: string): Promise<void> {
    this.objects.delete(checkObjectKey(key));
  }
}

/** Throws what S3 would answer. Half a surrogate pair has no UTF-8, so no request can name it. */
function checkObjectKey(key: string): string {
  const refusal = (name: string): Error =>
    Object.assign(new Error("An object's key must be 1 to 1,024 bytes of UTF-8."), { name });
  if (key === "" || /\p{Surrogate}/u.test(key)) throw refusal("InvalidURI");
  if (Buffer.byteLength(key) > OBJECT_KEY_BYTES_MAX) throw refusal("KeyTooLongError");
  return key;
}
