import { sum } from "../base/text/tokens.ts";
import { textOf } from "./input.ts";
import type { Matter } from "./record.ts";
import {
  changeCall,
  changeDelegator,
  changeJob,
  changeTurn,
  type Reducers,
  withHeard,
  withoutState,
} from "./reducers.ts";
import { callsIn, type Entry, type SessionState, type Storm } from "./state.ts";

/** What a turn is told of a storm, beyond its first event. The log has every one. */
const STORM_CHARS_MAX = 64 * 1024;

/** The fold's part for sessions that wait on the outside, or on each other. */
export const WAITS = {
  parked(state, { callId, parked }) {
    if (state.jobs.some(({ call }) => call.id === callId))
      return changeJob(state, callId, (job) => ({ ...job, parked }));
    const isNewAgent = parked.on === "agent" && callsIn(state, "running").some(({ id }) => id === callId);
    const counted = isNewAgent ? changeTurn(state, ({ subagents = 0 }) => ({ subagents: subagents + 1 })) : state;
    return changeCall(counted, callId, (call) => ({ ...withoutState(call), state: "parked", parked }));
  },
  assigned: (state, { session, assignment }) => ({ ...state, delegator: { session, assignment, tokens: 0 } }),
  "told-parent": (state, { waitingFor, isAnswered }) => changeDelegator(state, () => ({ waitingFor, isAnswered })),
  delegated: (state, { tokens }) => changeTurn(state, (turn) => ({ tokens: turn.tokens + tokens })),

  filed(state, { matter }) {
    const matters = [...(state.matters ?? []), matter];
    const isCrowded = matters.filter(({ topic }) => topic === "human").length > 1;
    const marked = (each: Matter): Matter =>
      isCrowded && each.topic === "human" ? { ...each, needsCode: true } : each;
    return { ...state, matters: matters.map(marked), ...(matter.topic === "human" && { hasHadCase: true }) };
  },
  unfiled: (state, { code }) => ({ ...state, matters: state.matters?.filter((matter) => matter.code !== code) }),

  "taken-over": (state, { takeover }) => ({ ...state, takeover }),
  released(state, { messageIds, remark }) {
    const ids = new Set(messageIds);
    const heard = state.waiting.filter(({ id }) => ids.has(id));
    const entries = heard.map((message): Entry => ({ role: "user", message }));
    return {
      ...withHeard(state, heard),
      takeover: undefined,
      waiting: state.waiting.filter(({ id }) => !ids.has(id)),
      history: [...state.history, [...entries, { role: "assistant", text: remark, calls: [] }]],
    };
  },

  triggered: (state, { message }) =>
    changeStorm(state, message.run?.schedule ?? "", ({ texts, more }) => {
      const [text, latest] = [textOf(message), { ...message, parts: [] }];
      const at = texts.findIndex((each) => each.text === text);
      if (at !== -1) return { latest, texts: texts.with(at, { text, times: (texts[at]?.times ?? 0) + 1 }) };
      const fits = texts.length === 0 || sum(texts, (each) => each.text.length) + text.length <= STORM_CHARS_MAX;
      return fits ? { latest, texts: [...texts, { text, times: 1 }] } : { latest, more: more + 1 };
    }),
  batched: (state, { trigger, atMs, streak }) =>
    changeStorm(state, trigger, () => ({ latest: undefined, texts: [], more: 0, atMs, streak })),
} satisfies Partial<Reducers>;

function changeStorm(state: SessionState, trigger: string, change: (storm: Storm) => Partial<Storm>): SessionState {
  const { storms = [] } = state;
  const old = storms.find((storm) => storm.trigger === trigger) ?? { trigger, texts: [], more: 0, atMs: 0, streak: 0 };
  return { ...state, storms: [...storms.filter((storm) => storm !== old), { ...old, ...change(old) }] };
}
