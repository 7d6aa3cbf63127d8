import { pathOf } from "../../agent/subagents.ts";
import { WakeloopError } from "../../base/errors.ts";
import type { Ports } from "../../base/ports.ts";
import { isDeleted, type Place } from "../../storage/directory.ts";
import type { Storage } from "../../storage/items.ts";
import type { SessionRef } from "../../storage/keys.ts";
import type { InboxMessage } from "../../storage/queue/messages.ts";
import { needsMarker, purge, schedulePurge, turnDown } from "./purge.ts";

// What was on its way when a session was forgotten must not bring any of it back.

/** These errands count only for an open call, which a clock that is behind must not leave waiting. */
const FOR_OPEN_CALLS = ["answer", "status", "verdict", "unreachable"];

/** Whether a message belongs to an epoch that is deleted. A heartbeat's holds nobody's words, and must have its outcome. */
export function isLate(message: InboxMessage, { exists, deletion }: Place): boolean {
  if (deletion === undefined) return false;
  // A sub-agent's session has one life, whatever the clocks say.
  if (pathOf(message.session).length > 0) return true;
  if (message.kind === "wake") return !exists;
  if (message.kind === "input" && message.epoch !== undefined) return message.epoch <= deletion.epoch;
  const sent = message.kind === "input" ? message.input : message.kind === "beat" ? message.message : message;
  if (exists && "errand" in sent && FOR_OPEN_CALLS.includes(sent.errand?.kind ?? "")) return false;
  const isHeartbeat = "run" in sent && sent.run?.schedule.startsWith("heartbeat/");
  return deletion.isForgotten === true && "atMs" in sent && !isHeartbeat && sent.atMs <= deletion.atMs;
}

export async function purgeLeftovers(ports: Ports, { ref, deletion }: Place, message: InboxMessage): Promise<void> {
  if (deletion === undefined) return;
  if (message.kind === "input" && message.input.kind === "message") {
    const { from, errand } = message.input;
    if (from !== undefined && errand !== undefined) await turnDown(ports, ref, from, errand);
  }
  const isEarly = needsMarker(ports, deletion);
  await purge(ports, ref, deletion);
  // The clock of whoever deleted it may be ahead of this one.
  if (message.kind === "purge" && isEarly) await schedulePurge(ports, ref);
}

/** Storage for a tool's own writes, each of which is refused once its session is deleted. */
export function whileAlive<Given extends Storage & Pick<Ports, "scheduler">>(storage: Given, ref: SessionRef): Given {
  const { table, blobs, scheduler } = storage;
  const guarded =
    <Args extends unknown[], Result>(write: (...args: Args) => Promise<Result>) =>
    async (...args: Args): Promise<Result> => {
      if (await isDeleted(storage, ref))
        throw new WakeloopError("E_SESSION_DELETED", "This call's session has been deleted, so it can store nothing.");
      return write(...args);
    };
  return {
    ...storage,
    table: {
      get: (key) => table.get(key),
      put: guarded((item, condition) => table.put(item, condition)),
      delete: (key) => table.delete(key),
      add: (...args) => table.add(...args),
      mark: (...given) => table.mark(...given),
      peek: (key) => table.peek(key),
      query: (...args) => table.query(...args),
    } satisfies Storage["table"],
    blobs: {
      get: (key) => blobs.get(key),
      put: guarded((key, body) => blobs.put(key, body)),
      list: (prefix) => blobs.list(prefix),
      delete: (key) => blobs.delete(key),
    } satisfies Storage["blobs"],
    scheduler: { ...scheduler, create: guarded((schedule) => scheduler.create(schedule)) } satisfies Ports["scheduler"],
  };
}
