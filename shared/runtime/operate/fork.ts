import { pathOf } from "../../agent/subagents.ts";
import { inBatches } from "../../base/async.ts";
import { codeOf, WakeloopError } from "../../base/errors.ts";
import { isRecord } from "../../base/options.ts";
import type { Ports } from "../../base/ports.ts";
import { endOf } from "../../engine/ids.ts";
import type { Event } from "../../engine/record.ts";
import { CallClaim } from "../../storage/claims.ts";
import { isDeleted, listSender, listSession } from "../../storage/directory.ts";
import { type BlobKind, blobPrefix, hash, type SessionRef } from "../../storage/keys.ts";
import { Logs, type Snapshot, WriteConflict } from "../../storage/log.ts";
import { checkName } from "../http/request.ts";
import { atRest, eventsUpTo } from "./fork-events.ts";
import { listFork } from "./forks.ts";
import { forgetSession } from "./purge.ts";

/** A fork that has been read and checked, and of which nothing is written yet. */
export interface ForkPlan {
  source: Ports;
  original: SessionRef;
  name: string;
  turns: number;
  events: Event[];
}

export interface Fork {
  session: string;
  original: string;
  turns: number;
  /** How many images, files and pages of output were copied, and how many the original no longer had. */
  objects: number;
  missing: number;
}

const AT_ONCE = 8;
/** These hold a tool's or a provider's own JSON. */
const FOREIGN = new Set(["value", "payload", "fields"]);

/** `at` is the number of a turn, from 1, or its id. */
export async function planFork(
  source: Ports,
  original: SessionRef,
  at: number | string,
  name: string,
): Promise<ForkPlan> {
  checkForkName(name);
  if (pathOf(original.session).length > 0)
    throw new WakeloopError("E_USAGE", "A sub-agent's session cannot go on by itself. Fork the one that started it.");
  const records = new Logs(source, original.agent).records(original, 0);
  const { events, turns } = await eventsUpTo(records, original.session, at);
  return { source, original, name, turns, events: atRest(events) };
}

/** A session of any other channel is a real chat. */
function checkForkName(name: string): void {
  if (!name.startsWith("http:"))
    throw new WakeloopError(
      "E_USAGE",
      `A fork cannot be named ${JSON.stringify(name)}. Begin with "http:", as in http:copy.`,
    );
  checkName('What follows "http:" in the name of a fork', name.slice("http:".length));
}

/**
 * The fork's whole past is one record, which comes last. So one that is interrupted is an empty session, which
 * `forget` finds and a second try takes up.
 */
export async function fork({ source, original, name, turns, events }: ForkPlan, target = source): Promise<Fork> {
  const logs = new Logs(target, original.agent);
  const empty = await reserve(target, logs, name);
  const { ref } = empty;
  // In another store, the original's name may be any session's.
  if (target === source) await listFork(target, ref, original.session);
  for (const id of new Set(events.flatMap((event) => ("message" in event ? event.message.sender.id : []))))
    await listSender(target, ref, id);

  const keys = new Map<string, string>();
  const moved = <Value>(value: Value): Value =>
    withKeys(value, (key) => keys.set(key, keyIn(ref, key)).get(key) ?? key);
  const copied = moved(events);
  for await (const batch of inBatches(claimIdsIn(events), AT_ONCE)) {
    await Promise.all(
      batch.map(async (id) => {
        const claim = await new CallClaim(source, original, id).read();
        if (claim?.state !== "done") return;
        const copy = new CallClaim(target, ref, id);
        await copy.record(moved({ ...claim.outcome, changes: undefined }));
        await copy.keep();
      }),
    );
  }
  let missing = 0;
  for await (const batch of inBatches(keys, AT_ONCE)) {
    await Promise.all(
      batch.map(async ([from, to]) => {
        const bytes = await source.blobs.get(from).catch(passOverMissing);
        if (bytes === undefined) missing += 1;
        else await target.blobs.put(to, bytes);
      }),
    );
  }

  if (await isDeleted(source, original)) {
    await forgetSession(target, ref, 0, false);
    throw new WakeloopError(
      "E_NO_SESSION",
      `${JSON.stringify(original.session)} was deleted meanwhile, so there is no fork.`,
    );
  }
  await logs.commit(empty, copied).catch((error: unknown) => {
    throw error instanceof WriteConflict ? inUse(name) : error;
  });
  return { session: name, original: original.session, turns, objects: keys.size - missing, missing };
}

async function reserve(target: Ports, logs: Logs, name: string): Promise<Snapshot> {
  const found = await logs.load(name);
  if (found.state.seq > 0 || found.ref.session !== name || !(await listSession(target, found))) throw inUse(name);
  return { ...found, exists: true };
}

function inUse(name: string): WakeloopError {
  const advice = 'Choose another name, or delete that one with "wakeloop forget".';
  return new WakeloopError("E_SESSION_EXISTS", `There is a session ${JSON.stringify(name)} already. ${advice}`);
}

function passOverMissing(error: unknown): undefined {
  if (codeOf(error) !== "E_DAMAGED") throw error;
}

/** Those of the calls whose results are in the events. A job that is still at work has only been answered "started". */
function claimIdsIn(events: readonly Event[]): string[] {
  const ids = events.flatMap((event) => (event.kind === "settled" && event.result.stored ? event.callId : []));
  return [...new Set(ids)].flatMap((id) => [id, endOf(id)]);
}

/** The same for every try, so that a second leaves no copies beside the first's. */
function keyIn(ref: SessionRef, key: string): string {
  return `${blobPrefix(key.split("/")[0] as BlobKind, ref)}e${ref.epoch}-${hash(key).slice(0, 24)}`;
}

/** With another key for each object that the value names: an image, a file or a page of output. */
function withKeys<Value>(value: Value, change: (key: string) => string, within = ""): Value {
  if (Array.isArray(value)) return value.map((item) => withKeys(item, change, within)) as Value;
  if (!isRecord(value)) return value;
  const fields = Object.entries(value).map(([name, field]) => {
    const isKey = typeof field === "string" && (name === "blob" || (name === "key" && within === "pages"));
    return [name, isKey ? change(field) : FOREIGN.has(name) ? field : withKeys(field, change, name)];
  });
  return Object.fromEntries(fields);
}
