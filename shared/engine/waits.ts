import type { Origin, WaitingFor } from "./input.ts";
import type { CallRequest, Parked } from "./record.ts";
import { type CallIn, callsIn, type Job, messagesOf, type SessionState, type Storm, type Turn } from "./state.ts";

/** Something that must happen before a session is at rest. One with `untilMs` is looked at again at that time. */
export type Wait = { key: string; untilMs?: number } & (
  | { kind: "call" | "job"; call: CallRequest }
  | { kind: "approval"; untilMs: number; calls: CallIn<"awaiting-approval">[] }
  | { kind: "prepare"; untilMs: number; on: readonly string[] }
  /** With `waitingFor` it may take days, so the session need not stand still for it. */
  | { kind: "parked"; request: CallRequest; parked: Parked; job?: Job; waitingFor?: WaitingFor }
  | { kind: "human" | "storm" | "matter" }
  | { kind: "reply" | "post" | "report" | "retry" | "album" | "model" | "pause" }
);

export type ParkedWait = Extract<Wait, { kind: "parked" }>;

/** The pauses between a trigger's turns that come close together, in which its events gather. The last holds from then on. */
const STORM_PAUSES_SECONDS = [0, 0, 0, 1, 2, 4, 8, 15, 30, 60];

/** Once its calls are over, a turn goes through these one after another. */
const BEFORE_ANSWER: Wait["kind"][] = ["prepare", "retry", "album", "model", "pause"];

/** All that a session waits for. It is derived and never stored, and so stands in for an outbox. */
export function waitsOf(state: SessionState): Wait[] {
  const [round, { turn, takeover, storms = [], matters = [] }] = [roundWaits(state), state];
  const isFree =
    takeover === undefined && (turn === undefined || (turn.stopping === undefined && mayGoOnWithout(round)));
  return [
    ...round,
    ...state.jobs.flatMap((job) => (job.outcome || job.script ? [] : jobWait(state, job))),
    ...(takeover ? [{ kind: "human", key: takeover.code, untilMs: takeover.untilMs } as const] : []),
    ...storms.flatMap((storm) => (storm.latest ? stormWait(storm, isFree) : [])),
    ...matters.map(({ code }): Wait => ({ kind: "matter", key: code })),
    ...state.unsent.slice(0, 1).map(({ id, retryAtMs }): Wait => ({ kind: "reply", key: id, untilMs: retryAtMs })),
    ...state.posts.map(({ post }): Wait => ({ kind: "post", key: post.id })),
    ...state.reports.map(({ id }): Wait => ({ kind: "report", key: id })),
    ...(state.turn === undefined || round.length > 0 ? [] : turnWaits(state, state.turn)),
  ];
}

function jobWait(state: SessionState, job: Job): Wait {
  const { call, parked } = job;
  return parked ? { ...parkedWait(state, call, parked), job } : { kind: "job", key: call.id, call };
}

/** A request that is for the session's own person counts as open only while they have it before them. */
function parkedWait({ matters = [] }: SessionState, request: CallRequest, parked: Parked): ParkedWait {
  const wait = { kind: "parked", key: request.id, request, parked } as const;
  const asked = matters.some(({ via }) => via === request.id) ? "approval" : undefined;
  if (parked.on === "agent") return { ...wait, waitingFor: asked ?? parked.waitingFor };
  return { ...wait, untilMs: parked.untilMs, waitingFor: parked.on === "approval" && parked.isOwn ? asked : parked.on };
}

function stormWait({ trigger, atMs, streak }: Storm, isFree: boolean): Wait {
  const pauseSeconds = STORM_PAUSES_SECONDS[Math.min(streak, STORM_PAUSES_SECONDS.length - 1)] ?? 0;
  return { kind: "storm", key: trigger, untilMs: isFree ? atMs + pauseSeconds * 1000 : undefined };
}

export function parkedIn(state: SessionState): ParkedWait[] {
  return waitsOf(state).filter((wait) => wait.kind === "parked");
}

/** A call that is with a worker or parked, in the turn or as a job, and whose it is. */
export function openCall(
  state: SessionState,
  callId: string,
): { call: CallRequest; origin: Origin; parked?: Parked } | undefined {
  const wait = waitsOf(state).find(({ key }) => key === callId);
  const origin = state.jobs.find(({ call }) => call.id === callId)?.surroundings.origin ?? state.turn?.origin;
  if (wait === undefined || origin === undefined) return undefined;
  if (wait.kind === "parked") return { call: wait.request, origin, parked: wait.parked };
  return "call" in wait ? { call: wait.call, origin } : undefined;
}

/** Whether all that is left of a round may take days. */
export function mayGoOnWithout(round: readonly Wait[]): boolean {
  return round.length > 0 && round.every((wait) => wait.kind === "parked" && wait.waitingFor !== undefined);
}

/** What a session needs from outside, if it has nothing to do until then or is asking its own person. */
export function waitingFor(state: SessionState): WaitingFor | undefined {
  const waits = waitsOf(state);
  if (hasWait(waits, "approval") || state.matters?.some(({ via }) => via !== undefined)) return "approval";
  if (hasWait(waits, "human")) return "human";
  if (hasWait(waits, "storm") || (state.turn !== undefined && !mayGoOnWithout(roundWaits(state)))) return undefined;
  return waits.flatMap((wait) => (wait.kind === "parked" && wait.waitingFor) || [])[0];
}

/** Whether a turn is under way, or will be by itself in a moment. A background call may run beside a session that is not. */
export function isWorking(state: SessionState): boolean {
  const isInTransit = (wait: Wait): boolean =>
    wait.kind === "parked" && wait.parked.on === "approval" && !wait.waitingFor;
  return state.turn !== undefined || waitsOf(state).some((wait) => wait.kind === "storm" || isInTransit(wait));
}

/** Those for a worker or a person, without which the model's latest calls are not over. */
export function roundWaits(state: SessionState): Wait[] {
  const running = [
    ...callsIn(state, "running").map((call): Wait => ({ kind: "call", key: call.id, call })),
    ...callsIn(state, "parked").map((call) => parkedWait(state, call, call.parked)),
  ];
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
