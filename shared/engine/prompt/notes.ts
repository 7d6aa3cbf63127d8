import { count, headLines } from "../../base/text/cut.ts";
import { estimateTokens, sum } from "../../base/text/tokens.ts";
import { inlineOutput, type Result, type ResultPart } from "../outcome.ts";
import type { Note, Reading } from "../record.ts";
import { type CallIn, isLongMessage, valuesRead } from "../state.ts";
import { unreadRanges } from "./reading.ts";

const ROUNDS_MAX = 6;
/** Room for the sentences that we add around the notes. */
const REMARK_TOKENS = 110;

export function partTokens(passages: readonly ResultPart[]): number {
  return sum(passages, ({ text }) => estimateTokens(text) + 1);
}

/** Another round over the notes, if they do not fit in `room` and the last round made them smaller. */
export function nextRound({ reading, notes }: CallIn<"reading">, room: number): Reading | undefined {
  const source = inlineOutput(notes.map((note) => `${note.text}\n`));
  const isShrinking = reading.round === 1 || source.tokens < reading.source.tokens * 0.9;
  if (source.tokens <= notesRoom(reading, room) || !isShrinking || reading.round >= ROUNDS_MAX) return undefined;
  return { ...reading, round: reading.round + 1, source };
}

/** What a reading that ends now leaves undone, as in "80 of 200 chunks". */
export function leftUnread(call: CallIn<"reading">): string | undefined {
  const { round, source } = call.reading;
  const left = source.values - valuesRead(call);
  if (left === 0) return undefined;
  // Where one large value is all that there is, a count of values would say nothing.
  const [amount, total, noun] =
    source.values === 1
      ? [sum(unreadRanges(call), ({ from, to }) => to - from), source.chars, "character"]
      : [left, source.values, round === 1 ? "chunk" : "earlier note"];
  return `${amount.toLocaleString("en-US")} of ${count(total, noun)}`;
}

/** The call's result: the summaries and the notes, within `room`. `cause` says why reading ended early, if it did. */
export function readResult(call: CallIn<"reading">, room: number, cause = ""): Result {
  const { round, chunks, status, before, after, pictures } = call.reading;
  const free = notesRoom(call.reading, room);
  const all = notesSoFar(call);
  const notes = all.map((note) => note.text).join("\n\n");
  const annotated = all
    .map((note) => [...note.summaries.map((line) => `- ${line}`), note.text].join("\n"))
    .join("\n\n");
  const shown = estimateTokens(annotated) <= free ? annotated : headLines(notes, free);
  const left = round === 1 ? leftUnread(call) : undefined;
  const remarks = [
    `${isLongMessage(call) ? "That message" : `The output, ${count(chunks, "chunk")},`} was too long for one prompt. These are your notes from reading it.`,
    shown,
    shown.length < notes.length && `[${count(notes.length - shown.length, "more character")} of notes did not fit.]`,
    left !== undefined && `[Reading ended early, because ${cause}: ${left} were not read.]`,
  ];
  return {
    status,
    stored: "in-part",
    passages: [...before, { text: remarks.filter(Boolean).join("\n\n") }, ...after],
    chunks: { read: round === 1 ? valuesRead(call) : chunks, total: chunks },
    pictures,
  };
}

/** In a later round, the earlier notes that have not been condensed yet are notes too. */
function notesSoFar(call: CallIn<"reading">): Pick<Note, "from" | "text" | "summaries">[] {
  if (call.reading.round === 1) return [...call.notes];
  const source = call.reading.source.tail.map(({ text }) => text).join("");
  const rest = unreadRanges(call).map(({ from, to }) => ({ from, text: source.slice(from, to), summaries: [] }));
  return [...call.notes, ...rest].sort((a, b) => a.from - b.from);
}

function notesRoom({ before, after }: Reading, room: number): number {
  return Math.max(Math.floor(room / 4), room - partTokens([...before, ...after]) - REMARK_TOKENS);
}
