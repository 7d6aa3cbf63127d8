import { WakeloopError } from "../base/errors.ts";
import { activity } from "../storage/activity.ts";
import { sessionAt } from "../storage/directory.ts";
import { isUnreadable } from "../storage/format.ts";
import type { Storage } from "../storage/items.ts";
import type { SessionRef } from "../storage/keys.ts";
import { formatPosition } from "./position.ts";
import { backwards, lastSeq } from "./records.ts";

/** The page of a session that ends with a turn. */
export interface TurnPlace {
  session: string;
  before?: string;
}

const SESSIONS_MAX = 200;
const RECORDS_MAX = 200;

export function isReference(text: string): boolean {
  return /^turn_\w+$/.test(text);
}

/** Nothing indexes turns, so this reads the ends of the sessions that were active last. */
export async function findTurn(storage: Storage, agent: string, reference: string): Promise<TurnPlace> {
  let sessions = 0;
  for await (const entry of activity(storage, agent, { pageSize: SESSIONS_MAX })) {
    try {
      const ref = await sessionAt(storage, agent, entry);
      const place = ref && (await placeIn(storage, ref, reference));
      if (place !== undefined) return place;
    } catch (error) {
      if (!isUnreadable(error)) throw error;
    }
    if (++sessions === SESSIONS_MAX) break;
  }
  throw new WakeloopError(
    "E_NO_SESSION",
    `The reference ${reference} is not in the latest ${RECORDS_MAX} steps of the latest ${SESSIONS_MAX} sessions. ` +
      'Check it, or find the session with "wakeloop sessions --person ID" and trace that.',
  );
}

async function placeIn(storage: Storage, ref: SessionRef, reference: string): Promise<TurnPlace | undefined> {
  const last = await lastSeq(storage, ref);
  let before: string | undefined;
  for await (const { seq, events } of backwards(storage, ref, last)) {
    for (const [index, event] of [...events.entries()].reverse()) {
      if (event.kind !== "turn-started") continue;
      if (event.id === reference) return { session: ref.session, before };
      before = formatPosition({ seq, index });
    }
    if (last - seq + 1 === RECORDS_MAX) break;
  }
  return undefined;
}
