import { OPERATOR } from "../../agent/people.ts";
import { inBatches } from "../../base/async.ts";
import type { Item, Key, Ports } from "../../base/ports.ts";
import type { Errand, Message } from "../../engine/input.ts";
import { type Event, LogRecord } from "../../engine/record.ts";
import { textMessage } from "../../engine/text-message.ts";
import { dayNumber } from "../../storage/activity.ts";
import { forceMarker, isMarker, MARKER_SECONDS } from "../../storage/deletion-marker.ts";
import { bury, type Deletion, locate } from "../../storage/directory.ts";
import { isUnreadable } from "../../storage/format.ts";
import { fromItem, type Storage } from "../../storage/items.ts";
import * as keys from "../../storage/keys.ts";
import { deleteNeeds } from "../../storage/needs.ts";
import { sendInput, sendToWork } from "../../storage/queue/send.ts";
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

/** Deletes a session whatever it is doing, and also one that has yet to begin. */
export async function forgetSession(
  ports: Ports,
  name: keys.SessionName,
  lastSeq: number,
  isAlone: boolean,
): Promise<void> {
  const [atMs, { ref, exists }] = [ports.clock.now(), await locate(ports, name)];
  const deletion: Deletion = { epoch: exists ? ref.epoch : ref.epoch - 1, atMs, blobsUpToMs: atMs, isForgotten: true };
  // Even when alone: a tombstone has no name, so a second try for a person would not find what the first left.
  await schedulePurge(ports, name);
  if (exists) await forceMarker(ports, ref, lastSeq, deletion);
  await purge(ports, name, deletion, isAlone);
}

/** Leaves a tombstone, and nothing else of the deleted epochs. `isAlone` says that no step can be running. Safe to repeat. */
export async function purge(
  storage: Ports,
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
    await deleteNeeds(storage, ref);
    await purgeLog(storage, ref, keepsMarker, isAlone);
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

/** Only the records know which entries and which sessions lead to this one, so each record goes after those. */
async function purgeLog(ports: Ports, ref: keys.SessionRef, keepsMarker: boolean, isAlone: boolean): Promise<void> {
  const gone = new Set<string>();
  for await (const batch of inBatches(ports.table.query(keys.recordKey(ref, 1)), AT_ONCE)) {
    const records = (await Promise.all(batch.map((item) => recordIn(ports, item)))).flat();
    for await (const events of inBatches(
      records.flatMap(({ events }) => events.filter(isTie)),
      AT_ONCE,
    ))
      await Promise.all(events.map((event) => cutTie(ports, ref, event, isAlone)));
    const fresh = records
      .flatMap((record) => entriesOf(ref, record))
      .filter(({ pk, sk }) => !gone.has(pk + sk) && gone.add(pk + sk));
    await Promise.all(fresh.map((key) => ports.table.delete(key)));
    await Promise.all(batch.filter((item) => !keepsMarker || !isMarker(item)).map((item) => ports.table.delete(item)));
  }
}

/** None for the deletion marker, or a record that cannot be read. An entry that stays for that holds only hashes. */
function recordIn(storage: Storage, item: Item): Promise<LogRecord[]> {
  return fromItem(storage, item, LogRecord).then(
    (record) => [record],
    (error: unknown) => (isUnreadable(error) ? [] : Promise.reject(error)),
  );
}

function entriesOf(ref: keys.SessionRef, { atMs, events }: LogRecord): Key[] {
  const senders = events.flatMap((event) => ("message" in event ? keys.senderKeys(ref, event.message.sender.id) : []));
  return [...keys.activeKeys(ref, dayNumber(atMs)), ...senders];
}

type Tie = Extract<Event, { kind: "posted" | "assigned" | "filed" }>;

function isTie(event: Event): event is Tie {
  return (
    event.kind === "assigned" || event.kind === "filed" || (event.kind === "posted" && event.post.errand !== undefined)
  );
}

/** Its sub-agents go with it. Whoever waits for it, and the desks where it has a matter, hear that it has gone. */
async function cutTie(ports: Ports, ref: keys.SessionRef, event: Tie, isAlone: boolean): Promise<void> {
  if (event.kind === "assigned")
    return turnDown(ports, ref, event.session, { kind: "task", assignment: event.assignment });
  if (event.kind === "filed")
    return turnDown(ports, ref, event.matter.session, { kind: "ask", code: event.matter.code });
  const { errand, toPerson, replyTo } = event.post;
  if (errand?.kind === "task") return forgetChild(ports, { agent: ref.agent, session: event.session }, isAlone);
  if (errand?.kind !== "ask" && errand?.kind !== "case") return;
  const text = `#${errand.code} is over, because its conversation was deleted.`;
  await tell(ports, ref, event.session, { kind: "close", code: errand.code, ifOpen: true }, text, {
    toPerson,
    replyTo,
  });
}

async function forgetChild(ports: Ports, child: keys.SessionName, isAlone: boolean): Promise<void> {
  await forgetSession(ports, child, 0, isAlone);
  // One that had yet to begin may have done so before its tombstone was there.
  if ((await locate(ports, child)).exists) await forgetSession(ports, child, 0, isAlone);
}

/** Tells the session that sent an errand to a deleted one that no answer will come, if it is of a kind that has one. */
export async function turnDown(ports: Ports, deleted: keys.SessionName, sender: string, errand: Errand): Promise<void> {
  if (errand.kind === "task") {
    const answer = { kind: "answer", callId: errand.assignment.callId, status: "error", tokens: 0 } as const;
    await tell(ports, deleted, sender, answer, "The sub-agent's session was deleted.");
  } else if (errand.kind === "ask" || errand.kind === "case") {
    await tell(ports, deleted, sender, { kind: "unreachable", code: errand.code }, "");
  }
}

function tell(
  ports: Ports,
  { agent, session: from }: keys.SessionName,
  session: string,
  errand: Errand,
  text: string,
  more?: Partial<Message>,
): Promise<void> {
  const message = textMessage(`errand_${ports.randomId()}`, text, ports.clock.now());
  return sendInput(
    ports,
    { agent, session },
    { ...message, sender: OPERATOR, replyTo: null, hops: 0, from, errand, ...more },
  );
}
