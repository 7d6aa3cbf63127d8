import * as z from "zod/mini";
import { expressionOf, isOnce, nextRun, Timing } from "../../agent/schedules/timing.ts";
import { describeTime, properName } from "../../agent/schedules/zone.ts";
import type { Ports } from "../../base/ports.ts";
import { Origin } from "../../engine/input.ts";
import { fromItem, type Storage } from "../../storage/items.ts";
import { reminderKey, type SessionName } from "../../storage/keys.ts";
import type { ScheduledEvent } from "../../storage/queue/messages.ts";
import { sendToWork } from "../../storage/queue/send.ts";
import { DELAY_SECONDS_MAX, SCHEDULED_TIME, scheduleInput } from "../../storage/queue/timers.ts";
import { FAILURES_MAX } from "../../storage/runs.ts";
import { type Beat, beat } from "./beat.ts";

/** A schedule that a person made from a chat. It never changes, and it is current for as long as its item exists. */
export const Reminder = z.object({
  /** The hash of the label of its shelf. */
  owner: z.string(),
  id: z.string(),
  text: z.string(),
  timing: Timing,
  session: z.string(),
  origin: Origin,
  untrusted: z.optional(z.boolean()),
  isDoubtful: z.optional(z.literal(true)),
});
export type Reminder = z.infer<typeof Reminder>;

export type ReminderName = Pick<Reminder, "owner" | "id">;

/** It is also the name of its schedule. */
export function reminderId({ owner, id }: ReminderName): string {
  return `reminder-${owner}-${id}`;
}

/** Those of one owner or, given one character, those of every owner that begins with it. */
export async function remindersOf(storage: Storage, agent: string, owner: string): Promise<Reminder[]> {
  const reminders: Reminder[] = [];
  for await (const item of storage.table.query(reminderKey(agent, owner, ""), 50)) {
    if (!item.sk.startsWith(owner)) break;
    reminders.push(await fromItem(storage, item, Reminder));
  }
  return reminders;
}

export async function allReminders(storage: Storage, agent: string): Promise<Reminder[]> {
  return (await Promise.all([..."0123456789abcdef"].map((shard) => remindersOf(storage, agent, shard)))).flat();
}

export async function readReminder(
  storage: Storage,
  agent: string,
  { owner, id }: ReminderName,
): Promise<Reminder | undefined> {
  const item = await storage.table.get(reminderKey(agent, owner, id));
  return item && fromItem(storage, item, Reminder);
}

/**
 * Safe to repeat. Scheduler is only as exact as a minute, and may refuse a time that has nearly come. The queue has
 * neither fault.
 */
export function armReminder(
  ports: Storage & Pick<Ports, "work" | "scheduler">,
  name: SessionName,
  reminder: Reminder,
): Promise<void> {
  const { owner, id, timing } = reminder;
  const [{ atMs = 0, timezone }, nowMs] = [timing, ports.clock.now()];
  const at = isOnce(timing) ? new Date(atMs).toISOString() : SCHEDULED_TIME;
  const event: ScheduledEvent = { kind: "reminder", owner, id, at, createdAtMs: nowMs };
  const delaySeconds = Math.max(0, Math.ceil((atMs - nowMs) / 1000));
  if (isOnce(timing) && delaySeconds <= DELAY_SECONDS_MAX) return sendToWork(ports, name, event, delaySeconds);
  return ports.scheduler.create({
    name: reminderId(reminder),
    expression: expressionOf(timing),
    timezone: timing.cron === undefined ? undefined : properName(timezone),
    startAtMs: timing.everyMinutes === undefined ? undefined : nextRun(timing, nowMs),
    input: scheduleInput(event),
  });
}

/** Without its item a reminder does nothing, so the cancellation stands even if the rest fails. */
export async function cancelReminder(
  { table, scheduler }: Pick<Ports, "table" | "scheduler">,
  agent: string,
  name: ReminderName,
): Promise<void> {
  await table.delete(reminderKey(agent, name.owner, name.id));
  await scheduler.delete(reminderId(name)).catch(() => {});
}

export async function fireReminder(ports: Ports, agent: string, reminder: Reminder, given: Beat): Promise<void> {
  const { owner, id, text, timing, session, origin, untrusted, isDoubtful } = reminder;
  const once = isOnce(timing);
  await beat(
    ports,
    agent,
    {
      id: reminderId(reminder),
      to: { ...origin, session },
      untrusted,
      isDoubtful,
      text: (atMs) =>
        `[A reminder that the person set is due, on ${describeTime(atMs, timing.timezone)}. Pass it on, or do what it asks. ` +
        `${once ? "" : "If it has a condition that is not met, answer with only NO_REPLY. "}Do not set it again.]\n\n${text}`,
      lastWords: once
        ? `Reminder: ${text}`
        : `The reminder "${text}" has failed ${FAILURES_MAX} times in a row, and is paused. Ask me to cancel it and set it again.`,
      isOnce: once || undefined,
    },
    once ? { ...given, id: "once" } : given,
  );
  if (once) await ports.table.delete(reminderKey(agent, owner, id));
}
