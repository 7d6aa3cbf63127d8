import { TRIGGERED } from "../agent/trigger.ts";
import type { Sender } from "../engine/input.ts";
import type { Event, Reply } from "../engine/record.ts";
import type { ListedFile } from "../engine/stored-file.ts";
import { type ChatMessage, chatMessages } from "../engine/view.ts";
import type { Storage } from "../storage/items.ts";
import { type Asked, approvalsIn } from "./chat-approvals.ts";
import { filesIn } from "./files.ts";
import { parsePosition } from "./position.ts";
import { backwards, checkLimit, lastSeq, type Numbered, openSession, problemsOf } from "./records.ts";
import type { Problem } from "./timeline-types.ts";

export interface ChatEntry extends Omit<ChatMessage, "files"> {
  /** With its images. */
  files?: ListedFile[];
  /** The number of its record. */
  seq: number;
  atMs: number;
  sender?: Sender;
  /** Who wrote it in the agent's place. */
  staff?: Sender;
  /** The trigger whose event it is. */
  trigger?: string;
  /** As they were sent. The approval that they belong to may be over. */
  buttons?: Reply["buttons"];
  /** The calls that it asks about, and what came of each. */
  approvals?: Asked[];
}

export interface Chat {
  session: string;
  /** Oldest first. A page from the middle of a long turn has none, and still has `earlier`. */
  messages: ChatEntry[];
  /** Pass it as `before` for the page before this one. The first page of the log has none. */
  earlier?: string;
  problems: Problem[];
}

export interface PageOptions {
  /** The `earlier` of another page. Without it, the newest page. */
  before?: string;
  limit?: number;
}

const PAGE_RECORDS_MAX = 500;

/** A page of the chat, of about `limit` messages (50 by default). It never parts the messages of one record. */
export async function readChat(
  storage: Storage,
  agent: string,
  session: string,
  { before, limit = 50 }: PageOptions = {},
): Promise<Chat> {
  checkLimit(limit, 1000);
  const end = before === undefined ? undefined : parsePosition(before, 'Pass the "earlier" of another page.');
  const ref = await openSession(storage, agent, session);
  const from = Math.min(await lastSeq(storage, ref), (end?.seq ?? Number.POSITIVE_INFINITY) - 1);
  const [records, messages]: [Numbered[], ChatEntry[]] = [[], []];
  for await (const record of backwards(storage, ref, from)) {
    records.unshift(record);
    messages.unshift(...chatEntries(record));
    if (messages.length >= limit || records.length >= PAGE_RECORDS_MAX) break;
  }
  const asked = approvalsIn(records);
  for (const message of messages) {
    const approvals = asked.filter(({ code }) => message.buttons?.[0]?.value.endsWith(`#${code}`));
    if (approvals.length > 0) message.approvals = approvals;
  }
  const first = records[0]?.seq ?? 1;
  return {
    session: ref.session,
    messages,
    ...(first > 1 && { earlier: String(first) }),
    problems: problemsOf(records),
  };
}

/** What a record adds to the chat window, with what only an operator is shown. */
function chatEntries(record: Numbered): ChatEntry[] {
  return record.events.flatMap((_, index) => entriesAt(record, index));
}

/** The same for one of its events. */
export function entriesAt({ seq, atMs, events }: Numbered, index: number): ChatEntry[] {
  const event = events[index];
  if (event === undefined) return [];
  const staff = event.kind === "said" && staffBehind(events.slice(0, index));
  const files = filesIn(event);
  return chatMessages({ atMs, events: [event] }).map(({ files: _links, ...message }) => ({
    ...message,
    ...(files.length > 0 && { files }),
    seq,
    atMs,
    ...("message" in event && { atMs: event.message.atMs, sender: event.message.sender }),
    ...(event.kind === "triggered" && { trigger: event.message.run?.schedule.slice(TRIGGERED.length) }),
    ...(event.kind === "said" && event.reply.buttons && { buttons: event.reply.buttons }),
    ...(staff && { staff }),
  }));
}

/** What staff answer is received, and is then the next thing that its record says. */
function staffBehind(earlier: readonly Event[]): Sender | undefined {
  const last = earlier.findLast(({ kind }) => kind === "received" || kind === "said");
  return last?.kind === "received" && last.message.errand?.kind === "reply" ? last.message.sender : undefined;
}
