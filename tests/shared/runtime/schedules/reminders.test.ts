import { expect, test, vi } from "vitest";
import { remindersOf } from "../../../../shared/runtime/schedules/reminder.ts";
import { hash } from "../../../../shared/storage/keys.ts";
import { reminders } from "../../../../shared/tools/index.ts";
import { setUp, tool } from "../../../support/agents.ts";

const [MINUTE, DAY] = [60_000, 86_400_000];
const people = { ana: { ids: ["http:ana"], timezone: "Asia/Tokyo" } };

/** Its model makes the calls that a message spells out, repeats their results, and passes reminders on. */
function butler({ whenDue = (text) => `Due: ${text}`, tools = [], ...options } = {}) {
  const script = ({ messages }) => {
    const { role, text } = messages.at(-1);
    return role === "tool"
      ? text
      : text.startsWith("[A reminder")
        ? whenDue(text.split("\n").at(-1))
        : JSON.parse(text);
  };
  const { bot, model } = setUp(script, { tools: [reminders(), ...tools], people, ...options });
  const call = async (name, input, from = {}) =>
    (await bot.send(JSON.stringify({ call: name, input }), { user: "ana", ...from }))[0];
  return {
    ...{ bot, model, call },
    create: (input, from) => call("create_reminder", { text: "Tea.", ...input }, from),
    due: async (session) =>
      (await bot.read(session)).messages
        .map(({ text }) => text)
        .filter((text) => /^(Due|Reminder|The reminder)/.test(text)),
    scheduled: () => [...bot.host.cloud.scheduler.schedules.keys()].filter((name) => name !== "sweep").length,
    stored: async () => (await remindersOf(bot.host.cloud.ports(), "test", hash("ana"))).length,
  };
}

const idIn = (text) => /\b[0-9a-f]{8}\b/.exec(text)[0];

test.each([
  [{ in: "30s" }, "once. Next run: Tuesday 2030-01-01 09:00 (Asia/Tokyo)", 30_000, 1],
  [
    { at: "tomorrow 08:00", every: "" },
    "once. Next run: Wednesday 2030-01-02 08:00 (Asia/Tokyo)",
    DAY - 60 * MINUTE,
    1,
  ],
  [{ cron: "0 8 * * *", timezone: "asia/tokyo" }, "Wednesday 2030-01-02 08:00", DAY - 60 * MINUTE, 7],
  [{ every: "1 day" }, "every 1 day. Next run: Wednesday 2030-01-02 09:00 (Asia/Tokyo)", DAY, 7],
  [
    { cron: "0 9 * * 1-5", timezone: "Europe/Berlin" },
    "cron 0 9 * * 1-5. Next run: Tuesday 2030-01-01 09:00 (Europe/Berlin)",
    480 * MINUTE,
    5,
  ],
])("%j states its next run, and comes then", async (when, stated, firstMs, timesInAWeek) => {
  const { bot, create, due, scheduled, stored } = butler();
  expect(await create(when)).toContain(stated);
  await bot.clock.advance(firstMs - 1000);
  expect(await due()).toEqual([]);
  await bot.clock.advance(1000);
  expect(await due()).toEqual(["Due: Tea."]);
  await bot.clock.advance(7 * DAY - firstMs);
  expect(await due()).toHaveLength(timesInAWeek);
  expect([scheduled(), await stored()]).toEqual(timesInAWeek === 1 ? [0, 0] : [1, 1]);
});

test.each([
  [{ at: "2029-12-31 09:00" }, /in the past. It is now Tuesday 2030-01-01 09:00 \(Asia\/Tokyo\)/],
  [{ at: "09:00", timezone: "Mars/Olympus" }, /IANA name/],
  [{ every: "5m" }, /once in 15 minutes.*limits.reminderMinutesMin/],
  [{ cron: "0,55 0,23 * * *" }, /once in 15 minutes/],
  [{ cron: "0 9 1 * 1" }, /both days/],
  [{ in: "1h", every: "1h" }, /exactly one/],
])("%j is refused, and leaves nothing", async (when, problem) => {
  const { create, scheduled, stored } = butler();
  expect(await create(when)).toMatch(problem);
  expect([scheduled(), await stored()]).toEqual([0, 0]);
});

test("they belong to their person, in any session", async () => {
  const { bot, create, call, due, scheduled } = butler();
  const id = idIn(await create({ every: "1h" }));
  expect(await call("list_reminders", {}, { user: "bo" })).toMatch(/^There are none/);
  expect(await call("cancel_reminder", { id }, { user: "bo" })).toMatch(/no such reminder/);
  expect(await call("list_reminders", {}, { session: "other" })).toContain(`${id}: "Tea.", every 1 hour`);
  expect(await call("cancel_reminder", { id }, { session: "other" })).toBe("Cancelled.");
  await bot.clock.advance(DAY);
  expect([await due(), scheduled()]).toEqual([[], 0]);
});

test("the cap holds, for calls side by side too", async () => {
  const { bot, create, scheduled, stored } = butler({ limits: { remindersPerPerson: 3 } });
  await bot.send(JSON.stringify(Array(8).fill({ call: "create_reminder", input: { text: "Tea.", every: "1h" } })), {
    user: "ana",
  });
  expect([scheduled(), await stored()]).toEqual([3, 3]);
  expect(await create({ in: "1h" })).toMatch(/may have 3 reminders.*limits.remindersPerPerson/);
});

test("a reminder that always sets another comes to an end", async () => {
  const again = { call: "create_reminder", input: { text: "Again.", in: "1s" } };
  const { bot, create, model } = butler({ whenDue: () => again, limits: { hops: 3 } });
  await create({ in: "1s" });
  await bot.clock.advance(MINUTE);
  expect(model.requests).toHaveLength(10);
});

test.each([{ in: "5m" }, { every: "1h" }])(
  "%j does nothing if it fires after it was cancelled, and clears itself away",
  async (when) => {
    const { bot, create, call, model, scheduled } = butler();
    const id = idIn(await create(when));
    vi.spyOn(bot.host.cloud.scheduler.schedules, "delete").mockReturnValueOnce(false);
    await call("cancel_reminder", { id });
    await bot.clock.advance(DAY);
    expect([model.requests.length, scheduled()]).toEqual([4, 0]);
  },
);

test.each([
  ["after its schedule is made", (cloud) => [cloud.scheduler, "create"]],
  ["after it is stored", (cloud) => [cloud.table, "put", ({ pk }) => pk.startsWith("reminder#")]],
])("a crash %s leaves neither an orphan nor a silent loss", async (when, placeIn) => {
  const once = tool("once", (input, { schedules }) => schedules.create(input));
  for (const name of ["create_reminder", "once"]) {
    const { bot, call, due, scheduled, stored } = butler({ tools: [once] });
    const [service, method, isIt = () => true] = placeIn(bot.host.cloud);
    const real = service[method].bind(service);
    const spy = vi.spyOn(service, method).mockImplementation((...args) => {
      if (isIt(...args)) spy.mockRestore() ?? bot.crash();
      return real(...args);
    });
    const told = await call(name, { text: "Tea.", cron: "0 12 * * *" });
    await bot.clock.advance(DAY);

    // Only a tool that is not idempotent is left half way, and the model is told so.
    expect(told).toMatch(name === "once" ? /outcome is unknown/ : /^Created/);
    const exists = Number(name !== "once" || when === "after it is stored");
    expect([scheduled(), await stored(), (await due()).length]).toEqual([exists, exists, exists]);
  }
});

test.each([{ fail: "Incorrect API key", status: 401 }, "NO_REPLY"])(
  "a one-off reminder arrives though the model answers %j",
  async (move) => {
    const { bot, create, due } = butler({ whenDue: () => move });
    await create({ in: "2h" });
    await bot.clock.advance(DAY);
    expect(await due()).toEqual([expect.stringMatching(/^Reminder: Tea\./)]);
  },
);

test("a recurring one that keeps failing is paused, with one notice", async () => {
  const { bot, create, call, due } = butler({ whenDue: () => ({ fail: "Incorrect API key", status: 401 }) });
  await create({ every: "1h" });
  await bot.clock.advance(7 * DAY);
  expect(await due()).toEqual([expect.stringContaining('"Tea." has failed 5 times')]);
  expect(await call("list_reminders")).toContain("paused");
});
