import { inBatches } from "../../base/async.ts";
import type { Item, Key, Ports } from "../../base/ports.ts";
import { LogRecord } from "../../engine/record.ts";
import { dayNumber } from "../../storage/activity.ts";
import { isMarker, MARKER_SECONDS } from "../../storage/deletion-marker.ts";
import { bury, type Deletion } from "../../storage/directory.ts";
import { isUnreadable } from "../../storage/format.ts";
import { fromItem, type Storage } from "../../storage/items.ts";
import * as keys from "../../storage/keys.ts";
import { sendToWork } from "../../storage/queue/send.ts";
import { DELAY_SECONDS_MAX } from "../../storage/queue/timers.ts";

// A session is deleted once its log has its deletion marker. All that is here only clears away what it left.

const AT_ONCE = 16;

/**
 * Comes before the deletion marker, so that the job is finished whoever dies. Its purge also takes the deletion marker itself, and what a
 * step or a tool that was under way has written since the first.
 */
export function schedulePurge(ports: Ports, { agent, session }: keys.SessionName): Promise<void> {
  return sendToWork(ports, { agent, session }, { kind: "purge", session }, DELAY_SECONDS_MAX);
}

/** Leaves a tombstone, and nothing else of the deleted epochs. `isAlone` says that no step can be running. Safe to repeat. */
export async function purge(
  storage: Storage,
  name: keys.SessionName,
  deletion: Deletion,
  isAlone = false,
): Promise<void> {
  await bury(storage, name, deletion);
  const keepsMarker = !isAlone && needsMarker(storage, deletion);
  for (let epoch = 1; epoch <= deletion.epoch; epoch++) {
    const ref = { ...name, epoch };
    // Claims go first: a tool that finds its claim gone stops writing.
    for (const { pk } of [keys.claimKey(ref, ""), keys.cacheKey(ref, ""), keys.liveKey(ref, "")])
      await deletePartition(storage, pk);
    await storage.table.delete(keys.checkpointKey(ref));
    await purgeLog(storage, ref, keepsMarker);
  }
  await deletePartition(storage, keys.stopKey(name, "").pk);
  await purgeBlobs(storage, name, deletion);
}

export function needsMarker({ clock }: Storage, { atMs }: Deletion): boolean {
  return clock.now() < atMs + MARKER_SECONDS * 1000;
}

export async function purgeBlobs(
  { blobs }: Storage,
  name: keys.SessionName,
  upTo: Pick<Deletion, "epoch" | "blobsUpToMs">,
): Promise<void> {
  for (const kind of keys.BLOB_KINDS) {
    for await (const batch of inBatches(blobs.list(keys.blobPrefix(kind, name)), AT_ONCE))
      await Promise.all(batch.filter((key) => keys.isBlobUpTo(key, upTo)).map((key) => blobs.delete(key)));
  }
}

/** Returns how many items it held. */
export async function deletePartition({ table }: Storage, pk: string): Promise<number> {
  let items = 0;
  for await (const batch of inBatches(table.query({ pk, sk: keys.FIRST_SK }), AT_ONCE))
    items += (await Promise.all(batch.map((item) => table.delete(item)))).length;
  return items;
}

/** Only the records know which entries lead to the session, so each record goes after its entries. */
async function purgeLog(storage: Storage, ref: keys.SessionRef, keepsMarker: boolean): Promise<void> {
  const gone = new Set<string>();
  for await (const batch of inBatches(storage.table.query(keys.recordKey(ref, 1)), AT_ONCE)) {
    const entries = (await Promise.all(batch.map((item) => entriesOf(storage, ref, item)))).flat();
    const fresh = entries.filter(({ pk, sk }) => !gone.has(pk + sk) && gone.add(pk + sk));
    await Promise.all(fresh.map((key) => storage.table.delete(key)));
    await Promise.all(
      batch.filter((item) => !keepsMarker || !isMarker(item)).map((item) => storage.table.delete(item)),
    );
  }
}

async function entriesOf(storage: Storage, ref: keys.SessionRef, item: Item): Promise<Key[]> {
  try {
    const { atMs, events } = await fromItem(storage, item, LogRecord);
    const senders = events.flatMap((event) => ("message" in event ? keys.senderKey(ref, event.message.sender.id) : []));
    return [keys.activeKey(ref, dayNumber(atMs)), ...senders];
  } catch (error) {
    // The deletion marker, or a record that cannot be read. An entry that stays for that holds only hashes.
    if (isUnreadable(error)) return [];
    throw error;
  }
}
