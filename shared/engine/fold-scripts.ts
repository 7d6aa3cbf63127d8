import { innerCalls, isRerun } from "./inner-calls.ts";
import { changeCall, changeTurn, expect, type Reducers, withoutState } from "./reducers.ts";
import { type Call, hasTask, type Job, latestCalls, type SessionState, turnOf } from "./state.ts";

/** The fold's part for scripts. */
export const SCRIPTS = {
  called(state, { callId, calls, script }) {
    const calling = changeCall(state, callId, (call) => {
      const start = script ?? (call.state === "calling" ? call.script : undefined);
      expect(start !== undefined, "a script is run again that has made no calls");
      // Its result may hold anything that it was given.
      const personal = call.personal ?? calls.find((each) => each.personal)?.personal;
      return { ...withoutState(call), personal, state: "calling", script: start };
    });
    const isSpent = (call: Call): boolean => isRerun(call) && call.state === "settled";
    const added = calls.map((call): Call => ({ ...call, state: "running" }));
    return withCalls(calling, [...latestCalls(calling).filter((call) => !isSpent(call)), ...added]);
  },
} satisfies Partial<Reducers>;

/** For a call that is over. The log keeps them. */
export function withoutInnerCalls(state: SessionState, callId: string): SessionState {
  const inner = innerCalls(state, callId);
  if (inner.length === 0) return state;
  return withCalls(
    state,
    latestCalls(state).filter((call) => !inner.includes(call)),
  );
}

/** What a job has besides, if its call is a script that waits. */
export function scriptJob(state: SessionState, call: Call): Partial<Job> | undefined {
  if (call.state !== "calling") return undefined;
  return { script: { ...call.script, calls: innerCalls(state, call.id) }, isTask: hasTask(turnOf(state)) || undefined };
}

/** The calls of such a job, as they were when it became one. */
export function withScriptBack({ jobs }: SessionState, { call, script }: Job): Call[] | undefined {
  if (script === undefined) return undefined;
  const { calls, ...start } = script;
  const reopened = (inner: Call): Call => {
    const job = jobs.find((each) => each.call.id === inner.id);
    return job === undefined ? inner : { ...job.call, state: "running" };
  };
  return [{ ...call, state: "calling", script: start }, ...calls.map(reopened)];
}

function withCalls(state: SessionState, calls: Call[]): SessionState {
  return changeTurn(state, ({ entries }) => {
    const at = entries.findLastIndex((entry) => entry.role !== "user");
    return { entries: entries.map((entry, index) => (index === at ? { ...entry, calls } : entry)) };
  });
}
