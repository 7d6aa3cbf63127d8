import { brand } from "../../base/brand.ts";
import { messageOf } from "../../base/errors.ts";
import * as is from "../../base/options.ts";
import { aTimeZone } from "../people.ts";
import { isSecret, type Secret } from "../secret.ts";
import { timesOfDay, toSchedulerCron } from "./cron.ts";
import { minutesOf, type Timing } from "./timing.ts";

export interface HeartbeatOptions<SecretKey extends string = string> {
  name: string;
  /** One of the two: a span such as "30m", or five-field cron. */
  every?: string;
  cron?: string;
  /** For `cron` and `activeHours`. Defaults to that of the person in `to`, and then to UTC. */
  timezone?: string;
  /** Such as "08:00-22:00". A beat outside them does nothing. */
  activeHours?: string;
  /** The model is woken only when what this returns differs from last time. It has a minute. */
  check?(ctx: { signal: AbortSignal; secrets: Readonly<Record<SecretKey, string>> }): unknown;
  secrets?: Readonly<Record<SecretKey, Secret>>;
  /** The check's result may hold someone else's words, as a web page does. */
  untrusted?: boolean;
  prompt: string;
  /** A name in `people`, or a conversation such as `http:ops`. Defaults to the first owner. */
  to?: string;
}

/** What `heartbeat` makes. */
export interface Heartbeat {
  readonly name: string;
  /** @internal */
  readonly options: HeartbeatOptions;
  /** @internal */
  readonly timing: Pick<Timing, "everyMinutes" | "cron">;
  /** @internal */
  readonly hours?: Hours;
}

/** In minutes since midnight. The end may come before the start. */
type Hours = readonly [number, number];

const DAY_MINUTES = 24 * 60;
const HOURS = /^\s*([01]?\d|2[0-3]):([0-5]\d)\s*[-–]\s*([01]?\d|2[0-3]|24(?=:00)):([0-5]\d)\s*$/;

/** Wakes the agent on a schedule, and with a `check` only when something has changed. */
export function heartbeat<SecretKey extends string = never>(options: HeartbeatOptions<SecretKey>): Heartbeat {
  const owner = typeof options?.name === "string" ? `Heartbeat "${options.name}"` : "heartbeat";
  is.checkOptions(owner, options, {
    name: is.matching(/^[\w-]{1,48}$/, 'up to 48 letters, digits, "_" and "-", such as "status"'),
    every: is.optional(is.matching(/\S/, 'a span of time, such as "30m"')),
    cron: is.optional(is.matching(/\S/, 'five-field cron, such as "0 9 * * 1-5"')),
    timezone: is.optional(aTimeZone),
    activeHours: is.optional(is.matching(HOURS, 'two times, such as "08:00-22:00"')),
    check: is.optional(is.aFunction),
    secrets: is.optional(is.recordOf(isSecret, 'an object such as { token: secret("NAME") }')),
    untrusted: is.optional(is.aBoolean),
    prompt: is.someText,
    to: is.optional(is.someText),
  });
  const { name, every, cron, activeHours } = options;
  if ((every === undefined) === (cron === undefined))
    throw is.badOption(owner, 'give one of "every" and "cron", as in every: "30m".');

  let timing: Heartbeat["timing"];
  try {
    if (cron !== undefined) toSchedulerCron(cron);
    timing = every === undefined ? { cron } : { everyMinutes: minutesOf(every) };
  } catch (error) {
    throw is.badOption(owner, `"${every ?? cron}" cannot be scheduled: ${messageOf(error)}.`);
  }
  const [, fromHour, fromMinute, toHour, toMinute] = (HOURS.exec(activeHours ?? "") ?? []).map(Number) as number[];
  const minutes = (hour = 0, minute = 0): number => hour * 60 + minute;
  const hours =
    activeHours === undefined ? undefined : ([minutes(fromHour, fromMinute), minutes(toHour, toMinute)] as const);
  const problem = hours && problemWith(hours, timing);
  if (problem) throw is.badOption(owner, problem);
  return brand("heartbeat", { name, options: options as HeartbeatOptions, timing, hours });
}

export function isWithin([from, to]: Hours, minute: number): boolean {
  return from < to ? minute >= from && minute < to : minute >= from || minute < to;
}

/** A heartbeat whose beats all miss its active hours would be silent for ever. */
function problemWith(hours: Hours, { cron, everyMinutes = 1 }: Heartbeat["timing"]): string | undefined {
  const [from, to] = hours;
  if (from === to) return '"activeHours" ends when it begins. Leave it out for all day.';
  if (cron !== undefined && !timesOfDay(cron).some((minute) => isWithin(hours, minute)))
    return '"cron" never falls within "activeHours". Change one of them.';
  // A rate begins at any time, and from there reaches only those times of day that are this far apart.
  const apart = (a: number, b: number): number => (b === 0 ? a : apart(b, a % b));
  if (apart(everyMinutes, DAY_MINUTES) > (from < to ? to - from : to + DAY_MINUTES - from))
    return '"every" counts from the deploy, so it may never fall within "activeHours". Use "cron" for a time of day.';
  return undefined;
}
