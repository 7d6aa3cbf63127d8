import { type Message, type Part, wordsFor } from "./input.ts";
import type { Event } from "./record.ts";
import { type Call, type Entry, type SessionState, turnOf } from "./state.ts";

// The events that change what is already in the model's history. The log, and so the chat, keeps it all as it was.

type EventOf<Kind extends Event["kind"]> = Extract<Event, { kind: Kind }>;

/** A finished turn's prompts show only summaries. The text behind them would swell every checkpoint unseen. */
export function collapsed(entry: Entry): Entry {
  const collapse = (call: Call): Call => {
    if (call.state !== "settled") return call;
    const { result } = call;
    if (result.passages.every(({ text, summary = text }) => summary === text)) return call;
    const passages = result.passages.map(({ text, summary }) => ({ text: summary ?? text }));
    return { ...call, result: { ...result, passages, stored: result.stored && "in-part" } };
  };
  return entry.role === "user" ? entry : withoutPersonal({ ...entry, calls: entry.calls.map(collapse) });
}

/** The session's next turn may be another person's. */
export function withoutPersonal(entry: Entry): Entry {
  const passages = [{ text: "(This result was personal, and is no longer shown.)" }];
  const hide = (call: Call): Call =>
    call.personal && call.state === "settled"
      ? {
          ...call,
          provenance: call.provenance && { isClean: call.provenance.isClean },
          result: { status: call.result.status, passages },
        }
      : call;
  return entry.role === "user" ? entry : { ...entry, calls: entry.calls.map(hide) };
}

export function edited(
  state: SessionState,
  { message, messageId, parts, pasted, isRest }: EventOf<"edited">,
): SessionState {
  const change = (old: Message): Message =>
    old.id === messageId
      ? {
          ...old,
          parts,
          pasted,
          album: isRest ? message.album : old.album,
          isOverheard: old.isOverheard && message.isOverheard,
        }
      : old;
  const inEntry = (entry: Entry): Entry =>
    entry.role === "user" ? { ...entry, message: change(entry.message) } : entry;
  return {
    ...state,
    history: state.history.map((entries) => entries.map(inEntry)),
    turn: state.turn && { ...state.turn, entries: state.turn.entries.map(inEntry) },
    waiting: state.waiting.map(change),
  };
}

export function compacted(
  state: SessionState,
  { summary, turns, rounds, isEnough, sources }: EventOf<"compacted">,
): SessionState {
  const turn = turnOf(state);
  const gone = new Set<Entry>(turn.entries.filter((entry) => entry.role !== "user").slice(0, rounds));
  const entries = turn.entries.filter((entry) => !gone.has(entry));
  const compaction = isEnough ? undefined : "unfinished";
  return {
    ...state,
    summary,
    sources,
    history: state.history.slice(turns),
    turn: { ...turn, entries, compaction, attempts: 0 },
  };
}

export function stripped(state: SessionState, { what }: EventOf<"stripped">): SessionState {
  const strip = (entry: Entry): Entry => {
    if (entry.role === "user") return what === "images" ? { ...entry, message: withoutImages(entry.message) } : entry;
    if (entry.role === "report" || what === "images") return entry;
    return { ...entry, opaque: undefined, calls: entry.calls.map((call) => ({ ...call, opaque: undefined })) };
  };
  const turn = turnOf(state);
  return {
    ...state,
    history: state.history.map((entries) => entries.map(strip)),
    turn: { ...turn, entries: turn.entries.map(strip), attempts: 0, isPlain: turn.isPlain || what === "opaque" },
  };
}

function withoutImages(message: Message): Message {
  const text = "[An image was here, which the model could not take.]";
  return { ...message, parts: message.parts.map((part) => (part.kind === "image" ? { kind: "text", text } : part)) };
}

/** All that remains of the last turn is which tools it called, so that the model does not repeat their effects. */
export function withheld(state: SessionState): SessionState {
  const entries = state.history.at(-1) ?? [];
  const calls = entries.flatMap((entry) => (entry.role === "assistant" ? entry.calls : []));
  const tools = [...new Set(calls.map(({ tool }) => tool))].join(", ") || "no tool";
  const text = `[The provider refused a turn's content, so it is left out. That turn called ${tools}.]`;
  const first = entries.find((entry) => entry.role === "user");
  const left: Entry[] =
    first === undefined ? [] : [{ role: "user", message: { ...first.message, parts: [{ kind: "text", text }] } }];
  return { ...state, history: [...state.history.slice(0, -1), left] };
}

export function setAside(state: SessionState, { messageId, excerpt, call }: EventOf<"set-aside">): SessionState {
  const turn = turnOf(state);
  const entries = turn.entries.map((entry): Entry => {
    if (entry.role !== "user" || entry.message.id !== messageId) return entry;
    const others = entry.message.parts.filter((part) => part.kind !== "text");
    return {
      ...entry,
      message: { ...entry.message, parts: [{ kind: "text", text: excerpt }, ...others], pasted: undefined },
    };
  });
  return {
    ...state,
    turn: { ...turn, entries: [...entries, { role: "report", calls: [{ ...call, state: "running" }] }] },
  };
}

export function opened(state: SessionState, { calls }: EventOf<"opened">): SessionState {
  const turn = turnOf(state);
  const named = (part: Part): Part => (part.kind === "file" ? { kind: "text", text: wordsFor(part) } : part);
  const entries = turn.entries.map(
    (entry): Entry =>
      entry.role === "user"
        ? { ...entry, message: { ...entry.message, parts: entry.message.parts.map(named) } }
        : entry,
  );
  const report: Entry = { role: "report", calls: calls.map((call) => ({ ...call, state: "running" })) };
  return { ...state, turn: { ...turn, entries: [...entries, report] } };
}
