import { aTimeZone } from "../../shared/agent/people.ts";
import { nextCronRun } from "../../shared/agent/schedules/cron.ts";
import { instantOf } from "../../shared/agent/schedules/zone.ts";
import { messageOf } from "../../shared/base/errors.ts";
import type { ScheduleDefinition } from "../../shared/base/ports.ts";
import { SCHEDULED_TIME } from "../../shared/storage/queue/timers.ts";

export interface StoredSchedule extends ScheduleDefinition {
  /** Undefined once it has no run left. */
  nextAtMs: number | undefined;
}

/** A request that Scheduler would refuse, under the name of its error. */
export class ScheduleRefusal extends Error {
  override readonly name: "ValidationException" | "ConflictException" | "ResourceNotFoundException";

  constructor(name: ScheduleRefusal["name"], message: string) {
    super(message);
    this.name = name;
  }
}

const UNIT_MS: Record<string, number> = { minute: 60_000, hour: 3_600_000, day: 86_400_000 };

/** EventBridge Scheduler's rules for one group, with no clock and no I/O of its own. */
export class MemoryScheduler {
  readonly schedules = new Map<string, StoredSchedule>();

  create(definition: ScheduleDefinition, nowMs: number): void {
    const { name, expression, timezone = "UTC", startAtMs = nowMs, input } = definition;
    checkName(name);
    check(
      expression.length <= 256 && Buffer.byteLength(input) <= 256 * 1024,
      "The expression or the input is too long.",
    );
    check(input !== "", "The input is empty.");
    check(aTimeZone.test(timezone) && /^[A-Z]/.test(timezone), "The time zone is unknown.");
    check(startAtMs >= nowMs - 5 * 60_000, "StartDate cannot be more than 5 minutes ago.");
    const schedule = { ...definition, startAtMs };
    // What AWS does with a time that has passed is not documented. Here it fires at once.
    const nextAtMs = nextFiring(schedule, expression.startsWith("at") ? 0 : startAtMs - 1);
    check(nextAtMs !== undefined, "The schedule would never fire.");
    if (this.schedules.has(name)) throw new ScheduleRefusal("ConflictException", `The schedule ${name} exists.`);
    this.schedules.set(name, { ...schedule, nextAtMs });
  }

  /** When the first of the schedules that `isLive` picks is due. Infinite if there is none. */
  nextAtMs(isLive: (name: string) => boolean = () => true): number {
    const live = [...this.schedules.values()].filter(({ name }) => isLive(name));
    return live.reduce((first, { nextAtMs = first }) => Math.min(first, nextAtMs), Number.POSITIVE_INFINITY);
  }

  /** A firing that is due, with the time filled in. Of several that one schedule has missed, only the last. */
  take(nowMs: number, isLive: (name: string) => boolean = () => true): { name: string; input: string } | undefined {
    for (const schedule of this.schedules.values()) {
      const { name, input } = schedule;
      let atMs = schedule.nextAtMs;
      if (atMs === undefined || atMs > nowMs || !isLive(name)) continue;
      let nextAtMs = nextFiring(schedule, Math.max(atMs, nowMs - (UNIT_MS.day ?? 0)));
      while (nextAtMs !== undefined && nextAtMs <= nowMs) [atMs, nextAtMs] = [nextAtMs, nextFiring(schedule, nextAtMs)];

      if (nextAtMs === undefined) this.schedules.delete(name);
      else this.schedules.set(name, { ...schedule, nextAtMs });
      return { name, input: input.replaceAll(SCHEDULED_TIME, `${new Date(atMs).toISOString().slice(0, 19)}Z`) };
    }
    return undefined;
  }
}

/** That of a schedule, or of a group. */
export function checkName(name: string): string {
  check(/^[\w.-]{1,64}$/.test(name), "The name is invalid.");
  return name;
}

export function checkLambdaInput(input: string): void {
  try {
    JSON.parse(input);
  } catch {
    check(false, "The input for a Lambda function must be JSON.");
  }
}

/** On AWS a rate first fires when it is deployed. Here that would spend tokens on a first start, before anyone has asked. */
export function startingLater(schedule: ScheduleDefinition, nowMs: number): ScheduleDefinition {
  return schedule.expression.startsWith("rate")
    ? { ...schedule, startAtMs: nextFiring({ ...schedule, startAtMs: nowMs }, nowMs) }
    : schedule;
}

/** Reads Scheduler's dialect, and refuses what Scheduler refuses. */
function nextFiring(
  { expression, timezone = "UTC", startAtMs = 0 }: Omit<ScheduleDefinition, "name" | "input">,
  afterMs: number,
): number | undefined {
  const [, kind, value = ""] = /^(at|rate|cron)\((.*)\)$/.exec(expression) ?? [];
  if (kind === "at") {
    check(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d$/.test(value), "at() takes yyyy-mm-ddThh:mm:ss.");
    const wallMs = Date.parse(`${value}Z`);
    // Date.parse turns February 30 into a day in March.
    check(new Date(wallMs).toJSON()?.startsWith(value) === true, "at() names a time that no calendar has.");
    const atMs = instantOf(wallMs, timezone);
    return atMs !== undefined && atMs > afterMs ? atMs : undefined;
  }
  if (kind === "rate") {
    const [, amount, unit = ""] = /^([1-9]\d*) (minute|hour|day)s?$/.exec(value) ?? [];
    check(amount !== undefined, "rate() takes a number and minutes, hours or days.");
    const everyMs = Number(amount) * (UNIT_MS[unit] ?? 0);
    return startAtMs + Math.max(0, Math.floor((afterMs - startAtMs) / everyMs) + 1) * everyMs;
  }
  const [minute, hour, day = "", month, weekday = "", year, ...more] = value.split(" ");
  check(kind === "cron" && year === "*" && more.length === 0, "cron() takes six fields, and here only * as its year.");
  check((day === "?") !== (weekday === "?"), "One of the two day fields must be ?.");
  check(!/(?<![\d/])([089]|\d\d)/.test(weekday), "A weekday must be 1 to 7, or SUN to SAT.");
  // Scheduler counts Sunday as 1, and cron as 0.
  const weekdays = weekday.replace(/(?<!\/)\d/g, (number) => String(Number(number) - 1));
  try {
    return nextCronRun([minute, hour, day, month, weekdays].join(" ").replace("?", "*"), timezone, afterMs);
  } catch (error) {
    throw new ScheduleRefusal("ValidationException", `cron() is invalid. ${messageOf(error)}`);
  }
}

function check(condition: boolean, message: string): asserts condition {
  if (!condition) throw new ScheduleRefusal("ValidationException", message);
}
