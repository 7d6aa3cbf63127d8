import type { Invocation } from "./record.ts";
import { type CallIn, callsIn, hasOpenCalls, messagesOf, runningJobs, type SessionState } from "./state.ts";

export type Next =
  | { kind: "rest" }
  | { kind: "await-calls" }
  | { kind: "prepare"; turnId: string; untilMs: number; on: readonly string[] }
  | { kind: "sleep"; untilMs: number }
  | { kind: "read"; call: CallIn<"reading"> }
  | { kind: "ask" };

/** What the turn needs next. */
export function decide(state: SessionState, nowMs: number): Next {
  if (state.turn === undefined) return { kind: "rest" };
  if (hasOpenCalls(state)) return { kind: "await-calls" };
  const { id, preparing, retry } = state.turn;
  if (preparing !== undefined && preparing.untilMs > nowMs) return { kind: "prepare", turnId: id, ...preparing };
  // Only what can still join the turn counts, or one sender's endless album would hold up everyone's answers.
  const { sender } = state.turn.origin;
  const other = state.waiting.findIndex((message) => message.sender.id !== sender.id);
  const own = other === -1 ? state.waiting : state.waiting.slice(0, other);
  const albums = [...messagesOf(state.turn), ...own].flatMap(({ album }) => album?.untilMs ?? []);
  const untilMs = Math.max(retry?.atMs ?? 0, ...albums);
  if (untilMs > nowMs) return { kind: "sleep", untilMs };
  const [call] = callsIn(state, "reading");
  return call === undefined ? { kind: "ask" } : { kind: "read", call };
}

/** The messages that must be on a queue if the session is to move on. This stands in for an outbox. */
export interface Owed {
  calls: Invocation[];
  prepare?: { turnId: string; untilMs: number; on: readonly string[] };
  timersAtMs: number[];
  /** When the first open approval expires. */
  expiryAtMs?: number;
  wake: boolean;
}

/** An open approval is owed only its expiry, and a paused turn nothing, so both can wait for days at no cost. */
export function owed(state: SessionState, nowMs: number, isPaused = false): Owed {
  const next = decide(state, nowMs);
  const dueAtMs = state.unsent.slice(0, 1).map((reply) => reply.retryAtMs);
  if ("untilMs" in next) dueAtMs.push(next.untilMs);
  return {
    calls: [...callsIn(state, "running"), ...runningJobs(state).map(({ call }) => call)],
    expiryAtMs: callsIn(state, "awaiting-approval")
      .map(({ approval }) => approval.expiresAtMs)
      .sort((a, b) => a - b)[0],
    prepare: next.kind === "prepare" ? next : undefined,
    timersAtMs: dueAtMs.filter((atMs) => atMs > nowMs),
    wake: (!isPaused && (next.kind === "ask" || next.kind === "read")) || dueAtMs.some((atMs) => atMs <= nowMs),
  };
}

/** What is owed `after` a change and was not before it. */
export function newlyOwed(before: SessionState, after: SessionState, nowMs: number): Owed {
  const [old, now] = [owed(before, nowMs), owed(after, nowMs)];
  return {
    calls: now.calls.filter((call) => !old.calls.some(({ id }) => id === call.id)),
    prepare:
      now.prepare?.turnId === old.prepare?.turnId && now.prepare?.untilMs === old.prepare?.untilMs
        ? undefined
        : now.prepare,
    timersAtMs: now.timersAtMs.filter((atMs) => !old.timersAtMs.includes(atMs)),
    expiryAtMs: now.expiryAtMs === old.expiryAtMs ? undefined : now.expiryAtMs,
    wake: now.wake && !old.wake,
  };
}
