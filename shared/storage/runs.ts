import * as z from "zod/mini";
import { RunReport } from "../engine/record.ts";
import { fromItem, type Storage, toItem } from "./items.ts";
import { runsKey } from "./keys.ts";

// A beat is one firing of a schedule, and a run is a beat that woke the model. A schedule's one item holds its
// latest runs: whoever fires it adds them, and `step` adds what became of them.

const Run = z.extend(z.pick(RunReport, { id: true, outcome: true, delivery: true, problem: true }), {
  atMs: z.number(),
  /** If its turn fails, the person is told that the schedule is paused. */
  isLastTry: z.optional(z.boolean()),
});
export type Run = z.infer<typeof Run>;

export const CheckResult = z.object({ digest: z.string(), text: z.string() });
export type CheckResult = z.infer<typeof CheckResult>;

const History = z.object({
  beat: z.optional(z.object({ id: z.string(), atMs: z.number() })),
  /** The change that the latest run was about. `earlier` came after `before`, and perhaps nobody heard of it. */
  change: z.optional(z.object({ before: z.optional(CheckResult), earlier: z.optional(CheckResult), now: CheckResult })),
  /** Oldest first. One with no outcome is queued or under way. */
  runs: z.array(Run),
  /** Failures up to then are forgiven. */
  resumedAtMs: z.optional(z.number()),
});
export type History = z.infer<typeof History>;

export const FAILURES_MAX = 5;

const RUNS_KEPT = 10;
const FIRST_BACKOFF_MS = 15 * 60_000;
const SWAPS_MAX = 10;
/** Beyond the longest pause between a yearly schedule's runs. */
const KEEP_SECONDS = 400 * 24 * 60 * 60;

export async function readHistory(storage: Storage, agent: string, schedule: string): Promise<History> {
  const item = await storage.table.get(runsKey(agent, schedule));
  return item === undefined ? { runs: [] } : fromItem(storage, item, History);
}

/** Applies `change` until it wins or changes nothing, and returns what then stands. */
export async function changeHistory(
  storage: Storage,
  agent: string,
  schedule: string,
  change: (history: History) => History,
): Promise<History> {
  const key = runsKey(agent, schedule);
  for (let swaps = 0; swaps < SWAPS_MAX; swaps++) {
    const old = await storage.table.get(key);
    const before = old === undefined ? { runs: [] } : await fromItem(storage, old, History);
    const changed = change(before);
    if (changed === before) return before;

    const after = { ...changed, runs: changed.runs.slice(-RUNS_KEPT) };
    const item = await toItem(storage, "runs", { agent, session: "" }, key, after);
    // A schedule that is held writes nothing, and must not be forgotten into running again.
    const expiresAtSeconds = Math.floor(Math.max(storage.clock.now(), heldUntilMs(after)) / 1000) + KEEP_SECONDS;
    const kept = isPaused(after) ? item : { ...item, expiresAtSeconds };
    if (await storage.table.put(kept, old ? { ifAttempt: old.attempt } : "if-absent")) return after;
  }
  throw new Error(`The runs of ${schedule} keep changing.`);
}

/** Safe to repeat. A run that a later one replaced before it began is dropped. */
export async function recordRun(storage: Storage, agent: string, { schedule, ...report }: RunReport): Promise<void> {
  const merged = (run: Run): Run => ({
    ...run,
    outcome: run.outcome ?? report.outcome,
    delivery: report.delivery ?? run.delivery,
    problem: report.problem ?? run.problem,
  });
  await changeHistory(storage, agent, schedule, (history) => {
    if (!history.runs.some(({ id }) => id === report.id)) return history;
    const runs = history.runs.map((run) => (run.id === report.id ? merged(run) : run));
    return { ...history, runs: runs.filter(({ outcome }) => outcome !== "replaced") };
  });
}

export async function resumeSchedule(storage: Storage, agent: string, schedule: string): Promise<void> {
  await changeHistory(storage, agent, schedule, (history) => ({ ...history, resumedAtMs: storage.clock.now() }));
}

export function hasFailed(run: Run | undefined): boolean {
  return run?.outcome === "failed" || run?.delivery === "failed";
}

/** The runs that have failed since the last that did not. */
export function failuresOf({ runs, resumedAtMs = 0 }: History): Run[] {
  const ended = runs.filter(({ outcome, atMs }) => outcome !== undefined && atMs >= resumedAtMs);
  return ended.slice(ended.findLastIndex((run) => !hasFailed(run)) + 1);
}

/** Only a schedule whose person has been told is paused. Otherwise nobody would know to resume it. */
export function isPaused(history: History): boolean {
  return failuresOf(history).some(({ isLastTry, delivery }) => isLastTry && delivery !== "failed");
}

/** Whether another run must wait to see how the latest ends. If not, runs would outpace the count of their failures. */
export function isUndecided(history: History): boolean {
  const last = history.runs.at(-1);
  if (last?.outcome === undefined) return failuresOf(history).length > 0;
  return last.outcome === "answered" && last.delivery === undefined;
}

/** Beats before this time do nothing. */
export function heldUntilMs(history: History): number {
  const failures = failuresOf(history);
  const [first, last] = [failures[0], failures.at(-1)];
  if (first === undefined || last === undefined) return 0;
  if (isPaused(history)) return Number.POSITIVE_INFINITY;
  // Few runs are kept, so beyond the first it is the time that they span which keeps the wait growing.
  const isEarly = failures.length < FAILURES_MAX;
  return last.atMs + (isEarly ? FIRST_BACKOFF_MS * 2 ** (failures.length - 1) : last.atMs - first.atMs);
}
