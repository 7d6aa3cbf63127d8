import { count } from "../shared/base/text/cut.ts";
import type { Usage } from "../shared/engine/record.ts";
import type { Span, Timeline, TimelineTurn } from "../shared/inspect/timeline.ts";
import { showNumber } from "./table.ts";
import { fit } from "./terminal.ts";

const BAR_COLUMNS = 16;
const DETAIL_INDENT = " ".repeat(BAR_COLUMNS + 23);
const OUTCOMES: Record<TimelineTurn["outcome"], string> = {
  running: "running for",
  waiting: "waiting for approval, after",
  answered: "answered in",
  silent: "stayed silent, after",
  stopped: "stopped after",
  failed: "failed after",
  continues: "goes on in a later page, after",
  unknown: "its end cannot be read, after",
};

export function showTimeline({ session, turns, earlier, problems }: Timeline, columns: number, nowMs: number): string {
  const hasPrompts = turns.some(({ spans }) => spans.some((span) => span.kind === "model" && span.address));
  const advice = [
    ...problems.map(({ seq, message }) => `Record ${seq} is left out. ${message}`),
    ...(hasPrompts
      ? ["For a model call's prompt, add --prompt and the number that follows its name, such as 2.0."]
      : []),
    ...(earlier === undefined ? [] : [`For what came earlier, add --before ${earlier}`]),
  ];
  return [
    oneLine(session),
    ...(turns.length === 0 ? ["No turn is on this page."] : turns.map((turn) => showTurn(turn, columns, nowMs))),
    ...(advice.length === 0 ? [] : [advice.join("\n")]),
  ].join("\n\n");
}

function showTurn(turn: TimelineTurn, columns: number, nowMs: number): string {
  const isOpen = turn.outcome === "running" || turn.outcome === "waiting";
  const [startMs, endMs] = [turn.startMs, isOpen ? Math.max(nowMs, turn.endMs) : turn.endMs];
  const cause = [
    !(turn.cause === "command" && turn.causedBy) && turn.cause,
    turn.causedBy,
    turn.sender && `from ${turn.sender.id}`,
  ]
    .filter(Boolean)
    .join(" ");
  const outcome = `${outcomeOf(turn)} ${showDuration(endMs - startMs)}${turn.error ? ` with ${turn.error}` : ""}`;
  const clip = (indent: string, text: string): string => indent + clipped(text, Math.max(30, columns - indent.length));
  const rows = turn.spans.flatMap((span) => {
    const [title, ...details] = describe(span);
    const duration =
      span.kind === "notice" ? "" : span.endMs === undefined ? "open" : showDuration(span.endMs - span.startMs);
    const times = `+${showDuration(span.startMs - startMs)}`.padStart(9) + duration.padStart(8);
    const bar = barOf(
      (span.startMs - startMs) / (endMs - startMs || 1),
      ((span.endMs ?? endMs) - startMs) / (endMs - startMs || 1),
    );
    const nest = span.calledBy === undefined ? "" : "  ";
    return [
      `${times} |${bar}| ${nest && "↳ "}${oneLine(title)}`,
      ...troubleOf(span).map((text) => DETAIL_INDENT + nest + oneLine(text)),
      ...details.flatMap((text) => (text ? clip(DETAIL_INDENT + nest, text) : [])),
    ];
  });
  return [
    oneLine(`${new Date(startMs).toISOString()} ${turn.cause === "command" ? "" : turn.id} ${cause}`),
    ...(turn.request ? [clip("  > ", turn.request)] : []),
    ...(turn.cause === "command"
      ? []
      : [`  ${turn.beganEarlier ? "began in an earlier page; this part: " : ""}${outcome}; ${showUsage(turn.tokens)}`]),
    ...rows,
  ].join("\n");
}

function outcomeOf({ outcome, spans }: TimelineTurn): string {
  const isAsking = spans.some((span) => span.kind === "wait" && span.on === "approval" && span.endMs === undefined);
  return outcome === "waiting" && !isAsking ? "waiting for an event, after" : OUTCOMES[outcome];
}

/** The title is never cut, since it holds what other commands take. */
function describe(span: Span): [title: string, ...details: (string | undefined)[]] {
  switch (span.kind) {
    case "model": {
      const role = span.role === "model" ? "" : `(${span.role})`;
      const usage = span.usage ? `${span.isEstimate ? "about " : ""}${showUsage(span.usage)}` : "";
      return [`model ${span.purpose} ${span.address ?? ""} ${role} ${usage}`, span.text];
    }
    case "tool": {
      const chunks = span.chunks ? `, ${span.chunks.read}/${span.chunks.total} read` : "";
      const title = `tool ${clipped(span.tool, 70)} ${span.status}${chunks}${span.isBackground ? ", in the background" : ""}`;
      return [`${title} ${span.hasOutput ? span.callId : ""}`, span.arguments, span.result && `-> ${span.result}`];
    }
    case "wait":
      return [
        `wait ${span.on} ${span.session ? `in ${span.session}` : ""}`,
        span.on === "queue" ? undefined : span.text,
      ];
    case "delivery": {
      const how = span.channel ? `${span.status} on ${span.channel}, ${count(span.parts, "part")}` : "";
      const files = span.files?.map((file) => `with ${file}`) ?? [];
      return [`reply ${how}`, span.error === undefined ? span.text : undefined, ...files];
    }
    case "notice":
      return [span.topic === "other" ? "notice" : span.topic, span.topic === "failure" ? undefined : span.text];
  }
}

/** What went wrong, or is being waited for. It is what a trace is read for, so it is never cut either. */
function troubleOf(span: Span): string[] {
  switch (span.kind) {
    case "model":
      return span.failure === undefined ? [] : [`failed: ${span.failure}`];
    case "tool":
      return span.sources?.map(({ text }) => `guard: ${text}`) ?? [];
    case "wait": {
      if (span.expiresAtMs === undefined || span.endMs !== undefined) return [];
      const who =
        span.approvers?.join(" or ") ?? (span.session ? "anyone there but the asker" : "the asker or an owner");
      const expiry = `expires at ${new Date(span.expiresAtMs).toISOString()}`;
      return span.on === "approval" ? [`for ${who} to answer`, expiry] : [expiry];
    }
    case "delivery":
      return [
        ...(span.error === undefined ? [] : [span.text]),
        ...[...new Set(span.failures)].map((reason) => `failed: ${reason}`),
      ];
    case "notice":
      return span.topic === "failure" ? [span.text] : [];
  }
}

/** `from` and `to` are shares of the whole. Even an instant gets a mark. */
function barOf(from: number, to: number): string {
  const first = Math.min(BAR_COLUMNS - 1, Math.floor(from * BAR_COLUMNS));
  const length = Math.max(1, Math.round(to * BAR_COLUMNS) - first);
  return (" ".repeat(first) + "#".repeat(length)).padEnd(BAR_COLUMNS);
}

export function showUsage({ inputTokens, outputTokens, cachedTokens }: Usage): string {
  const cached = cachedTokens ? ` (${showNumber(cachedTokens)} cached)` : "";
  return `${showNumber(inputTokens)} tokens in${cached}, ${showNumber(outputTokens)} out`;
}

export function showDuration(durationMs: number): string {
  if (durationMs < 1000) return `${Math.round(durationMs)}ms`;
  const seconds = durationMs / 1000;
  if (seconds < 120) return `${seconds.toFixed(1)}s`;
  return seconds < 7200 ? `${(seconds / 60).toFixed(1)}m` : `${(seconds / 3600).toFixed(1)}h`;
}

/** So that no message can pass for a row of its own. */
export function oneLine(text: string): string {
  return text.replace(/\s+/g, " ").trim();
}

function clipped(text: string, columns: number): string {
  const [whole, start] = [oneLine(text), fit(oneLine(text), columns - 1)];
  return start === whole ? whole : `${start}…`;
}
