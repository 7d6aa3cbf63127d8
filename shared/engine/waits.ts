import type { CallRequest } from "./record.ts";
import { type CallIn, callsIn, messagesOf, type SessionState, type Turn } from "./state.ts";

/** Something that must happen before a session is at rest. One with `untilMs` is looked at again at that time. */
export type Wait = { key: string; untilMs?: number } & (
  | { kind: "call" | "job"; call: CallRequest }
  | { kind: "approval"; untilMs: number; calls: CallIn<"awaiting-approval">[] }
  | { kind: "prepare"; untilMs: number; on: readonly string[] }
  | { kind: "reply" | "post" | "report" | "retry" | "album" | "model" | "pause" }
);

/** Once its calls are over, a turn goes through these one after another. */
const BEFORE_ANSWER: Wait["kind"][] = ["prepare", "retry", "album", "model", "pause"];

/** All that a session waits for. It is derived and never stored, and so stands in for an outbox. */
export function waitsOf(state: SessionState): Wait[] {
  const round = roundWaits(state);
  return [
    ...round,
    ...state.jobs.flatMap(({ call, outcome }): Wait[] => (outcome ? [] : [{ kind: "job", key: call.id, call }])),
    ...state.unsent.slice(0, 1).map(({ id, retryAtMs }): Wait => ({ kind: "reply", key: id, untilMs: retryAtMs })),
    ...state.posts.map(({ post }): Wait => ({ kind: "post", key: post.id })),
    ...state.reports.map(({ id }): Wait => ({ kind: "report", key: id })),
    ...(state.turn === undefined || round.length > 0 ? [] : turnWaits(state, state.turn)),
  ];
}

/** Those for a worker or a person, without which the model's latest calls are not over. */
export function roundWaits(state: SessionState): Wait[] {
  const running = callsIn(state, "running").map((call): Wait => ({ kind: "call", key: call.id, call }));
  const calls = callsIn(state, "awaiting-approval");
  if (calls[0] === undefined) return running;
  const untilMs = Math.min(...calls.map(({ approval }) => approval.expiresAtMs));
  return [...running, { kind: "approval", key: calls[0].approval.code, untilMs, calls }];
}

function turnWaits({ waiting }: SessionState, turn: Turn): Wait[] {
  const { id: key, origin, preparing, retry, isHeld } = turn;
  // Only what can still join the turn counts, or one sender's endless album would hold up everyone's answers.
  const other = waiting.findIndex(({ sender }) => sender.id !== origin.sender.id);
  const messages = [...messagesOf(turn), ...(other === -1 ? waiting : waiting.slice(0, other))];
  const delays = [
    ...(retry ? [{ kind: "retry", key, untilMs: retry.atMs } as const] : []),
    ...messages.flatMap(({ album }) => (album ? ({ kind: "album", key, untilMs: album.untilMs } as const) : [])),
  ];
  return [
    ...(preparing ? [{ kind: "prepare", key, ...preparing } as const] : []),
    ...delays.sort((a, b) => b.untilMs - a.untilMs),
    { kind: isHeld ? "pause" : "model", key },
  ];
}

/** Of the waits that come one after another, this has only the first that is not over. */
export function waitsAt(state: SessionState, nowMs: number): Wait[] {
  const waits = waitsOf(state);
  const first = waits.find(({ kind, untilMs }) => BEFORE_ANSWER.includes(kind) && (untilMs ?? Infinity) > nowMs);
  return waits.filter((wait) => wait === first || !BEFORE_ANSWER.includes(wait.kind));
}

/** Only a step can tell whether a pause still holds, so one counts too. */
export function isForModel({ kind }: Wait): boolean {
  return kind === "model" || kind === "pause";
}

export function hasWait(waits: readonly Wait[], kind: Wait["kind"]): boolean {
  return waits.some((wait) => wait.kind === kind);
}

/** The ids of the calls that are with a worker, or on their way to one. */
export function runningIn(waits: readonly Wait[]): string[] {
  return waits.flatMap((wait) => ("call" in wait ? wait.call.id : []));
}
