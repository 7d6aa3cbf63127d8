import { warnOf } from "../../../base/logger.ts";
import type { Ports } from "../../../base/ports.ts";
import { retry } from "../../../base/time/timers.ts";
import { reasonsFor } from "../../../engine/provenance/trust.ts";
import { digestOf } from "../../../engine/seen.ts";
import { callsIn, isWatched, type SessionState } from "../../../engine/state.ts";
import { hasFiles } from "../../../engine/view.ts";
import { hasWait, isWorking, roundWaits, runningIn, waitingFor, waitsOf } from "../../../engine/waits.ts";
import { LINK_HOURS, linkerFor } from "../../../storage/file-links.ts";
import type { SessionRef } from "../../../storage/keys.ts";
import { readDraftTail, readStatuses, readTurnView } from "../../../storage/live.ts";
import type { Logs, Snapshot } from "../../../storage/log.ts";
import { type End, type Failure, failure, type OpenApproval, type Piece } from "./pieces.ts";
import { type Subject, Telling } from "./telling.ts";

// A stream only reads: the log for what has happened, and the live view for what is under way.
// So the turn owes nothing to it, and another stream can tell the same again.

/** What a stream follows, and the record after which that begins. */
export interface Following extends Subject {
  at: Snapshot;
  afterSeq: number;
}

export interface Reader {
  ports: Ports;
  logs: Logs;
  /** Lambda does not say when a client has gone, so each stream has an end of its own. */
  limitMs: number;
  isDiscreet: boolean;
  signal: AbortSignal;
  /** Where links to files begin. */
  url: string;
}

/** Short enough for a first piece within 250 ms of the model's, and to meet every write of the draft's tail. */
const POLL_MS = 150;
/** For statuses and whole drafts, which change once a second, and for everything after a long silence. */
const SLOW_POLL_MS = 500;
const QUIET_MS = 30_000;
const ALIVE_MS = 10_000;
/** How long a session with nothing to do is given to admit a message that may never have been sent. */
export const ARRIVAL_MS = 3000;

const FAILURES = {
  late: failure("E_STREAM_TIMEOUT", "The answer takes longer than one connection may. It goes on, so resume it."),
  paused: failure("E_PAUSED", "The agent is paused. Your message is kept, and is answered when it resumes."),
  deleted: failure("E_SESSION_DELETED", "This conversation has been deleted."),
  broken: failure("E_UNAVAILABLE", "Storage could not be reached. The answer goes on, so resume it."),
};

/** It never throws, and its last piece is the end, unless the client has gone. */
export async function* follow(reader: Reader, following: Following): AsyncGenerator<Piece> {
  const telling = new Telling(following, reader.isDiscreet);
  let ending: Ending;
  try {
    ending = yield* new Watch(reader, following, telling).run();
  } catch (error) {
    warnOf(reader.ports, "A stream could not go on.", error);
    ending = { failure: FAILURES.broken };
  }
  if (reader.signal.aborted) return;
  yield* telling.close();
  const { output, usage } = telling;
  yield { kind: "end", approvals: [], ...ending, failure: ending.failure ?? telling.failure, output, usage };
}

type Ending = Partial<Pick<End, "waitingFor" | "approvals">> & { failure?: Failure };

class Watch {
  readonly #reader: Reader;
  readonly #telling: Telling;
  readonly #statuses = new Map<string, string>();
  readonly #untilMs: number;
  readonly #isUnsure: boolean;
  readonly #ref: SessionRef;
  #at: Snapshot;
  #seq: number;

  constructor(reader: Reader, { at, afterSeq, isUnsure = false }: Following, telling: Telling) {
    [this.#isUnsure, this.#ref] = [isUnsure, at.ref];
    [this.#reader, this.#telling, this.#at, this.#seq] = [reader, telling, at, afterSeq];
    this.#untilMs = reader.ports.clock.now() + reader.limitMs;
  }

  async *run(): AsyncGenerator<Piece, Ending> {
    const { ports, signal } = this.#reader;
    const { clock } = ports;
    let [newsAtMs, sentAtMs, busyAtMs, slowAtMs] = [clock.now(), clock.now(), clock.now(), 0];
    while (!signal.aborted) {
      const startMs = clock.now();
      const isSlow = startMs >= slowAtMs;
      if (isSlow) slowAtMs = startMs + SLOW_POLL_MS;
      const pieces: Piece[] = [];
      await retry(clock, this.#untilMs, () => this.#look(pieces, isSlow));
      if (pieces.length > 0) newsAtMs = startMs;
      else if (startMs - sentAtMs >= ALIVE_MS) pieces.push({ kind: "alive" });
      if (pieces.length > 0) sentAtMs = startMs;
      yield* pieces;

      if (this.#at.ref.epoch !== this.#ref.epoch) return { failure: FAILURES.deleted };
      if (isBusy(this.#at.state)) busyAtMs = startMs;
      if (this.#isUnsure && !this.#telling.hasAll && startMs - busyAtMs >= ARRIVAL_MS) return {};
      const ending = this.#ending() ?? (clock.now() >= this.#untilMs ? { failure: FAILURES.late } : undefined);
      if (ending !== undefined) return ending;
      const pauseMs = startMs - newsAtMs < QUIET_MS ? POLL_MS : SLOW_POLL_MS;
      await clock.sleep(Math.max(1, startMs + pauseMs - clock.now()), signal);
    }
    return {};
  }

  /** Adds to `pieces` as it goes, so that a try which fails halfway loses nothing. */
  async #look(pieces: Piece[], isSlow: boolean): Promise<void> {
    const [seq, known] = [this.#seq, pieces.length];
    if (!isSlow) await this.#readDraft(pieces, false);
    // While the model's words keep coming, its step has committed nothing.
    if (pieces.length > known) return;
    await this.#readLog(pieces, isSlow);
    if (isSlow) await this.#readStatuses(pieces);
    if (isSlow || this.#seq > seq) await this.#readDraft(pieces, isSlow);
  }

  /** Only loading the session shows that it has been deleted. That reads its last record again, so it is for slow looks. */
  async #readLog(pieces: Piece[], isSlow: boolean): Promise<void> {
    const [{ ports, logs, url }, telling, ref] = [this.#reader, this.#telling, this.#ref];
    if (isSlow) this.#at = await logs.load(ref.session);
    if (isSlow && this.#at.state.seq === this.#seq) return;
    for await (const record of logs.records(ref, this.#seq)) {
      if (hasFiles(record)) telling.linker ??= await linkerFor(ports, ref, url, LINK_HOURS.client);
      pieces.push(...telling.record(record));
      this.#seq = record.seq;
      if (telling.phase === "over" && telling.hasAll) return;
    }
    if (this.#seq > this.#at.state.seq) this.#at = await logs.load(ref.session);
  }

  /** Whether the live view is of this stream's turn, as far as that has been told, and may be shown. */
  get #isLive(): boolean {
    return this.#telling.phase === "answering" && this.#at.state.seq === this.#seq && !this.#reader.isDiscreet;
  }

  async #readStatuses(pieces: Piece[]): Promise<void> {
    if (!this.#isLive) return;
    const running = runningIn(roundWaits(this.#at.state)).filter((id) => this.#telling.open.has(id));
    for (const [id, status] of await readStatuses(this.#reader.ports, this.#ref, running)) {
      if (this.#statuses.get(id) !== status) pieces.push({ kind: "progress", id, status });
      this.#statuses.set(id, status);
    }
  }

  async #readDraft(pieces: Piece[], isSlow: boolean): Promise<void> {
    const draft = this.#isLive && hasWait(waitsOf(this.#at.state), "model") ? await this.#draft(isSlow) : undefined;
    if (draft !== undefined) pieces.push(...this.#telling.draft(draft));
  }

  /** A watched turn has its draft's latest stretch in a small item, and every turn has the whole once a second. */
  async #draft(isSlow: boolean): Promise<string | undefined> {
    const [{ ports }, ref] = [this.#reader, this.#ref];
    const found = await readDraftTail(ports, ref);
    const tail = found?.seq === this.#seq ? found : undefined;
    if (tail === undefined && isWatched(this.#at.state)) return undefined;
    const joined = (start: string): string | undefined =>
      tail && digestOf(start.slice(0, tail.from)) === tail.before ? start.slice(0, tail.from) + tail.text : undefined;
    const known = joined(this.#telling.drafted);
    if (known !== undefined || !isSlow) return known;
    const { seq, draft = "" } = await readTurnView(ports, ref);
    return seq === this.#seq ? (joined(draft) ?? draft) : undefined;
  }

  #ending(): Ending | undefined {
    const [{ phase, hasAll }, { state }] = [this.#telling, this.#at];
    if (hasAll && phase === "over") return {};
    if (!hasAll || state.seq !== this.#seq) return undefined;
    if (hasWait(waitsOf(state), "pause")) return { failure: FAILURES.paused };
    if (isBusy(state)) return undefined;
    return {
      waitingFor: waitingFor(state),
      approvals: approvalsIn(state).filter(({ callId }) => this.#telling.open.has(callId)),
    };
  }
}

/** Whether more will happen with nobody's help. A request that is open for something else does not hold a turn up. */
function isBusy(state: SessionState): boolean {
  if (waitingFor(state) === undefined) return isWorking(state);
  const round = roundWaits(state);
  const isHeldUp = round.some((wait) => wait.kind === "approval" || (wait.kind === "parked" && wait.waitingFor));
  return runningIn(round).length > 0 || (state.turn !== undefined && !isHeldUp);
}

function approvalsIn(state: SessionState): OpenApproval[] {
  return callsIn(state, "awaiting-approval").map(({ id, tool, provenance, approval: { code, number, input } }) => ({
    id: `${code}-${number}`,
    callId: id,
    tool,
    input: JSON.parse(input),
    reasons: reasonsFor({ provenance }),
  }));
}
