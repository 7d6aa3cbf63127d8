import type { Sender } from "../engine/input.ts";
import type { ModelRole, Prompt } from "../engine/model.ts";
import type { Status } from "../engine/outcome.ts";
import type { Usage } from "../engine/record.ts";
import type { ListedFile } from "../engine/stored-file.ts";

/** A place in the log that could not be read. The page holds everything around it. */
export interface Problem {
  seq: number;
  message: string;
}

export interface Timeline {
  /** The session's own name, which differs from the one asked for if that was an alias. */
  session: string;
  /** Oldest first. */
  turns: TimelineTurn[];
  /** Pass it as `before` for the page before this one. The first page of the log has none. */
  earlier?: string;
  problems: Problem[];
}

export interface TimelineTurn {
  /** A turn that is too long for one page is on several, with the same id and with each span on just one. */
  id: string;
  /** `command` stands for what happened outside any turn. `unknown` means that the turn's start cannot be read. */
  cause: "message" | "schedule" | "trigger" | "session" | "background" | "command" | "unknown";
  /** The schedule's or trigger's name, the session that wrote, or the background call's tool. */
  causedBy?: string;
  sender?: Sender;
  /** A preview of what was asked. */
  request?: string;
  /** `continues` means that a later page has its end, and `unknown` that its end cannot be read. */
  outcome: "running" | "waiting" | "answered" | "silent" | "stopped" | "failed" | "continues" | "unknown";
  /** The error's code, if it failed. */
  error?: string;
  /** Set if an earlier page has its first spans. */
  beganEarlier?: true;
  /** The times and the tokens are those of the spans on this page. */
  startMs: number;
  endMs: number;
  tokens: Usage;
  /** In the order of their start, except that what a script began follows the script. */
  spans: Span[];
}

interface Timed {
  /** Unique in the session, and the same on every reading. */
  id: string;
  startMs: number;
  /** Missing while it goes on, or if its end is too far beyond the page. */
  endMs?: number;
  /** For a call that a script made, and for what that call waits for: the `callId` of the script. */
  calledBy?: string;
  /** The call that it is, or that it is about. */
  callId?: string;
}

export interface ModelSpan extends Timed {
  kind: "model";
  purpose: Prompt["purpose"];
  role: ModelRole;
  /** For `readPrompt`. A request that was lost in a crash has none. */
  address?: string;
  /** Missing for a failure that cost nothing. */
  usage?: Usage;
  isEstimate?: true;
  failure?: string;
  /** A preview of what it wrote: an answer, notes or a summary. */
  text?: string;
  /** The offsets in a call's output that a `read` covered. */
  batch?: { from: number; to: number };
}

/** It lasts from when the call may run until its outcome is admitted, so it includes the time on the queue. */
export interface ToolSpan extends Timed {
  kind: "tool";
  callId: string;
  tool: string;
  /** A preview, as is `result`. */
  arguments: string;
  status: Status | "running" | "awaiting-approval";
  result?: string;
  /** For each guarded value, where it came from or why it is not trusted. */
  sources?: { text: string; isTrusted: boolean }[];
  /** Whether `readOutput` has all of it. */
  hasOutput: boolean;
  isBackground?: true;
  /** Set if its output was read in batches. */
  chunks?: { read: number; total: number };
}

export interface WaitSpan extends Timed {
  kind: "wait";
  on: "queue" | "approval" | "event" | "sub-agent" | "prepare" | "pause" | "backoff";
  /** The message, the tool and who approved it, the event's key, or the failure. */
  text?: string;
  /** The sub-agent's, or that in which an approval is asked for someone else's call. */
  session?: string;
  /** Of an approval or an event. Without `approvers` or `session`, an approval is for the asker or an owner to answer. */
  expiresAtMs?: number;
  approvers?: string[];
}

export interface DeliverySpan extends Timed {
  kind: "delivery";
  /** Missing where people read their replies from the log. */
  channel?: string;
  /** A preview of the reply. */
  text: string;
  /** The name and size of each file that follows the text. */
  files?: string[];
  status: "sent" | "sending" | "failed";
  parts: number;
  /** Why each failed try failed. */
  failures: string[];
  /** The error's code, if the reply reports one. */
  error?: string;
}

/** Something that took no time. */
export interface NoticeSpan extends Timed {
  kind: "notice";
  topic: "command" | "compaction" | "retry" | "failure" | "file" | "hook" | "transcription" | "other";
  text: string;
  /** Those that a tool gave. */
  files?: ListedFile[];
}

export type Span = ModelSpan | ToolSpan | WaitSpan | DeliverySpan | NoticeSpan;
