import type { Ports } from "../../shared/base/ports.ts";
import type { Message, Sender } from "../../shared/engine/input.ts";
import type { Takeover } from "../../shared/engine/record.ts";
import { hasSeen } from "../../shared/engine/seen.ts";
import { callsIn, type Session, valuesRead } from "../../shared/engine/state.ts";
import { hasWait, roundWaits, runningIn, waitsAt, waitsOf } from "../../shared/engine/waits.ts";
import { type Page, readPage } from "../../shared/runtime/http/page.ts";
import { follow } from "../../shared/runtime/http/stream/follow.ts";
import type { Piece } from "../../shared/runtime/http/stream/pieces.ts";
import { readOutcome } from "../../shared/storage/claims.ts";
import { findSession } from "../../shared/storage/directory.ts";
import { Logs, type Snapshot } from "../../shared/storage/log.ts";

/** What a session is doing now. The page polls this, and reads the rest again only when `steps` changes. */
export interface Live extends Pick<Page, "status" | "waitingFor" | "progress"> {
  steps: number;
  /** Those of the awaited messages that are in the log. */
  admitted: string[];
  /** The ids of the messages that are in the log, and that no turn has taken up or a pause keeps from the model. */
  waiting: string[];
  turn?: { id: string; seq: number; sender: Sender };
  /** A model request is under way. Nothing stored says since when, if it follows a call at once. */
  asking?: { sinceMs?: number };
  reading?: { done: number; total: number };
  /** Those that the buttons of the open requests and cases carry. */
  codes: string[];
  takeover?: Pick<Takeover, "hasCome" | "untilMs">;
  /** There is no such session, but there is this one, whose own name has a colon. */
  meant?: string;
}

export type Written = Extract<Piece, { kind: "text" | "retract" }>;

const STREAM_MS = 5 * 60_000;

/** Kept warm, so that a poll reads only the records that are new. */
const warm = new WeakMap<Ports, Logs>();

export function logsOf(ports: Ports, agent: string): Logs {
  const logs = warm.get(ports) ?? new Logs(ports, agent);
  warm.set(ports, logs);
  return logs;
}

export async function readLive(ports: Ports, agent: string, session: string, awaiting: string[] = []): Promise<Live> {
  const logs = logsOf(ports, agent);
  const at = await logs.load(session);
  const { ref, state, exists } = at;
  const { status, waitingFor, progress } = await readPage(ports, logs, session, {
    after: `${ref.epoch}-${state.seq}`,
    awaiting: awaiting.find((id) => !hasSeen(state, id)),
  });
  const { turn, takeover } = state;
  const [reading] = callsIn(state, "reading");
  const isLost = !exists && !session.startsWith("http:");
  return {
    status,
    waitingFor,
    progress,
    steps: state.seq,
    admitted: awaiting.filter((id) => hasSeen(state, id)),
    waiting: [...heldIn(state), ...state.waiting].map(({ id }) => id),
    turn: turn && { id: turn.id, seq: turn.seq ?? 1, sender: turn.origin.sender },
    asking: await askingIn(ports, at, progress),
    reading: reading && { done: valuesRead(reading), total: reading.reading.source.values },
    codes: [...callsIn(state, "awaiting-approval").map(({ approval }) => approval), ...(state.matters ?? [])].map(
      ({ code }) => code,
    ),
    takeover: takeover && { hasCome: takeover.hasCome, untilMs: takeover.untilMs },
    meant: isLost ? (await findSession(ports, { agent, session: `http:${session}` }))?.session : undefined,
  };
}

function heldIn(state: Session): Message[] {
  if (state.turn === undefined || !hasWait(waitsOf(state), "pause")) return [];
  const { entries } = state.turn;
  const unread = entries.slice(entries.findLastIndex(({ role }) => role === "assistant") + 1);
  return unread.flatMap((entry) => (entry.role === "user" ? entry.message : []));
}

async function askingIn(ports: Ports, { ref, state }: Snapshot, progress = ""): Promise<Live["asking"]> {
  const { turn } = state;
  if (turn === undefined || turn.stopping !== undefined) return undefined;
  if (hasWait(waitsAt(state, ports.clock.now()), "model"))
    return { sinceMs: Math.max(state.atMs, turn.retry?.atMs ?? 0) };
  // A round's last outcome is committed only with the answer to it. Over HTTP the live view tells, and elsewhere its claim.
  if (turn.origin.replyTo === null && turn.origin.run === undefined)
    return progress.startsWith("thinking") ? {} : undefined;
  const round = roundWaits(state);
  const [last] = round.length === 1 ? runningIn(round) : [];
  return last !== undefined && (await readOutcome(ports, ref, last)) ? {} : undefined;
}

/** The words of the turn under way, from its start and as they are written. */
export async function* followTurn(
  ports: Ports,
  agent: string,
  session: string,
  signal: AbortSignal,
): AsyncGenerator<Written> {
  const logs = logsOf(ports, agent);
  const at = await logs.load(session);
  const { id, seq } = at.state.turn ?? {};
  if (id === undefined || seq === undefined) return;
  const reader = { ports, logs, limitMs: STREAM_MS, isDiscreet: false, signal, url: "" };
  for await (const piece of follow(reader, { ids: [id], at, afterSeq: seq - 1 }))
    if (piece.kind === "text" || piece.kind === "retract") yield piece;
}
