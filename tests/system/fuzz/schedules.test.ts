import fc from "fast-check";
import { expect, test } from "vitest";
import { toolSchedules } from "../../../shared/runtime/schedules/schedules.ts";
import { belongingsOf } from "../../../shared/storage/belongings.ts";
import { setUp } from "../../support/agents.ts";
import { check, TIMEOUT_MS } from "./runs.ts";

const ZONES = ["UTC", "Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "Pacific/Kiritimati"];
const VALID = {
  cron: ["0 9 * * 1-5", "*/30 8-18 * jan,jul *", "30 2 29 2 *", "15 0-23/2 1,15,31 * *", "0 0 * * sat-sun", "@daily"],
  at: ["2099-03-14 09:00", "tomorrow 09:00", "friday 23:59:59", "02:30", "2099-10-31T02:30:00.5+05:45"],
  in: ["30m", "1h30m", "2.5 days", "5s", "52 weeks"],
  every: ["30m", "1h30m", "1.5 days", "52 weeks"],
};
const PIECES = [
  "",
  ..."0 1 7 9 00 24 31 60 9999 * , - / : . + ? L # @ z T w mon dec 1e3 ٣ \0 \ud83d".split(" "),
  " ",
  "\n",
];

const edits = fc.array(fc.tuple(fc.noBias(fc.nat(99)), fc.nat(2), fc.constantFrom(...PIECES)), { maxLength: 3 });
const edited = (text, changes) =>
  changes.reduce(
    (rest, [at, length, piece]) =>
      rest
        .split("")
        .toSpliced(at % (rest.length + 1), length, piece)
        .join(""),
    text,
  );

test.each(Object.keys(VALID))(
  'any "%s" is refused with a reason, or is set for the time that is promised',
  async (way) => {
    const outcomes = new Set();
    const property = fc.asyncProperty(
      fc.constantFrom(...VALID[way]),
      edits,
      fc.constantFrom(...ZONES),
      async (valid, changes, timezone) => {
        const { bot, agent } = setUp([]);
        const { scheduler, queues } = bot.host.cloud;
        scheduler.schedules.clear();
        // On the minute itself, it is open whether a new schedule fires at once.
        await bot.host.clock.tick(bot.clock.now() + 1500);
        const schedules = toolSchedules({
          ports: bot.host.cloud.ports(),
          limits: agent.limits,
          name: { agent: agent.name, session: "http:a" },
          person: { id: "owner" },
          belongings: belongingsOf(bot.host.cloud.ports(), agent, "http:owner"),
          surroundings: { origin: { sender: { id: "http:owner" }, replyTo: null, hops: 0 }, isTainted: false },
          callId: "call",
        });
        const made = await schedules
          .create({ text: "Tea.", [way]: edited(valid, changes), timezone })
          .catch((error) => error);
        const armedAtMs = Math.min(scheduler.nextAtMs(), queues.work.nextVisibleAtMs());
        outcomes.add(made instanceof Error);
        if (made instanceof Error) {
          expect(made.message).toMatch(/^E_SCHEDULE: ".*" cannot be scheduled: \S|^E_\w+: ctx\.schedules\.create/s);
          expect(made.message).not.toMatch(/undefined|NaN|Invalid (time|array)|Cannot read/);
          expect([armedAtMs, await schedules.list()]).toEqual([Number.POSITIVE_INFINITY, []]);
          return;
        }
        expect(made.nextAtMs).toBeGreaterThan(bot.clock.now());
        expect(made.next).toMatch(/^[A-Z]\w+day \d{4}-\d\d-\d\d \d\d:\d\d \(/);
        // The stand-in reads Scheduler's dialect with code of its own, and counts in whole seconds.
        expect(Math.abs(armedAtMs - made.nextAtMs)).toBeLessThan(1000);
        for (const { expression } of scheduler.schedules.values()) expect(expression.length).toBeLessThanOrEqual(256);
      },
    );
    await check(property, 150);
    expect(outcomes).toEqual(new Set([true, false]));
  },
  TIMEOUT_MS,
);
