import type { Message } from "./input.ts";
import { CallRequest, type Event } from "./record.ts";
import { type Call, type Delegator, type Job, type SessionState, type Turn, turnOf } from "./state.ts";
import { withFiles } from "./stored-file.ts";

// What the fold's reducers have in common.

export type Reducer<E> = (state: SessionState, event: E) => SessionState;
export type Reducers = { [Kind in Event["kind"]]: Reducer<Extract<Event, { kind: Kind }>> };

export function changeTurn(state: SessionState, change: (turn: Turn) => Partial<Turn>): SessionState {
  const turn = turnOf(state);
  return { ...state, turn: { ...turn, ...change(turn) } };
}

export function jobOf({ jobs }: SessionState, callId: string): Job {
  const job = jobs.find(({ call }) => call.id === callId);
  expect(job !== undefined, `call ${callId} is not in the background`);
  return job;
}

export function changeCall(state: SessionState, id: string, change: (call: Call) => Call): SessionState {
  return changeTurn(state, ({ entries }) => {
    const at = entries.findLastIndex((entry) => entry.role !== "user");
    const entry = entries[at];
    const isOpen = (call: Call): boolean => call.id === id && call.state !== "settled";
    expect(entry !== undefined && entry.role !== "user" && entry.calls.some(isOpen), `call ${id} is not open`);
    return { entries: entries.with(at, { ...entry, calls: entry.calls.map((c) => (isOpen(c) ? change(c) : c)) }) };
  });
}

/** For messages that the model is now shown. */
export function withHeard(state: SessionState, messages: readonly Message[]): SessionState {
  return {
    ...state,
    isTainted: state.isTainted || messages.some(({ untrusted }) => untrusted),
    files: withFiles(
      state.files,
      messages.flatMap(({ files = [] }) => files),
    ),
  };
}

export function withoutState(call: Call): CallRequest {
  return CallRequest.parse(call);
}

export function expect(condition: boolean, problem: string): asserts condition {
  if (!condition) throw new Error(`The session's log is inconsistent: ${problem}.`);
}

export function changeJob(state: SessionState, callId: string, change: (job: Job) => Job): SessionState {
  const job = jobOf(state, callId);
  return { ...state, jobs: state.jobs.map((other) => (other === job ? change(job) : other)) };
}

/** It changes nothing in a session that is no sub-agent's. */
export function changeDelegator(state: SessionState, change: (old: Delegator) => Partial<Delegator>): SessionState {
  const { delegator } = state;
  return delegator === undefined ? state : { ...state, delegator: { ...delegator, ...change(delegator) } };
}
