// A "wall time" is what a zone's clocks show, held as if it were UTC.

const DAY_MS = 24 * 60 * 60 * 1000;

const WEEKDAYS = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

const formats = new Map<string, Intl.DateTimeFormat>();

export function wallTimeAt(atMs: number, timeZone: string): number {
  // The first format of a process loads ICU's data.
  if (timeZone === "UTC") return atMs;
  const format = formats.get(timeZone) ?? new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" });
  formats.set(timeZone, format);
  const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d+):(\d+)/.exec(format.format(atMs)) ?? [];
  return atMs + (sign === "-" ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * 60_000;
}

/** By Scheduler's rules: a time that the clocks skip has no instant, and one that they repeat has its first. */
export function instantOf(wallMs: number, timeZone: string): number | undefined {
  return [wallMs - DAY_MS, wallMs + DAY_MS]
    .map((nearMs) => wallMs - (wallTimeAt(nearMs, timeZone) - nearMs))
    .find((atMs) => wallTimeAt(atMs, timeZone) === wallMs);
}

/** Intl takes a name in any case, and Scheduler may not. */
export function properName(timeZone: string): string {
  return new Intl.DateTimeFormat("en-US", { timeZone }).resolvedOptions().timeZone;
}

/** As in "Friday 2027-03-12 09:00 (Europe/Berlin)". */
export function describeTime(atMs: number, timeZone: string): string {
  const wall = new Date(wallTimeAt(atMs, timeZone));
  return `${WEEKDAYS[wall.getUTCDay()]} ${wall.toISOString().slice(0, 16).replace("T", " ")} (${timeZone})`;
}
