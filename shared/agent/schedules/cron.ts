import { Cron, CronPattern } from "croner";
import { messageOf } from "../../base/errors.ts";
import { instantOf, wallTimeAt } from "./zone.ts";

export const WEEKDAYS = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];

const NAMES = /jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|sun|mon|tue|wed|thu|fri|sat/gi;
/** "x" stands for a name. croner would read "jan2" as 12. */
const ITEM = /^(\*|(\d+|x)(-(\d+|x))?)(\/\d+)?$/;
const NICKNAME = /^@(hourly|daily|weekly|monthly|yearly|annually)$/i;
/** More than the minutes of any stretch that the clocks skip or repeat, and than two days' runs at a sane rate. */
const RUNS_MAX = 2000;

/** Ordinary five-field cron in Scheduler's dialect. It throws the reason if that cannot be done. */
export function toSchedulerCron(cron: string): string {
  const { minute, hour, day, month, dayOfWeek } = parse(cron);
  const [days, weekdays] = [field(day, (index) => index + 1), field(dayOfWeek, (index) => WEEKDAYS[index])];
  const [dayField, weekdayField] = weekdays === "*" ? [days, "?"] : ["?", weekdays];
  return `cron(${field(minute, String)} ${field(hour, String)} ${dayField} ${field(month, (index) => index + 1)} ${weekdayField} *)`;
}

function parse(cron: string): CronPattern {
  const fields = cron.trim().split(/\s+/);
  if (!NICKNAME.test(cron.trim())) {
    if (fields.length !== 5)
      throw new Error(`it has ${fields.length} fields. Give five: minute, hour, day, month and weekday`);
    const odd = /[^\d\s*,/-]/.exec(cron.replace(NAMES, ""));
    if (odd !== null)
      throw new Error(`"${odd[0]}" is not part of ordinary cron. Use numbers, names, "*", ",", "-" and "/"`);
    const broken = fields.find(
      (each) =>
        !each
          .replace(NAMES, "x")
          .split(",")
          .every((item) => ITEM.test(item)),
    );
    if (broken !== undefined)
      throw new Error(`"${broken}" is not a field. Write it like "*", "5", "1-5", "1,15" or "*/10"`);
    if (fields[2] !== "*" && fields[4] !== "*") {
      throw new Error(
        'it names both days of the month and weekdays, which Scheduler cannot do. Make one "*", or use two schedules',
      );
    }
  }
  let pattern: CronPattern;
  try {
    pattern = new CronPattern(fields.join(" "));
  } catch (error) {
    throw new Error(messageOf(error).replace(/^CronPattern: |\.$/g, ""));
  }
  if (wallClock(cron).nextRun(new Date(0)) === null) throw new Error("it names a day that no year has");
  return pattern;
}

/** A field's values as a list of ranges. A step is spelt out, since the two dialects count steps differently. */
function field(isOn: readonly number[], nameOf: (index: number) => unknown): string {
  if (isOn.every(Boolean)) return "*";
  const ranges = isOn.flatMap((on, from) => {
    if (!on || isOn[from - 1]) return [];
    const to = [...isOn, 0].findIndex((other, index) => index > from && !other) - 1;
    return from === to ? `${nameOf(from)}` : `${nameOf(from)}-${nameOf(to)}`;
  });
  return ranges.join(",");
}

/** croner has rules of its own for a change of the clocks, so it is only ever asked about wall times. */
function wallClock(cron: string): Cron {
  return new Cron(cron.trim().split(/\s+/).join(" "), { utcOffset: 0 });
}

export function nextCronRun(cron: string, timeZone: string, afterMs: number): number | undefined {
  const clock = wallClock(cron);
  let wall: Date | null = new Date(wallTimeAt(afterMs, timeZone));
  for (let runs = 0; runs < RUNS_MAX; runs++) {
    wall = clock.nextRun(wall);
    if (wall === null) break;
    const atMs = instantOf(wall.getTime(), timeZone);
    if (atMs !== undefined && atMs > afterMs) return atMs;
  }
  return undefined;
}

/** When it runs on a day that it does, in minutes since midnight. */
export function timesOfDay(cron: string): number[] {
  const { minute, hour } = parse(cron);
  return hour.flatMap((on, h) => (on ? minute.flatMap((also, m) => (also ? h * 60 + m : [])) : []));
}

/** The shortest pause between two runs, were they to run on every day. */
export function shortestGapMinutes(cron: string): number {
  const times = timesOfDay(cron);
  return Math.min(...times.map((time, index) => (times[index + 1] ?? (times[0] ?? 0) + 24 * 60) - time));
}
