import * as z from "zod/mini";
import { count } from "../../base/text/cut.ts";
import { atExpression } from "../../base/time/timers.ts";
import { nextCronRun, toSchedulerCron, WEEKDAYS } from "./cron.ts";
import { describeTime, instantOf, wallTimeAt } from "./zone.ts";

/** When a schedule runs. With `everyMinutes`, `atMs` is its first run. */
export const Timing = z.object({
  timezone: z.string(),
  atMs: z.optional(z.number()),
  everyMinutes: z.optional(z.number()),
  cron: z.optional(z.string()),
});
export type Timing = z.infer<typeof Timing>;

const UNIT_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };
const DAY_MS = 86_400_000;
const SPAN =
  /(\d+(?:\.\d+)?)\s*(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?)(?![a-z])/gi;
const TIME = /^(?:(\d{4}-\d\d-\d\d|[a-z]+)[t\s]+)?(\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)?\s*(z|[+-]\d\d:?\d\d)?$/;

/** "30m", "2 hours" or "1h30m". */
export function spanMs(text: string): number {
  const spans = [...text.matchAll(SPAN)].map(
    ([, amount, unit = ""]) => Number(amount) * (UNIT_MS[unit.charAt(0).toLowerCase()] ?? 0),
  );
  const totalMs = spans.reduce((total, each) => total + each, 0);
  if (text.replace(SPAN, "").trim() !== "" || !(totalMs > 0 && totalMs < 36_500 * DAY_MS))
    throw new Error('it is not a span of time such as "30m", "2h" or "1d"');
  return Math.round(totalMs);
}

export function minutesOf(every: string): number {
  const minutes = spanMs(every) / 60_000;
  if (!Number.isInteger(minutes)) throw new Error("Scheduler counts in whole minutes");
  return minutes;
}

/** "2027-03-14 09:00", "tomorrow 09:00", "friday 09:00" or "09:00" in a zone. The last two mean the next such time. */
export function timeOf(text: string, timeZone: string, nowMs: number): number {
  const [match, day, hour = "", minute, second = "00", offset] = TIME.exec(text.trim().toLowerCase()) ?? [];
  const nowWallMs = offset
    ? nowMs - Date.parse(`1970-01-01T00:00${offset.toUpperCase()}`)
    : wallTimeAt(nowMs, timeZone);
  const malformed = new Error('it is not a time such as "2027-03-14 09:00", "tomorrow 09:00" or "09:00"');
  if (match === undefined || Number.isNaN(nowWallMs)) throw malformed;
  const dateIn = (days: number): string => new Date(nowWallMs + days * DAY_MS).toISOString().slice(0, 10);
  const isNamed = (date: string): boolean =>
    day === undefined || day.toUpperCase().startsWith(WEEKDAYS[new Date(date).getUTCDay()] ?? "");
  const week = [0, 1, 2, 3, 4, 5, 6, 7].map(dateIn).filter(isNamed);
  const dates = day === "today" ? [dateIn(0)] : day === "tomorrow" ? [dateIn(1)] : day?.includes("-") ? [day] : week;

  const walls = dates.map((date) => `${date}T${hour.padStart(2, "0")}:${minute}:${second}`);
  const wall = walls.find((each) => Date.parse(`${each}Z`) > nowWallMs) ?? walls[0] ?? "";
  const wallMs = Date.parse(`${wall}Z`);
  // Date.parse turns February 30 into a day in March.
  if (Number.isNaN(wallMs) || !new Date(wallMs).toISOString().startsWith(wall)) throw malformed;
  const atMs = offset ? Date.parse(wall + offset.toUpperCase()) : instantOf(wallMs, timeZone);
  if (atMs === undefined) throw new Error(`the clocks skip that time in ${timeZone}`);
  if (!(atMs > nowMs)) throw new Error(`it is in the past. It is now ${describeTime(nowMs, timeZone)}`);
  return atMs;
}

export function isOnce({ everyMinutes, cron }: Timing): boolean {
  return everyMinutes === undefined && cron === undefined;
}

export function expressionOf({ atMs = 0, everyMinutes, cron }: Timing): string {
  if (cron !== undefined) return toSchedulerCron(cron);
  return everyMinutes === undefined
    ? atExpression(atMs)
    : `rate(${everyMinutes} ${everyMinutes === 1 ? "minute" : "minutes"})`;
}

export function nextRun({ timezone, atMs = 0, everyMinutes, cron }: Timing, afterMs: number): number | undefined {
  if (cron !== undefined) return nextCronRun(cron, timezone, afterMs);
  if (atMs > afterMs || everyMinutes === undefined) return atMs;
  const everyMs = everyMinutes * 60_000;
  return atMs + (Math.floor((afterMs - atMs) / everyMs) + 1) * everyMs;
}

export function describeTiming({ everyMinutes, cron }: Timing): string {
  if (everyMinutes === undefined) return cron === undefined ? "once" : `cron ${cron}`;
  const [minutes, unit] =
    everyMinutes % 1440 === 0 ? [1440, "day"] : everyMinutes % 60 === 0 ? [60, "hour"] : [1, "minute"];
  return `every ${count(everyMinutes / minutes, unit)}`;
}
