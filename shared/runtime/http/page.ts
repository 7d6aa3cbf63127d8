import { lazy } from "../../base/async.ts";
import type { WaitingFor } from "../../engine/input.ts";
import { hasSeen } from "../../engine/seen.ts";
import type { SessionState } from "../../engine/state.ts";
import type { Linker } from "../../engine/stored-file.ts";
import { type ChatMessage, chatMessages, hasFiles, progressLine } from "../../engine/view.ts";
import { hasWait, isWorking, runningIn, waitingFor, waitsOf } from "../../engine/waits.ts";
import { LINK_HOURS, linkerFor } from "../../storage/file-links.ts";
import type { Storage } from "../../storage/items.ts";
import type { SessionRef } from "../../storage/keys.ts";
import { readStatuses, readTurnView } from "../../storage/live.ts";
import type { Logs, Snapshot } from "../../storage/log.ts";
import { badRequest } from "./refusal.ts";

export interface Page<Output = unknown> {
  status: "idle" | "working" | "waiting";
  /** With the status "waiting". */
  waitingFor?: WaitingFor;
  /** The approval is for another conversation to give. */
  isElsewhere?: true;
  messages: ChatMessage<Output>[];
  next?: string;
  progress?: string;
  /** The answer so far, while the model writes it. */
  draft?: string;
}

const PAGE_MESSAGES = 1000;
/** A page ends with the record that takes it past this, which keeps it within Lambda's 6 MB response. */
const PAGE_BYTES = 1024 * 1024;

/** `onUnseen` is called if the awaited message is not in the log, and no turn is at work that could be holding it back. */
export async function readPage(
  storage: Storage,
  logs: Logs,
  session: string,
  query: { after?: string; awaiting?: string; url?: string },
  onUnseen?: (ref: SessionRef) => void,
): Promise<Page> {
  // The status is read first, so the messages are never older than an "idle".
  const snapshot = await logs.load(session);
  const { ref, state } = snapshot;
  const linker = lazy(() => linkerFor(storage, ref, query.url ?? "", LINK_HOURS.client));
  const messages = await readMessages(logs, snapshot, seqOf(query.after, ref.epoch), linker);
  const isQueued = Boolean(query.awaiting) && !hasSeen(state, query.awaiting ?? "");
  const waits = waitsOf(state);
  const awaited = waitingFor(state);
  const isWaiting = awaited !== undefined;
  if (isQueued && (state.turn === undefined || isWaiting || hasWait(waits, "pause"))) onUnseen?.(ref);
  const view = state.turn === undefined || isWaiting ? {} : await readTurnView(storage, ref);
  // The model may be at work on an outcome that no record holds yet.
  const draft = view.seq === state.seq ? view.draft : undefined;
  return {
    ...(isWaiting && !isQueued
      ? { status: "waiting", waitingFor: awaited, ...(isAskedElsewhere(state) && { isElsewhere: true }) }
      : { status: isQueued || isWorking(state) ? "working" : "idle" }),
    ...messages,
    progress: progressLine(state, await readStatuses(storage, ref, runningIn(waits)), draft !== undefined),
    draft: draft || undefined,
  };
}

export function isAskedElsewhere(state: SessionState): boolean {
  const isAskedHere = hasWait(waitsOf(state), "approval") || state.matters?.some(({ via }) => via !== undefined);
  return waitingFor(state) === "approval" && !isAskedHere;
}

async function readMessages(
  logs: Logs,
  { ref, state }: Snapshot,
  afterSeq: number,
  linker: () => Promise<Linker>,
): Promise<Pick<Page, "messages" | "next">> {
  const page: Pick<Page, "messages" | "next"> = { messages: [] };
  if (afterSeq >= state.seq) return page;
  let bytes = 0;
  for await (const record of logs.records(ref, afterSeq)) {
    const messages = chatMessages(record, hasFiles(record) ? await linker() : undefined);
    if (messages.length === 0) continue;
    page.messages.push(...messages);
    page.next = `${ref.epoch}-${record.seq}`;
    bytes += Buffer.byteLength(JSON.stringify(messages));
    if (page.messages.length >= PAGE_MESSAGES || bytes >= PAGE_BYTES) break;
  }
  return page;
}

/** A cursor from an earlier epoch starts again at the beginning. */
function seqOf(cursor: string | undefined, epoch: number): number {
  if (!cursor) return 0;
  const match = /^(\d{1,9})-(\d{1,11})$/.exec(cursor);
  if (match === null) throw badRequest('"after" is not a cursor. Pass the "next" of an earlier page, or leave it out.');
  return Number(match[1]) === epoch ? Number(match[2]) : 0;
}
