import type * as z from "zod/mini";
import { WakeloopError } from "../base/errors.ts";
import type { Item, Key, Ports } from "../base/ports.ts";
import { checkFormat, deflate, getBlob, INLINE_BYTES_MAX, isUnreadable, parse, putBlob, validate } from "./format.ts";
import { blobKey, type ItemKind, LARGE_ITEM_KINDS, type SessionName } from "./keys.ts";
import { FORMAT_MAX, formatOf } from "./version.ts";

export type Storage = Pick<Ports, "table" | "blobs" | "clock" | "randomId">;

/** An item that is ready to put. A large value, of a kind that has blobs, is in its blob by the time this returns. */
export async function toItem(
  storage: Storage,
  kind: ItemKind,
  owner: SessionName,
  key: Key,
  value: unknown,
): Promise<Item> {
  const item = { ...key, format: formatOf(value), attempt: storage.randomId(), body: deflate(value) };
  const blobKind = LARGE_ITEM_KINDS.find((large) => large === kind);
  if (blobKind === undefined || item.body.length <= INLINE_BYTES_MAX) return item;
  const blob = blobKey(storage, blobKind, owner);
  await putBlob(storage.blobs, blob, value);
  return { ...item, body: { blob } };
}

/** Puts it in place of whatever is there, or throws if a newer release wrote that. */
export async function overwrite({ table }: Storage, item: Item): Promise<void> {
  if (await table.put(item, "always")) return;
  throw new WakeloopError(
    "E_FORMAT_NEWER",
    `The item ${item.pk} ${item.sk} has a format newer than ${FORMAT_MAX}. Upgrade wakeloop. Nothing was changed.`,
  );
}

export async function fromItem<T>(storage: Storage, item: Item, schema: z.ZodMiniType<T>): Promise<T> {
  const what = `The item ${item.pk} ${item.sk}`;
  checkFormat(item.format, what);
  if ("blob" in item.body) return getBlob(storage.blobs, item.body.blob, schema);
  return validate(schema, parse(item.body, what), what);
}

/** For a value that can be made again. One that is damaged or newer counts as missing. */
export async function getIfReadable<T>(storage: Storage, key: Key, schema: z.ZodMiniType<T>): Promise<T | undefined> {
  const item = await storage.table.get(key);
  try {
    return item && (await fromItem(storage, item, schema));
  } catch (error) {
    if (isUnreadable(error)) return undefined;
    throw error;
  }
}
