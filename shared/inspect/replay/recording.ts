import { WakeloopError } from "../../base/errors.ts";
import type { Ports } from "../../base/ports.ts";
import type { LogRecord } from "../../engine/record.ts";
import { findSession } from "../../storage/directory.ts";
import type { SessionRef } from "../../storage/keys.ts";
import { Logs } from "../../storage/log.ts";
import { openSession } from "../records.ts";

/** One session's whole log. The first record is number 1. */
export interface SessionLog {
  ref: SessionRef;
  records: LogRecord[];
}

/** A session and then its sub-agents' sessions, with the storage in which their calls' outputs lie. */
export interface Recording {
  ports: Ports;
  logs: [SessionLog, ...SessionLog[]];
}

export async function readLog(ports: Ports, ref: SessionRef): Promise<SessionLog> {
  const logs = new Logs(ports, ref.agent);
  const records: LogRecord[] = [];
  for await (const { seq, ...record } of logs.records(ref, 0)) {
    if (seq === records.push(record)) continue;
    const cause = `The session ${JSON.stringify(ref.session)} lacks record ${records.length}.`;
    throw new WakeloopError("E_DAMAGED", `${cause} Restore it from a backup. Nothing was changed.`);
  }
  return { ref, records };
}

export async function readRecording(ports: Ports, agent: string, session: string): Promise<Recording> {
  const logs: Recording["logs"] = [await readLog(ports, await openSession(ports, agent, session))];
  for (const { records } of logs) {
    for (const event of records.flatMap(({ events }) => events)) {
      const isChild = event.kind === "posted" && event.post.errand?.kind === "task";
      const ref = isChild ? await findSession(ports, { agent, session: event.session }) : undefined;
      if (ref !== undefined) logs.push(await readLog(ports, ref));
    }
  }
  return { ports, logs };
}
