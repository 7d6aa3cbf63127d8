import type { Ports } from "../../base/ports.ts";
import type { Origin } from "../../engine/input.ts";
import { textMessage } from "../../engine/text-message.ts";
import type { InboxMessage } from "../../storage/queue/messages.ts";
import { sendToInbox } from "../../storage/queue/send.ts";
import {
  type CheckResult,
  changeHistory,
  FAILURES_MAX,
  failuresOf,
  type History,
  hasFailed,
  heldUntilMs,
  isPaused,
  isUndecided,
  readHistory,
} from "../../storage/runs.ts";

/** One firing. Two deliveries of it have the same `id`. */
export interface Beat {
  id: string;
  atMs: number;
  /** Someone asked for it, so no backoff or pause holds it. If it succeeds, they are over. */
  isManual?: boolean;
}

/** A heartbeat or a reminder, as far as firing it goes. */
export interface Firable {
  /** Such as "heartbeat/status". */
  id: string;
  to: Pick<Extract<InboxMessage, { kind: "beat" }>, "session" | "reach"> & Origin;
  untrusted?: boolean;
  isDoubtful?: true;
  check?(): Promise<CheckResult>;
  /** The model's message for a run. */
  text(atMs: number, change: History["change"]): string;
  /** What the person is told if it fails for the last time. With `isOnce`, they are also told that in place of silence. */
  lastWords: string;
  isOnce?: boolean;
}

/** Wakes the model if there is reason to. The run is stored before it is sent, and sent again until it has an outcome. */
export async function beat(
  ports: Ports,
  agent: string,
  schedule: Firable,
  { id, atMs, isManual }: Beat,
): Promise<void> {
  const isDue = (known: History): boolean =>
    isNew(known, { id, atMs }) && (isManual || (atMs >= heldUntilMs(known) && !isUndecided(known)));
  let history = await readHistory(ports, agent, schedule.id);

  if (isDue(history)) {
    const result = await schedule.check?.();
    history = await changeHistory(ports, agent, schedule.id, (known) =>
      isDue(known) ? withBeat(known, { id, atMs }, result) : known,
    );
  }

  const run = history.runs.at(-1);
  if (run === undefined || run.outcome !== undefined) return;
  const { session, reach, ...origin } = schedule.to;
  await sendToInbox(ports, agent, {
    kind: "beat",
    session,
    reach,
    message: {
      ...textMessage(`${schedule.id}@${run.id}`, schedule.text(run.atMs, history.change), run.atMs),
      ...origin,
      untrusted: schedule.untrusted || undefined,
      isDoubtful: schedule.isDoubtful,
      run: {
        schedule: schedule.id,
        id: run.id,
        lastWords: schedule.isOnce || run.isLastTry ? schedule.lastWords : undefined,
        isOnce: schedule.isOnce,
      },
    },
  });
}

function isNew({ beat: last, runs }: History, { id, atMs }: Beat): boolean {
  return last === undefined || (last.atMs <= atMs && ![last, ...runs].some((known) => known.id === id));
}

function withBeat(history: History, beat: Pick<Beat, "id" | "atMs">, result: CheckResult | undefined): History {
  const { change, runs } = history;
  const last = runs.at(-1);
  const isSame = result !== undefined && result.digest === change?.now.digest;
  // A change that nobody heard of is still news.
  if (isSame && !hasFailed(last)) return { ...history, beat };
  const isHeard = last?.outcome !== undefined && !hasFailed(last);
  const past = isHeard ? { before: change?.now } : { before: change?.before, earlier: change?.now };
  const isLastTry = failuresOf(history).length >= FAILURES_MAX - 1 && !isPaused(history);
  return {
    ...history,
    beat,
    runs: [...runs, { ...beat, isLastTry: isLastTry || undefined }],
    change: isSame ? change : result && { ...past, now: result },
  };
}
