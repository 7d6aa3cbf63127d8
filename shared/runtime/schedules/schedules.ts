import type { Limits } from "../../agent/define-agent.ts";
import { aTimeZone, type Person } from "../../agent/people.ts";
import { shortestGapMinutes } from "../../agent/schedules/cron.ts";
import {
  describeTiming,
  isOnce,
  minutesOf,
  nextRun,
  spanMs,
  type Timing,
  timeOf,
} from "../../agent/schedules/timing.ts";
import { describeTime } from "../../agent/schedules/zone.ts";
import { pathOf } from "../../agent/subagents.ts";
import type { Schedule, ScheduleOptions, Schedules } from "../../agent/tool-context.ts";
import { isInGroup } from "../../agent/turn.ts";
import { messageOf, WakeloopError } from "../../base/errors.ts";
import * as is from "../../base/options.ts";
import type { Ports } from "../../base/ports.ts";
import { count } from "../../base/text/cut.ts";
import type { CallContext } from "../../engine/record.ts";
import type { FindBelongings } from "../../storage/belongings.ts";
import type { ToolStorage } from "../../storage/custody.ts";
import { toItem } from "../../storage/items.ts";
import { hash, reminderKey, type SessionName } from "../../storage/keys.ts";
import { isPaused, readHistory } from "../../storage/runs.ts";
import { armReminder, cancelReminder, type Reminder, readReminder, reminderId, remindersOf } from "./reminder.ts";
import { type Tally, tallyOf } from "./tally.ts";

interface Scope {
  ports: Pick<Ports, "table" | "blobs" | "clock" | "randomId" | "work" | "scheduler"> & ToolStorage;
  limits: Limits;
  name: SessionName;
  person: Person;
  belongings: FindBelongings;
  surroundings: CallContext;
  /** The same on every attempt at the call. */
  callId: string;
}

export const TEXT_CHARS_MAX = 2000;
const TRIES_MAX = 8;
const WAYS = ["at", "in", "every", "cron"] as const;

/** `ctx.schedules`, for the person whose turn it is. */
export function toolSchedules(scope: Scope): Schedules {
  const { ports, name, surroundings } = scope;
  // What a person set in private is not for a group to see.
  const isVisible = ({ session }: Reminder): boolean => !isInGroup(surroundings.origin) || session === name.session;
  return {
    async create(options) {
      if (pathOf(name.session).length === 0) return create(scope, options);
      throw new WakeloopError("E_SCHEDULE", "A sub-agent has no chat to be woken in. Give this tool to its parent.");
    },
    async list() {
      const visible = (await allOf(scope)).filter(isVisible);
      if (visible.some(({ untrusted, isDoubtful }) => untrusted || isDoubtful)) ports.custody?.doubt();
      return (await Promise.all(visible.map((each) => describe(scope, each)))).sort((a, b) => a.nextAtMs - b.nextAtMs);
    },
    async cancel(given) {
      const id = String(given).trim().toLowerCase();
      const reminder = /^\w{8}$/.test(id) ? await oneOf(scope, id) : undefined;
      if (reminder === undefined || !isVisible(reminder)) return false;
      await cancelReminder(ports, name.agent, reminder);
      return true;
    },
  };
}

async function allOf({ ports, name, belongings }: Scope): Promise<Reminder[]> {
  const { reminderLabels, hasReminder } = await belongings();
  const found = await Promise.all(reminderLabels.map((label) => remindersOf(ports, name.agent, hash(label))));
  return found.flat().filter(({ owner, origin }) => hasReminder(owner, origin.sender.id));
}

async function oneOf({ ports, name, belongings }: Scope, id: string): Promise<Reminder | undefined> {
  const { reminderLabels, hasReminder } = await belongings();
  for (const label of reminderLabels) {
    const found = await readReminder(ports, name.agent, { owner: hash(label), id });
    if (found !== undefined && hasReminder(found.owner, found.origin.sender.id)) return found;
  }
  return undefined;
}

/**
 * The schedule comes first. If a crash follows it, nothing is listed or promised, and the schedule deletes itself when
 * it fires. The other way round, a reminder would be listed that never comes. Another attempt finishes the same one.
 */
async function create(scope: Scope, options: ScheduleOptions): Promise<Schedule> {
  const { ports, limits, name, surroundings } = scope;
  const { run, ...origin } = surroundings.origin;
  checkOptions(options);
  const id = hash(scope.callId, JSON.stringify(options)).slice(0, 8);
  const [owner, limit] = [hash((await scope.belongings()).labels[0]), limits.remindersPerPerson];
  const tally = tallyOf(ports, { agent: name.agent, owner, limit }, async () => (await allOf(scope)).length);
  const made = await oneOf(scope, id);
  if (made !== undefined) return finish(scope, tally, made);

  const timing = timingOf(scope, options);
  if (await tally.exceeds(limit - 1)) throw tooMany(limits);
  // Otherwise a reminder that sets itself again would be a loop with no limit.
  const hops = origin.hops + (run ? 1 : 0);
  if (hops > limits.hops)
    throw refusal("Reminders have set one another too many times in a row. Use a recurring one, or raise limits.hops.");

  const reminder: Reminder = {
    owner,
    id,
    text: options.text.toWellFormed(),
    timing,
    session: name.session,
    origin: { ...origin, hops },
    untrusted: surroundings.isTainted,
    isDoubtful: (!surroundings.isTainted && ports.custody?.isClean() === false) || undefined,
  };
  await armReminder(ports, name, reminder);
  await store(scope, reminder);
  return finish(scope, tally, reminder);
}

async function store({ ports, name }: Scope, reminder: Reminder): Promise<void> {
  const key = reminderKey(name.agent, reminder.owner, reminder.id);
  await ports.table.put(await toItem(ports, "reminder", name, key, reminder), "if-absent");
}

/** What follows the storing of a reminder. An attempt that finds it stored cannot know that this was done. */
async function finish(scope: Scope, tally: Tally, reminder: Reminder): Promise<Schedule> {
  const { ports, limits, name } = scope;
  const { owner, id, timing } = reminder;
  // Calls that run side by side have all seen the same room. All may step back, so each looks again after a pause.
  for (let tries = 1; ; tries++) {
    await tally.add();
    if (!(await tally.exceeds(limits.remindersPerPerson))) break;
    await ports.table.delete(reminderKey(name.agent, owner, id));
    await ports.clock.sleep((Number.parseInt(hash(id, String(tries)).slice(0, 2), 16) * 2 ** tries) >> 3);
    if (tries === TRIES_MAX || (await tally.exceeds(limits.remindersPerPerson - 1))) {
      await cancelReminder(ports, name.agent, reminder);
      throw tooMany(limits);
    }
    await store(scope, reminder);
  }
  // It may have fired before its item was there. That firing looks again, but only after a pause.
  if (isOnce(timing) && (timing.atMs ?? 0) <= ports.clock.now()) await armReminder(ports, name, reminder);
  return describe(scope, reminder);
}

function checkOptions(options: ScheduleOptions): void {
  const when = is.optional(is.someText);
  is.checkOptions("ctx.schedules.create", options, {
    text: {
      expected: `text of up to ${TEXT_CHARS_MAX} characters`,
      test: (text) => is.someText.test(text) && String(text).length <= TEXT_CHARS_MAX,
    },
    ...{ at: when, in: when, every: when, cron: when, timezone: is.optional(aTimeZone) },
  });
}

function timingOf({ ports, limits, person }: Scope, options: ScheduleOptions): Timing {
  const [way, other] = WAYS.filter((each) => options[each] !== undefined);
  if (way === undefined || other !== undefined) throw refusal('Give exactly one of "at", "in", "every" and "cron".');

  const [given = "", timezone, nowMs] = [options[way], options.timezone ?? person.timezone ?? "UTC", ports.clock.now()];
  try {
    if (way === "at" || way === "in")
      return { timezone, atMs: way === "at" ? timeOf(given, timezone, nowMs) : nowMs + spanMs(given) };
    const minutes = way === "every" ? minutesOf(given) : shortestGapMinutes(given);
    if (minutes < limits.reminderMinutesMin) {
      throw new Error(
        `a reminder may run once in ${count(limits.reminderMinutesMin, "minute")}. Run it less often, or lower limits.reminderMinutesMin`,
      );
    }
    return way === "every"
      ? { timezone, everyMinutes: minutes, atMs: nowMs + minutes * 60_000 }
      : { timezone, cron: given.trim() };
  } catch (error) {
    throw refusal(`"${given}" cannot be scheduled: ${messageOf(error)}.`);
  }
}

async function describe({ ports, name }: Scope, reminder: Reminder): Promise<Schedule> {
  const { id, text, timing } = reminder;
  const nextAtMs = nextRun(timing, ports.clock.now()) ?? Number.POSITIVE_INFINITY;
  const paused = !isOnce(timing) && isPaused(await readHistory(ports, name.agent, reminderId(reminder)));
  const next = paused
    ? "paused, after repeated failures"
    : Number.isFinite(nextAtMs)
      ? describeTime(nextAtMs, timing.timezone)
      : "never";
  return { id, text, repeats: describeTiming(timing), next, nextAtMs };
}

function tooMany({ remindersPerPerson }: Limits): WakeloopError {
  return refusal(
    `A person may have ${count(remindersPerPerson, "reminder")}. Cancel one, or raise limits.remindersPerPerson.`,
  );
}

function refusal(problem: string): WakeloopError {
  return new WakeloopError("E_SCHEDULE", problem);
}
