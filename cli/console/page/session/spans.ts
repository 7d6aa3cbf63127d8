import type { Span } from "../../../../shared/inspect/timeline.ts";
import { compact, count, fromNow, moment } from "../format.ts";

export interface Description {
  title: string;
  note?: string;
  isFailure?: boolean;
  /** Shown under the row, without opening it. */
  remarks?: { text: string; tone?: "good" | "warn" }[];
  details: Record<string, string | undefined>;
}

export const PURPOSES = { ask: "Model request", read: "Reading", compact: "Compaction" };

const WAITS = {
  queue: "Queued",
  approval: "Approval",
  event: "Event",
  "sub-agent": "Sub-agent",
  prepare: "Preparing",
  pause: "Paused",
  backoff: "Retry wait",
};
const NOTICES = {
  command: "Command",
  compaction: "Compacted",
  retry: "Retry",
  failure: "Failure",
  file: "File",
  hook: "Hook",
  transcription: "Transcribed",
  other: "Note",
};

export function describeSpan(span: Span): Description {
  switch (span.kind) {
    case "model": {
      const { purpose, role, usage, failure, text } = span;
      const tokens = usage && `${compact(usage.inputTokens)} → ${compact(usage.outputTokens)}`;
      return {
        title: PURPOSES[purpose],
        note: [role === "fallbackModel" && "fallback", failure ?? tokens, span.endMs === undefined && "under way"]
          .filter(Boolean)
          .join(", "),
        isFailure: failure !== undefined,
        details: { Failure: failure, Wrote: text },
      };
    }
    case "tool": {
      const { tool, status, chunks, result, isBackground, sources } = span;
      const read = chunks && `${chunks.read}/${chunks.total} read`;
      return {
        title: tool,
        note: [status !== "ok" && status.replace("-", " "), read, isBackground && "background"]
          .filter(Boolean)
          .join(", "),
        isFailure: status === "error" || status === "timeout" || status === "unknown",
        remarks: sources?.map(({ text, isTrusted }) => ({
          text: `${isTrusted ? "Trusted" : "Not trusted"}: ${text}`,
          tone: isTrusted ? "good" : "warn",
        })),
        details: { Arguments: span.arguments, Result: result },
      };
    }
    case "wait": {
      const { on, text, endMs, expiresAtMs, approvers, session } = span;
      const anyone = session === undefined ? "The asker or an owner" : "Anyone in that session but the asker";
      const terms = expiresAtMs !== undefined &&
        endMs === undefined && {
          "May answer": on === "approval" ? (approvers?.join(" or ") ?? anyone) : undefined,
          Expires: moment(expiresAtMs),
        };
      const deadline = terms && `until ${moment(expiresAtMs)} (${fromNow(expiresAtMs)})`;
      return {
        title: WAITS[on],
        note: on === "queue" ? undefined : text,
        remarks: deadline ? [{ text: `Waits ${deadline}` }] : [],
        details: { For: text, ...terms },
      };
    }
    case "delivery": {
      const { channel, status, parts, failures, text, files, error } = span;
      return {
        title: channel === undefined ? "Reply" : `Reply to ${channel}`,
        note: [
          status !== "sent" && status,
          parts > 1 && count(parts, "part"),
          files && count(files.length, "file"),
          error,
        ]
          .filter(Boolean)
          .join(", "),
        isFailure: status === "failed" || error !== undefined,
        details: { Text: text, Files: files?.join("\n"), "Failed tries": failures.join("\n") },
      };
    }
    case "notice":
      return {
        title: NOTICES[span.topic],
        note: span.text,
        isFailure: span.topic === "failure",
        details: { Text: span.text },
      };
  }
}

export interface Branch {
  span: Span;
  branches: Branch[];
}

/** Puts under each call what it waited for, what hooks made of it, and the calls that its code made. */
export function treeOf(spans: readonly Span[]): Branch[] {
  const all = spans.map((span): Branch => ({ span, branches: [] }));
  const calls = new Map(all.flatMap((branch) => (branch.span.kind === "tool" ? [[branch.span.callId, branch]] : [])));
  return all.filter((branch) => {
    const { kind, callId, calledBy } = branch.span;
    const parent = calls.get((kind === "tool" ? calledBy : callId) ?? "");
    parent?.branches.push(branch);
    return parent === undefined;
  });
}
