import fc from "fast-check";
import { expect, test } from "vitest";
import { MemoryScheduler } from "../../../infra/memory/scheduler.ts";
import { nextCronRun, toSchedulerCron } from "../../../shared/agent/schedules/cron.ts";
import { timeOf } from "../../../shared/agent/schedules/timing.ts";
import { SCHEDULED_TIME } from "../../../shared/storage/queue/timers.ts";
import { check } from "../../system/fuzz/runs.ts";

/** When the stand-in fires the translation of `cron`. Each time is checked against our own preview of the original. */
function firings(cron, timezone, from, length) {
  const scheduler = new MemoryScheduler();
  let afterMs = Date.parse(from);
  scheduler.create({ name: "s", expression: toSchedulerCron(cron), timezone, input: SCHEDULED_TIME }, afterMs + 1);
  return Array.from({ length }, () => {
    const previewMs = nextCronRun(cron, timezone, afterMs);
    afterMs = Date.parse(scheduler.take(scheduler.nextAtMs()).input);
    expect(previewMs).toBe(afterMs);
    return afterMs;
  });
}

const iso = (atMs) => new Date(atMs).toISOString().slice(5, 16);

test.each([
  ["0 9 * * 1-5", "Europe/Berlin", 261, /^(Mon|Tue|Wed|Thu|Fri) 09:00$/],
  ["0 13 * * *", "Pacific/Auckland", 365, /^... 13:00$/],
])("%s in %s keeps its local time through both changes of the clocks", (cron, timeZone, days, local) => {
  const times = firings(cron, timeZone, "2026-12-31T12:00Z", days);
  const show = (atMs) =>
    new Date(atMs).toLocaleString("en-GB", { timeZone, weekday: "short", hour: "2-digit", minute: "2-digit" });
  expect(times.map(show).filter((text) => !local.test(text))).toEqual([]);
  expect(new Set(times.map((atMs) => iso(atMs).slice(6))).size).toBe(2);
  expect(iso(times.at(-1))).toMatch(/^12-31/);
});

test.each([
  [
    "a time that the clocks repeat fires once",
    "30 1 * * *",
    "2027-11-06",
    ["11-06T05:30", "11-07T05:30", "11-08T06:30"],
  ],
  [
    "a time that they skip does not fire that day",
    "30 2 * * *",
    "2027-03-13",
    ["03-13T07:30", "03-15T06:30", "03-16T06:30"],
  ],
  [
    "a repeated hour has its runs once",
    "*/30 * * * *",
    "2027-11-07T05:10Z",
    ["11-07T05:30", "11-07T07:00", "11-07T07:30"],
  ],
])("in New York, %s", (_rule, cron, from, expected) => {
  expect(firings(cron, "America/New_York", from, 3).map(iso)).toEqual(expected);
});

test.each([
  ["Australia/Lord_Howe", "45 1 * * *", "2027-04-03", ["04-03T14:45", "04-04T15:15"]],
  ["Australia/Lord_Howe", "15,30 2 * * *", "2027-10-02", ["10-02T15:30", "10-03T15:15"]],
  ["Pacific/Apia", "0 9 * * *", "2011-12-29", ["12-29T19:00", "12-30T19:00"]],
])("the rules hold in %s, where the clocks move by half an hour or a day: %s", (zone, cron, from, expected) => {
  expect(firings(cron, zone, from, 2).map(iso)).toEqual(expected);
});

test.each([
  ["0 9 * * 1-5", "cron(0 9 ? * MON-FRI *)"],
  [" */20  9-17/4 1,15 jan-MAR * ", "cron(0,20,40 9,13,17 1,15 1-3 ? *)"],
  ["0 0 * * 5-7", "cron(0 0 ? * SUN,FRI-SAT *)"],
  ["@daily", "cron(0 0 * * ? *)"],
])("%j is %s", (cron, expression) => {
  expect(toSchedulerCron(cron)).toBe(expression);
});

test.each([
  ["0 0 9 * * *", /6 fields/],
  ["0 9 L * *", /"L" is not part/],
  ["0 9 * * 5#2", /"#" is not part/],
  ["0 9 */2 * 1", /both days/],
  ["0 24 * * *", /hour/],
  ["0 0 30 2 *", /no year has/],
  ["@reboot", /fields/],
])("%j is refused with the reason", (cron, reason) => {
  expect(() => toSchedulerCron(cron)).toThrow(reason);
});

/** The values of one field, read with none of the code under test. */
function valuesIn(field, min, max, names = []) {
  const number = (text) => (names.includes(text) ? names.indexOf(text) + min : Number(text));
  return field.split(",").flatMap((item) => {
    const [range, step = 1] = item.split("/");
    const [from, to = from] = ["*", "?"].includes(range) ? [min, max] : range.split("-").map(number);
    return Array.from({ length: Math.floor((to - from) / step) + 1 }, (_, index) => from + index * step);
  });
}

function* instantsOf([minutes, hours, days, months, weekdays], fromMs) {
  const sorted = (values) => [...new Set(values)].sort((a, b) => a - b);
  for (const day = new Date(fromMs); ; day.setUTCDate(day.getUTCDate() + 1)) {
    if (
      !days.includes(day.getUTCDate()) ||
      !months.includes(day.getUTCMonth() + 1) ||
      !weekdays.includes(day.getUTCDay())
    )
      continue;
    for (const hour of sorted(hours))
      for (const minute of sorted(minutes)) yield day.getTime() + (hour * 60 + minute) * 60_000;
  }
}

test("any cron, its translation and the stand-in all fire at the same instants", () => {
  const RANGES = [
    [0, 59],
    [0, 23],
    [1, 31],
    [1, 12],
    [0, 7],
  ];
  const field = ([min, max]) => {
    const [value, step] = [fc.integer({ min, max: max === 31 ? 28 : max }), fc.integer({ min: 1, max: 7 })];
    const range = fc
      .tuple(value, fc.integer({ min, max }))
      .map((ends) => ends.sort((a, b) => a - b).join("-"))
      .filter((text) => !/^(29|3[01])-/.test(text) || max > 31);
    const item = fc.oneof(
      value.map(String),
      range,
      fc.tuple(range, step).map((pair) => pair.join("/")),
    );
    return fc.oneof(
      fc.constant("*"),
      step.map((by) => `*/${by}`),
      fc.array(item, { minLength: 1, maxLength: 3 }).map(String),
    );
  };
  const fromMs = Date.UTC(2027, 11, 20);
  const first = (instants) => Array.from({ length: 25 }, () => instants.next().value);
  const property = fc.property(fc.tuple(...RANGES.map(field)), fc.constantFrom(2, 4), (given, free) => {
    const cron = given.with(free, "*");
    const unix = cron.map((text, index) => valuesIn(text, ...RANGES[index]));
    const expected = first(
      instantsOf(
        unix.with(
          4,
          unix[4].map((day) => day % 7),
        ),
        fromMs,
      ),
    );

    const expression = toSchedulerCron(cron.join(" "));
    const fields = expression.slice(5, -1).split(" ");
    const weekdays = valuesIn(fields[4], 1, 7, ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"]).map((day) => day - 1);
    const aws = [...fields.slice(0, 4).map((text, index) => valuesIn(text, ...RANGES[index])), weekdays];
    expect([...aws.map((values) => new Set(values))]).toEqual(
      unix
        .with(
          4,
          unix[4].map((day) => day % 7),
        )
        .map((values) => new Set(values)),
    );
    expect(firings(cron.join(" "), "UTC", new Date(fromMs - 1).toISOString(), 25)).toEqual(expected);
  });
  check(property, 300);
});

const FRIDAY_NOON_IN_BERLIN = Date.parse("2027-03-26T11:00Z");

test.each([
  ["15:00", "03-26T14:00"],
  ["9:00", "03-27T08:00"],
  ["Tomorrow 09:00", "03-27T08:00"],
  ["friday 09:00", "04-02T07:00"],
  ["Sun 09:00", "03-28T07:00"],
  ["2027-10-31 02:30", "10-31T00:30"],
  ["2027-04-01T09:00:00.000+09:00", "04-01T00:00"],
  ["2027-04-01T09:00Z", "04-01T09:00"],
  ["11:30Z", "03-26T11:30"],
  ["15:00+09:00", "03-27T06:00"],
  ["15:00+99:00", /not a time/],
  ["today 09:00", /in the past. It is now Friday 2027-03-26 12:00 \(Europe\/Berlin\)/],
  ["2027-03-28 02:30", /clocks skip/],
  ["2027-04-31 09:00", /not a time/],
  ["someday 09:00", /not a time/],
  ["25:00", /not a time/],
])("the time %j is %s", (text, expected) => {
  const read = () => iso(timeOf(text, "Europe/Berlin", FRIDAY_NOON_IN_BERLIN));
  if (typeof expected === "string") expect(read()).toBe(expected);
  else expect(read).toThrow(expected);
});

test.each(["jan2", "-3", "1,,2", "1-2-3"])("the field %j is refused, and not read as some other month", (month) => {
  expect(() => toSchedulerCron(`0 9 * ${month} *`)).toThrow(`"${month}" is not a field`);
});
