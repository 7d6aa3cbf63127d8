import * as z from "zod/mini";
import { codeOf } from "../base/errors.ts";
import { SeenIds } from "../engine/seen.ts";
import { type Session, SessionState } from "../engine/state.ts";
import { fromItem, overwrite, type Storage, toItem } from "./items.ts";
import { checkpointKey, type SessionRef } from "./keys.ts";

// A checkpoint is a folded state, written after the record that it stands for. Any checkpoint is as true as the
// latest, and a session can do without one, so it needs no condition and no place in the log.

const Checkpoint = z.extend(SessionState, {
  seq: z.number(),
  atMs: z.number(),
  /** That record's attempt id, which shows that the log is still the one that was folded. */
  attempt: z.string(),
  seen: z.array(z.readonly(z.tuple([z.string(), z.number()]))),
  senders: z.array(z.string()),
});

export async function writeCheckpoint(
  storage: Storage,
  ref: SessionRef,
  state: Session,
  attempt: string,
): Promise<void> {
  const value: z.infer<typeof Checkpoint> = { ...state, attempt, seen: [...state.seen], senders: [...state.senders] };
  await overwrite(storage, await toItem(storage, "checkpoint", ref, checkpointKey(ref), value));
}

export async function readCheckpoint(
  storage: Storage,
  ref: SessionRef,
): Promise<{ state: Session; attempt: string } | undefined> {
  try {
    const item = await storage.table.get(checkpointKey(ref));
    if (item === undefined) return undefined;
    const { attempt, seen, senders, ...state } = await fromItem(storage, item, Checkpoint);
    return { attempt, state: { ...state, seen: new SeenIds(seen), senders: new Set(senders) } };
  } catch (error) {
    if (codeOf(error) === "E_DAMAGED") return undefined;
    throw error;
  }
}
