import { expect, test, vi } from "vitest";
import { testAgent } from "../../../../infra/testing/index.ts";
import { heartbeat } from "../../../../shared/index.ts";
import { handleSchedule } from "../../../../shared/runtime/schedules/scheduled.ts";
import { sweep } from "../../../../shared/runtime/schedules/sweep.ts";
import { hash } from "../../../../shared/storage/keys.ts";
import { SCHEDULED_TIME, scheduleInput } from "../../../../shared/storage/queue/timers.ts";
import { resultsIn, setUp, tool } from "../../../support/agents.ts";

const [MINUTE, DAY] = [60_000, 86_400_000];
const texts = async (bot, session) => (await bot.read(session)).messages.map(({ text }) => text);
const deadLettersOf = (cloud) => cloud.deadLetters((_action, perform) => perform());

/** What throttling does: each delivery counts, and none reaches the function. */
function throttle(queue, nowMs) {
  for (let receipt = queue.receive(nowMs); receipt; receipt = queue.receive(nowMs))
    queue.hide(receipt.receipt, 0, nowMs);
  return queue.redrive.to.messages.size;
}

test("good messages that throttling sent to the dead letters are answered, in order, and unreadable ones stay", async () => {
  const { bot } = setUp(["Both."]);
  const { inbox } = bot.host.cloud.queues;
  await bot.post("One.");
  const [{ groupId }] = inbox.messages.values();
  for (const body of ["not JSON", '{"format":2}'])
    await bot.host.cloud.ports().inbox.send(body, { groupId, deduplicationId: `${body.length}` });
  await bot.post("Two.");
  expect(throttle(inbox, bot.clock.now())).toBe(4);

  await bot.clock.advance(15 * MINUTE);
  expect(await texts(bot)).toEqual(["One.", "Two.", "Both."]);
  expect([...inbox.redrive.to.messages.values()].map(({ body }) => body)).toEqual(["not JSON", '{"format":2}']);
  expect(bot.host.warnings).toContainEqual(expect.stringMatching(/2 dead letters of the inbox queue cannot be read/));
});

test("any number of dead letters that stay hide no good one behind them, and are moved only once", async () => {
  const { bot } = setUp(["Found."]);
  const { cloud } = bot.host;
  const { inbox } = cloud.queues;
  const wake = (returns) => JSON.stringify({ format: 1, message: { kind: "wake", session: "http:test" }, returns });
  const stuck = [...Array.from({ length: 12 }, (_, index) => `not JSON ${index}`), ...Array(11).fill(wake(96))];
  const groupId = hash("http:test");
  for (const [index, body] of stuck.entries())
    await cloud.ports().inbox.send(body, { groupId, deduplicationId: `${index}` });
  await bot.post("Behind them.");
  expect(throttle(inbox, bot.clock.now())).toBe(24);

  await bot.clock.advance(15 * MINUTE);
  expect(await texts(bot)).toEqual(["Behind them.", "Found."]);
  expect(bot.host.warnings).toContainEqual(expect.stringMatching(/^23 dead letters of the inbox queue/));
  const dead = () => [...inbox.redrive.to.messages.values()].map(({ id, body }) => [id, body]);
  const moved = dead();
  expect(moved.map(([, body]) => body)).toEqual(stuck);
  await bot.clock.advance(20 * MINUTE);
  expect(dead()).toEqual(moved);

  await sweep(cloud.ports(), deadLettersOf(cloud), { isForced: true });
  expect([...inbox.messages.values()].map((message) => [message.groupId, message.body])).toEqual(
    Array(11).fill([groupId, wake(1)]),
  );
});

test("a call among the dead letters comes back", async () => {
  const { bot } = setUp([{ call: "quick" }, "Done."], { tools: [tool("quick", () => "ran")] });
  const { work } = bot.host.cloud.queues;
  await bot.post("Go.");
  await bot.run(() => work.messages.size > 0);
  expect(throttle(work, bot.clock.now())).toBe(1);
  await bot.clock.advance(15 * MINUTE);
  expect(await texts(bot)).toEqual(["Go.", "Done."]);
});

test("an unreadable call stays where it is, and a good one goes back with its group", async () => {
  const { bot } = setUp([]);
  const { cloud } = bot.host;
  const { work } = cloud.queues;
  for (const body of ["not JSON", scheduleInput({ kind: "sweep" })])
    await cloud.ports().work.send(body, { groupId: "g" });
  expect(throttle(work, bot.clock.now())).toBe(2);
  const [unreadable] = work.redrive.to.messages.keys();

  expect(await sweep(cloud.ports(), deadLettersOf(cloud))).toMatchObject({
    work: { returned: 1, left: 1 },
    failures: [],
  });
  expect([...work.redrive.to.messages.keys()]).toEqual([unreadable]);
  expect([...work.messages.values()]).toMatchObject([{ groupId: "g" }]);
});

test.each([
  ["the inbox's dead letters", ({ queues }) => vi.spyOn(queues.inbox.redrive.to, "receiveBatch")],
  ["a letter's way back", ({ queues }) => vi.spyOn(queues.work, "send")],
  ["retention", ({ table }) => vi.spyOn(table, "from")],
])("a failure of %s is reported, and stops no other part of the housekeeping", async (part, spyOn) => {
  const people = { ana: { ids: ["http:ana"], owner: true } };
  const { bot, agent } = setUp(["Hello."], { people, retentionDays: 1 });
  const { cloud } = bot.host;
  await bot.send("Hello.");
  const { inbox, work } = cloud.queues;
  for (const body of [scheduleInput({ kind: "sweep" }), "not JSON"])
    work.redrive.to.send(body.slice(0, 3), body, { groupId: "g" }, bot.clock.now());
  spyOn(cloud).mockImplementation(() => {
    throw new Error("AWS is down.");
  });

  const later = { ...cloud.ports(), clock: { now: () => bot.clock.now() + 3 * DAY } };
  const handling = handleSchedule(agent, later, deadLettersOf(cloud), scheduleInput({ kind: "sweep" }));
  await expect(handling).rejects.toThrow("AWS is down.");
  const kinds = [...inbox.messages.values()].map(({ body }) => JSON.parse(body).message.kind);
  expect(kinds.sort()).toEqual(part === "retention" ? ["alert"] : ["alert", "expire"]);
});

test("a letter that cannot go back is not overtaken in its session, and holds up no other session", async () => {
  const { bot } = setUp([]);
  const { cloud } = bot.host;
  const { inbox } = cloud.queues;
  for (const session of ["a", "a", "b"]) await bot.post("Hello.", { session });
  expect(throttle(inbox, bot.clock.now())).toBe(3);
  vi.spyOn(inbox, "send").mockImplementationOnce(() => {
    throw new Error("Throttled.");
  });
  const { failures } = await sweep(cloud.ports(), deadLettersOf(cloud));
  expect(failures).toEqual([new Error("Throttled.")]);
  expect([...inbox.messages.values()]).toMatchObject([{ groupId: hash("http:b") }]);
  expect(inbox.redrive.to.messages.size).toBe(2);
});

test("a schedule that Scheduler could not deliver comes back, though it is wrapped in the request", async () => {
  const daily = heartbeat({ name: "daily", every: "1d", prompt: "Go.", to: "http:test" });
  const { bot } = setUp(["Alert."], { heartbeats: [daily] });
  const Payload = scheduleInput({ kind: "heartbeat", name: "daily", at: new Date(bot.clock.now()).toISOString() });
  vi.spyOn(bot.host.cloud.queues.work, "send").mockImplementationOnce((...args) =>
    bot.host.cloud.queues.work.redrive.to.send(...args),
  );
  await bot.host.cloud.ports().work.send(JSON.stringify({ FunctionName: "f", InvocationType: "Event", Payload }), {});
  await bot.clock.advance(15 * MINUTE);
  expect(await texts(bot)).toEqual(["Alert."]);
});

test("a message that has come back for a day stays for a person", async () => {
  const { bot } = setUp([]);
  const { inbox } = bot.host.cloud.queues;
  vi.spyOn(bot.host.cloud.table, "get").mockRejectedValue(new Error("damaged"));
  await bot.post("Hello.");
  await bot.clock.advance(3 * DAY);
  expect([
    inbox.messages.size,
    ...[...inbox.redrive.to.messages.values()].map(({ body }) => JSON.parse(body).returns),
  ]).toEqual([0, 96]);
});

test("a wait of over 15 minutes is one schedule, whatever the session is called", async () => {
  const session = `${SCHEDULED_TIME}"`;
  const { model, agent } = setUp(["At last."]);
  const asked = vi
    .fn(model.model)
    .mockResolvedValueOnce({ kind: "failure", class: "busy", reason: "429", retryAfterMs: 50 * MINUTE });
  const bot = testAgent(agent, { model: { model: asked } });
  await bot.post("Go.", { session });
  await bot.clock.advance(49 * MINUTE);
  await bot.post("Well?", { session });
  await bot.clock.advance(1);
  expect([...bot.host.cloud.scheduler.schedules.keys()]).toEqual(["sweep", expect.stringMatching(/^timer-/)]);
  bot.host.cloud.queues.work.messages.clear();
  await bot.clock.advance(MINUTE);
  expect(await texts(bot, session)).toEqual(["Go.", "Well?", "At last."]);
  expect(bot.host.cloud.scheduler.schedules.size).toBe(1);
});

test("an approval expires by itself, costs no request, and lets the next person in", async () => {
  const run = vi.fn();
  const { bot, model } = setUp([{ call: "book" }, "Hello, Bo."], {
    tools: [tool("book", run, { approval: "always" })],
  });
  await bot.post("Book it.", { user: "ana" });
  await bot.send("Hello.", { user: "bo" });
  await bot.clock.advance(7 * DAY - MINUTE);
  expect((await bot.read()).status).toBe("waiting");
  await bot.clock.advance(2 * MINUTE);
  expect((await texts(bot)).slice(-2)).toEqual([expect.stringContaining("has expired"), "Hello, Bo."]);
  expect(resultsIn(model.requests[1])).toEqual([expect.stringContaining("expired")]);
  expect(run).not.toHaveBeenCalled();
});
