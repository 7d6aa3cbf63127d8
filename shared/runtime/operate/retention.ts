import type { Agent } from "../../agent/define-agent.ts";
import { inBatches } from "../../base/async.ts";
import type { Ports } from "../../base/ports.ts";
import { waitsOf } from "../../engine/waits.ts";
import { activity, DAY_MS, dayNumber, unmarkActive } from "../../storage/activity.ts";
import { putMarker } from "../../storage/deletion-marker.ts";
import { sessionAt } from "../../storage/directory.ts";
import { type Snapshot, WriteConflict } from "../../storage/log.ts";
import { sendToInbox } from "../../storage/queue/send.ts";
import { purge, schedulePurge } from "./purge.ts";

const SESSIONS_PER_SWEEP = 2000;
const SWEEP_MS = 30_000;

/** Asks `step` to look at each session that has been quiet for too long. Only it can know that one is at rest. */
export async function findExpired({ name, retentionDays }: Agent, ports: Ports): Promise<void> {
  if (retentionDays === undefined) return;
  const untilMs = ports.clock.now() + SWEEP_MS;
  const entries = activity(ports, name, { day: lastExpiredDay(retentionDays, ports), pageSize: 500 });
  let seen = 0;
  for await (const batch of inBatches(entries, 16)) {
    const ask = async (entry: (typeof batch)[number]): Promise<void> => {
      const ref = await sessionAt(ports, name, entry);
      if (ref === undefined) await ports.table.delete(entry);
      else await sendToInbox(ports, name, { kind: "expire", session: ref.session, day: entry.day });
    };
    // One damaged entry must not keep all the others.
    await Promise.allSettled(batch.map(ask));
    seen += batch.length;
    if (seen >= SESSIONS_PER_SWEEP || ports.clock.now() > untilMs) return;
  }
}

/** Deletes the session, if it is at rest and has been since `day`, the day of the entry that led here. */
export async function expire({ retentionDays }: Agent, ports: Ports, snapshot: Snapshot, day: number): Promise<void> {
  const { ref, state, exists, deletion } = snapshot;
  if (!exists) return deletion && purge(ports, ref, deletion);
  if (state.seq > 0 && dayNumber(state.atMs) > day) return unmarkActive(ports, ref, day);
  if (retentionDays === undefined || day > lastExpiredDay(retentionDays, ports) || waitsOf(state).length > 0) return;

  // A large message that is queued behind this one has its object in the bucket already, so only older ones go.
  const next = { epoch: ref.epoch, atMs: ports.clock.now(), blobsUpToMs: state.atMs };
  await schedulePurge(ports, ref);
  if (!(await putMarker(ports, ref, state.seq, next))) throw new WriteConflict();
  await purge(ports, ref, next);
}

function lastExpiredDay(retentionDays: number, { clock }: Ports): number {
  return dayNumber(clock.now() - retentionDays * DAY_MS) - 1;
}
