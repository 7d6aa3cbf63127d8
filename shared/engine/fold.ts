import { withChanges } from "../agent/values.ts";
import { SCRIPTS, scriptJob, withoutInnerCalls, withScriptBack } from "./fold-scripts.ts";
import { WAITS } from "./fold-waits.ts";
import { TRUST, withApprovedValues } from "./provenance/fold.ts";
import { paced } from "./rate-window.ts";
import type { Event, LogRecord } from "./record.ts";
import {
  changeCall,
  changeDelegator,
  changeJob,
  changeTurn,
  expect,
  jobOf,
  type Reducer,
  type Reducers,
  withHeard,
  withoutState,
} from "./reducers.ts";
import { rewound } from "./rewind.ts";
import { collapsed, compacted, edited, opened, setAside, stripped, withheld } from "./rewrite.ts";
import { digestOf } from "./seen.ts";
import {
  type Entry,
  hasTask,
  latestCalls,
  messagesOf,
  type Session,
  type SessionState,
  stateOf,
  turnOf,
  type UnsentReply,
  withUsage,
} from "./state.ts";
import { type StoredFile, withFiles } from "./stored-file.ts";

/** The session after `records`, which follow those already in `session`. */
export function fold(session: Session, records: readonly LogRecord[]): Session {
  const last = records.at(-1);
  if (last === undefined) return session;
  let { seen, senders } = session;
  let conversation: SessionState = session;
  for (const { atMs, events } of records) {
    for (const event of events) {
      conversation = apply(conversation, event);
      if (event.kind === "undelivered" || event.kind === "alerted") seen = seen.with(event.id, atMs);
      if (!("message" in event)) continue;
      const usage = event.message.transcription;
      if (usage)
        conversation = { ...conversation, used: withUsage(conversation.used, { role: "transcriptionModel", usage }) };
      seen = seen.with(event.message.id, atMs, event.kind === "commanded" && event.refusal !== undefined);
      if (!senders.has(event.message.sender.id)) senders = new Set(senders).add(event.message.sender.id);
    }
  }
  return { ...conversation, seq: session.seq + records.length, atMs: last.atMs, seen, senders };
}

/** Throws if the event cannot follow this state. Steps apply every event before they commit it. */
export function apply(state: SessionState, event: Event): SessionState {
  return (REDUCERS[event.kind] as Reducer<Event>)(state, event);
}

const TURNS = {
  received: (state, { message }) => ({
    ...state,
    waiting: [...state.waiting, message],
    paces: paced(state.paces, message, false),
  }),
  commanded: (state, { message, refusal }) => ({
    ...state,
    // What no model could be shown is still there for the tools.
    files: refusal === undefined ? withFiles(state.files, message.files) : state.files,
    paces: paced(state.paces, message, refusal === undefined ? undefined : true),
  }),
  edited: (state, event) => ({ ...edited(state, event), paces: paced(state.paces, event.message, false) }),
  withdrawn: (state, { messageId }) => ({ ...state, waiting: state.waiting.filter(({ id }) => id !== messageId) }),
  "turn-started"(state, { id, origin, seq, span }) {
    expect(state.turn === undefined, "a turn starts inside another");
    const turn = {
      id,
      origin,
      seq,
      span,
      entries: [],
      scratch: [],
      proposals: [],
      failedModels: [],
      steps: 0,
      tokens: 0,
      attempts: 0,
    };
    return { ...state, turn, address: origin.replyTo };
  },
  configured: (state, { instructions, allowedTools }) => ({
    ...state,
    configured: (instructions ?? allowedTools) === undefined ? undefined : { instructions, allowedTools },
  }),
  joined(state, { messageIds }) {
    const ids = new Set(messageIds);
    const joining = state.waiting.filter(({ id }) => ids.has(id));
    const waiting = state.waiting.filter(({ id }) => !ids.has(id));
    return addEntries(
      { ...withHeard(state, joining), waiting },
      joining.map((message) => ({ role: "user", message })),
    );
  },
  preparing: (state, { untilMs, on, prepareTry }) =>
    changeTurn(state, () => ({ preparing: { untilMs, on }, prepareTry })),
  unprepared: (state, { tools }) => changeTurn(state, () => ({ unprepared: tools.length > 0 ? tools : undefined })),
  prepared: (state, { on: answered }) =>
    changeTurn(state, ({ preparing }) => {
      const on = preparing?.on.filter((queue) => answered !== undefined && queue !== answered) ?? [];
      return { preparing: preparing && on.length > 0 ? { ...preparing, on } : undefined };
    }),
  halted(running, { atMs, senderIds }) {
    const state = changeDelegator(running, () => ({ isStopped: true }));
    if (senderIds === undefined) return { ...state, haltedAtMs: atMs, halts: undefined };
    const others = state.halts?.filter(({ senderId }) => !senderIds.includes(senderId)) ?? [];
    return { ...state, halts: [...others, ...senderIds.map((senderId) => ({ senderId, atMs }))] };
  },
  stopping: (state, { cause }) =>
    changeTurn(state, ({ stopping }) => ({ stopping: stopping === "new" ? stopping : cause })),

  "turn-ended"(state, { remark, isForgotten }) {
    const { entries, tokens } = turnOf(
      remark === undefined ? state : addEntries(state, [{ role: "assistant", text: remark, calls: [] }]),
    );
    return {
      ...changeDelegator(state, (old) => ({ tokens: old.tokens + tokens })),
      turn: undefined,
      files: state.files?.filter(({ personal }) => !personal),
      unsent: withCallers(state),
      history: isForgotten ? state.history : [...state.history, entries.map(collapsed)],
    };
  },
  rewound,
  cleared: (state) => ({
    ...state,
    summary: undefined,
    history: [],
    jobs: [],
    files: undefined,
    tools: [],
    isTainted: false,
    isExposed: undefined,
    sources: undefined,
    approvedValues: undefined,
    calibrations: [],
  }),
} satisfies Partial<Reducers>;

const MODEL = {
  held: (state, { isHeld }) => changeTurn(state, () => ({ isHeld })),
  calibrated: (state, { calibration }) => ({
    ...withoutAttempts(state),
    calibrations: [...state.calibrations.filter(({ key }) => key !== calibration.key), calibration],
  }),
  "fell-back": (state, { from }) =>
    changeTurn(state, (turn) => ({
      ...RECOVERED,
      failedModels: [...turn.failedModels, from],
      hiddenImages: undefined,
      compaction: turn.compaction === "failed" ? undefined : turn.compaction,
    })),
  stripped,
  withheld,
  "images-hidden": (state, { scope }) => changeTurn(state, ({ steps }) => ({ hiddenImages: { scope, steps } })),
  compacted,
  "compaction-failed": (state) => changeTurn(state, () => ({ attempts: 0, compaction: "failed" })),
  "set-aside": setAside,
  opened,
  attempted: (state) => changeTurn(state, (turn) => ({ attempts: turn.attempts + 1 })),
  spent: (state, { role, usage, request }) => ({
    ...changeTurn(state, (turn) => ({
      tokens: turn.tokens + usage.inputTokens + usage.outputTokens,
      spanUsage:
        turn.span && withUsage(turn.spanUsage ? [{ role, usage: turn.spanUsage }] : [], { role, usage })[0]?.usage,
      attempts: request === undefined ? turn.attempts : 0,
    })),
    used: withUsage(state.used, { role, usage }),
  }),
  carried: (state, { tokens, senderId }) => ({ ...state, carried: tokens > 0 ? { tokens, senderId } : undefined }),
  unanswered: (state) => withoutAttempts(state),
  "model-failed": (state, { reason, retryAtMs }) =>
    changeTurn(state, (turn) => ({
      attempts: 0,
      retry: { failures: (turn.retry?.failures ?? 0) + 1, reason, atMs: retryAtMs },
    })),
  answered: (state, { text, calls, opaque }) =>
    addEntries(
      changeTurn(state, (turn) => ({ ...RECOVERED, steps: turn.steps + 1 })),
      [{ role: "assistant", text, calls: calls.map((call) => ({ ...call, state: "running" })), opaque }],
    ),
  rejected: (state, { text, problem }) =>
    changeTurn(state, ({ steps, rejections = 0 }) => ({
      ...RECOVERED,
      steps: steps + 1,
      rejections: rejections + 1,
      rejected: { text, problem },
    })),
  noted: (state, { callId, note }) =>
    changeCall(
      changeTurn(state, () => RECOVERED),
      callId,
      (call) => {
        expect(call.state === "reading", "a note is on a call that is not being read");
        return { ...call, notes: [...call.notes, note].sort((a, b) => a.from - b.from) };
      },
    ),
} satisfies Partial<Reducers>;

const CALLS = {
  hooked: (state, { callId, rewritten }) =>
    callId && rewritten ? changeCall(state, callId, (call) => ({ ...call, rewritten })) : state,
  "approval-asked": (state, { callId, approval }) =>
    changeCall(state, callId, (call) => ({ ...call, state: "awaiting-approval", approval })),
  approved(before, { callId }) {
    const state = withApprovedValues(before, callId);
    const { parked } = state.jobs.find(({ call }) => call.id === callId) ?? {};
    if (parked?.on === "approval")
      return changeJob(state, callId, (job) => ({
        ...job,
        parked: undefined,
        call: { ...job.call, approved: parked.input },
      }));
    return changeCall(state, callId, (call) => {
      const asked = call.state === "parked" ? call.parked : "approval" in call && call.approval;
      expect(asked !== false && "input" in asked, "a call is approved that did not ask");
      return { ...withoutState(call), state: "running", approved: asked.input };
    });
  },
  reissued: (state, { callId, call }) => changeCall(state, callId, () => ({ ...call, state: "running" })),
  "reading-started": (state, { callId, reading }) =>
    changeCall(withoutInnerCalls(withoutAttempts(state), callId), callId, (call) => ({
      ...withoutState(call),
      state: "reading",
      reading,
      notes: [],
    })),
  settled: (state, { callId, result }) =>
    changeCall(withoutInnerCalls(withoutAttempts(state), callId), callId, (call) => ({
      ...withoutState(call),
      state: "settled",
      result,
    })),
  gave: (state, { files }) => ({
    ...changeTurn(state, ({ toSend }) => ({ toSend: withFiles(toSend, files) })),
    files: withFiles(state.files, files),
  }),
  tainted: (state) => ({ ...state, isTainted: true }),
  proposed: (state, { callId, changes }) =>
    changeTurn(state, (turn) => ({ proposals: [...turn.proposals, { callId, changes }] })),
  merged: (state) => changeTurn(state, () => ({ proposals: [] })),
  changed(state, { tool, state: changes, scratch }) {
    const tools = [
      ...state.tools.filter(({ name }) => name !== tool),
      { name: tool, state: withChanges(stateOf(state, tool), changes) },
    ];
    return {
      ...state,
      tools,
      turn: state.turn && { ...state.turn, scratch: withChanges(state.turn.scratch, scratch) },
    };
  },
} satisfies Partial<Reducers>;

const JOBS = {
  "job-started"(state, { callId, request, surroundings }) {
    const call = latestCalls(state).find(({ id }) => id === callId);
    expect(call !== undefined, `call ${callId} is not open`);
    // Its span ends here, so that it does not end again with the result.
    const { madeAtMs: _, ...made } = withoutState(call);
    const job = { call: made, turnId: turnOf(state).id, request, surroundings };
    const waits = call.state === "parked" && { parked: call.parked, isTask: hasTask(turnOf(state)) || undefined };
    return { ...state, jobs: [...state.jobs, { ...job, ...waits, ...scriptJob(state, call) }] };
  },
  "job-ended": (state, { callId, outcome }) =>
    changeJob(state, callId, ({ parked: _, ...job }) => ({ ...job, outcome })),
  "job-reported"(state, { callId }) {
    const job = jobOf(state, callId);
    const jobs = state.jobs.filter((other) => other !== job && other.call.calledBy?.id !== callId);
    const calls = withScriptBack(state, job) ?? [{ ...job.call, state: "running" }];
    return addEntries({ ...state, jobs }, [{ role: "report", request: job.request, calls, isTask: job.isTask }]);
  },
  "jobs-stopped": (state, { callIds }) => ({
    ...state,
    jobs: state.jobs.map((job) => (callIds?.includes(job.call.id) === false ? job : { ...job, isStopped: true })),
  }),
} satisfies Partial<Reducers>;

const SENDING = {
  said(before, { reply }) {
    const [{ to, text, typed, error, files }, state] = [reply, withFilesSent(before, reply.files)];
    if (to !== null)
      return { ...state, unsent: [...state.unsent, { ...reply, to, partsSent: 0, failures: 0, retryAtMs: 0 }] };
    return changeDelegator(state, (old) => ({
      last: text === "" ? old.last : { text, typed, error },
      files: withFiles(old.files, files),
    }));
  },
  sent(state, { replyId, last }) {
    const target = digestOf(state.unsent[0]?.to.target ?? "");
    const jobs = state.jobs.map(({ surroundings }) => surroundings.origin.replyTo);
    const open = [state.address, ...jobs, ...state.unsent.map(({ to }) => to)].map((to) => to && digestOf(to.target));
    const sentTo = [...state.sentTo.filter((other) => other !== target), target].filter(
      (each, index, all) => index >= all.length - TARGETS_KEPT || open.includes(each),
    );
    return changeReply({ ...state, sentTo }, replyId, (reply) =>
      last ? [] : [{ ...reply, partsSent: reply.partsSent + 1, failures: 0 }],
    );
  },
  undelivered: (state) => state,
  alerted: (state) => state,
  "send-failed": (state, { replyId, retryAtMs }) =>
    changeReply(state, replyId, (reply) =>
      retryAtMs === undefined ? [] : [{ ...reply, failures: reply.failures + 1, retryAtMs }],
    ),
  posted: (state, { session, post }) => ({ ...state, posts: [...state.posts, { session, post }] }),
  "posts-sent": (state) => ({ ...state, posts: [] }),
  ran: (state, { report }) => ({ ...state, reports: [...state.reports, report] }),
  "runs-recorded": (state) => ({ ...state, reports: [] }),
} satisfies Partial<Reducers>;

const REDUCERS: Reducers = { ...TURNS, ...MODEL, ...CALLS, ...JOBS, ...WAITS, ...SCRIPTS, ...TRUST, ...SENDING };

const TARGETS_KEPT = 64;
const RECOVERED = { attempts: 0, retry: undefined };

/** The turn has moved on, so no request of it is unaccounted for. */
function withoutAttempts(state: SessionState): SessionState {
  return changeTurn(state, () => ({ attempts: 0 }));
}

/** A turn's last reply also answers the tools' messages in it. No record says so, which keeps the log at format 1. */
function withCallers(state: SessionState): SessionState["unsent"] {
  const [turn, last] = [turnOf(state), state.unsent.at(-1)];
  const callers = messagesOf(turn).flatMap(({ from, sender }) => (from ? { session: from, sender } : []));
  const hasReply = last !== undefined && last.to.target === turn.origin.replyTo?.target;
  return hasReply && callers.length > 0 ? state.unsent.with(-1, { ...last, callers }) : state.unsent;
}

/** A job's files may go out with no turn of its own, and join the session's only then. */
function withFilesSent(state: SessionState, sent: StoredFile[] | undefined): SessionState {
  if (sent === undefined) return state;
  const isIn = (files: StoredFile[] | undefined, { blob }: StoredFile): boolean =>
    files?.some((file) => file.blob === blob) === true;
  const { turn } = state;
  const toSend = turn?.toSend?.filter((file) => !isIn(sent, file));
  const added = sent.filter((file) => !file.personal && !isIn(turn?.toSend, file));
  return {
    ...state,
    files: withFiles(state.files, added),
    turn: turn && { ...turn, toSend: toSend?.length ? toSend : undefined },
  };
}

function addEntries(state: SessionState, entries: Entry[]): SessionState {
  return changeTurn(state, (turn) => ({ entries: [...turn.entries, ...entries], rejected: undefined }));
}

function changeReply(state: SessionState, id: string, change: (reply: UnsentReply) => UnsentReply[]): SessionState {
  const [oldest, ...rest] = state.unsent;
  expect(oldest?.id === id, `reply ${id} is not the next to be sent`);
  return { ...state, unsent: [...change(oldest), ...rest] };
}
