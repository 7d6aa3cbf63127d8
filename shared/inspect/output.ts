import { WakeloopError } from "../base/errors.ts";
import { boundary } from "../base/text/cut.ts";
import { sum } from "../base/text/tokens.ts";
import { inlineOutput, type Outcome, type PagedOutput, type Status } from "../engine/outcome.ts";
import { CallClaim } from "../storage/claims.ts";
import type { Storage } from "../storage/items.ts";
import { piecesOf } from "../storage/paged-output.ts";
import { openSession } from "./records.ts";

/** A value that a tool produced or, where it does not fit on the page, a stretch of it. */
export interface OutputPiece {
  kind: "result" | "chunk" | "closing";
  offset: number;
  /** What stands for it in a prompt, once it has collapsed. */
  summary?: string;
  text: string;
  /** The value goes on in the next piece, which may be on the next page. */
  continues?: true;
}

export interface OutputPage {
  status: Status;
  problem?: string;
  /** The size of the whole output. */
  chars: number;
  values: number;
  /** Results come first, then chunks, then the closing instruction, as `read_result` has them. */
  pieces: OutputPiece[];
  /** Pass it as `from` for the next page. The last has none. */
  next?: number;
}

export interface OutputOptions {
  from?: number;
  /** Only the first value that has this summary. */
  summary?: string;
  /** Only the values that have this in their summary or their text, in any case. */
  filter?: string;
}

const PAGE_CHARS = 64 * 1024;
const PAGE_PIECES = 500;
/** A page ends after passing over so much, even if it is empty. */
const SEARCH_CHARS = 16 * 1024 * 1024;

/** A page of all that a call produced, whatever its result showed of that. */
export async function readOutput(
  storage: Storage,
  agent: string,
  session: string,
  callId: string,
  { from = 0, summary, filter = "" }: OutputOptions = {},
): Promise<OutputPage> {
  const ref = await openSession(storage, agent, session);
  const claim = /^\w{1,64}$/.test(callId) ? await new CallClaim(storage, ref, callId).read() : undefined;
  if (claim?.state !== "done") {
    const cause = `No output is stored for the call ${JSON.stringify(callId)}: it never ran, it still runs, or it is old and its result in the log is all of it.`;
    throw new WakeloopError("E_NO_OUTPUT", `${cause} Run "wakeloop trace" for its state.`);
  }
  const { status, problem } = claim.outcome;
  const outputs = outputsOf(claim.outcome).map(([, paged]) => paged);
  const [chars, values] = [sum(outputs, (paged) => paged.chars), sum(outputs, (paged) => paged.values)];
  if (!Number.isInteger(from) || from < 0 || from > chars)
    throw new WakeloopError("E_BAD_OFFSET", `The output has no offset ${from}. Give one from 0 to ${chars}.`);

  const page: OutputPage = { status, ...(problem !== undefined && { problem }), chars, values, pieces: [] };
  const sought = filter.toLowerCase();
  let free = PAGE_CHARS;
  for await (const piece of outputPieces(storage, claim.outcome, from)) {
    if (summary !== undefined && piece.summary !== summary) continue;
    if (sought !== "" && piece.offset - from > SEARCH_CHARS) return { ...page, next: piece.offset };
    if (sought !== "" && ![piece.summary, piece.text].some((text) => text?.toLowerCase().includes(sought))) continue;
    const start = Math.max(0, from - piece.offset);
    const [offset, rest] = [piece.offset + start, piece.text.slice(start)];
    // A value is cut only if no page could hold it.
    if (page.pieces.length >= PAGE_PIECES || (rest.length > free && page.pieces.length > 0))
      return { ...page, next: offset };
    if (rest.length > free) {
      const text = rest.slice(0, boundary(rest, free));
      return { ...page, pieces: [{ ...piece, offset, text, continues: true }], next: offset + text.length };
    }
    page.pieces.push({ ...piece, offset, text: rest });
    free -= rest.length;
    if (summary !== undefined && !piece.continues) break;
  }
  if (summary === undefined || page.pieces.length > 0) return page;
  throw new WakeloopError("E_NO_OUTPUT", `No value has the summary ${JSON.stringify(summary)}. Read it by pages.`);
}

/** From the piece that holds offset `from`, with one stored page in memory at a time. */
export async function* outputPieces({ blobs }: Storage, outcome: Outcome, from = 0): AsyncGenerator<OutputPiece> {
  let base = 0;
  for (const [kind, paged] of outputsOf(outcome)) {
    for await (const { text, summary, offset, more } of piecesOf(blobs, paged, from - base))
      yield {
        kind,
        offset: base + offset,
        ...(summary !== undefined && { summary }),
        text,
        ...(more && { continues: more }),
      };
    base += paged.chars;
  }
}

function outputsOf({ results, chunks, closing }: Outcome): [OutputPiece["kind"], PagedOutput][] {
  const last = closing && { ...inlineOutput([closing.text]), tail: [{ ...closing, order: 0 }] };
  const all = [
    ["result", results],
    ["chunk", chunks],
    ["closing", last],
  ] as const;
  return all.flatMap(([kind, paged]) => (paged === undefined ? [] : [[kind, paged]]));
}
