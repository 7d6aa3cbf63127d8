import { changeCall, type Reducers } from "../reducers.ts";
import { latestCalls, type SessionState } from "../state.ts";

const APPROVED_VALUES_MAX = 1000;

/** The fold's part for guards. */
export const TRUST = {
  exposed: (state) => ({ ...state, isExposed: true }),
  traced: (state, { callId, provenance }) =>
    changeCall(state, callId, (call) => ({ ...call, provenance: { ...call.provenance, ...provenance } })),
} satisfies Partial<Reducers>;

export function withApprovedValues(state: SessionState, callId: string): SessionState {
  const call = [...state.jobs.map((job) => job.call), ...latestCalls(state)].find(({ id }) => id === callId);
  const digests = call?.provenance?.traces?.flatMap(({ digest }) => digest || []) ?? [];
  if (digests.length === 0) return state;
  return { ...state, approvedValues: [...(state.approvedValues ?? []), ...digests].slice(-APPROVED_VALUES_MAX) };
}
