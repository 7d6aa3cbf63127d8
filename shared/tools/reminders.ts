import * as z from "zod";
import { BUILT_IN_GUARD } from "../base/hidden.ts";
import * as is from "../base/options.ts";
import { defineTool, type Tool } from "../index.ts";

export interface RemindersOptions {
  /**
   * When setting or cancelling one asks first. Defaults to "after-untrusted", so that a web page cannot plant a task.
   * One in the person's own words is then still set unasked.
   */
  approval?: "after-untrusted" | "always" | "never";
}

const when = (description: string): z.ZodOptional<z.ZodString> => z.string().optional().describe(description);

/** `create_reminder`, `list_reminders` and `cancel_reminder`: schedules that people set from a chat. */
export function reminders(options: RemindersOptions = {}): Tool[] {
  is.checkOptions("reminders", options, { approval: is.optional(is.oneOf("after-untrusted", "always", "never")) });
  const approval = options.approval === "never" ? undefined : (options.approval ?? "after-untrusted");
  const line = ({ id, text, repeats, next }: { id: string; text: string; repeats: string; next: string }): string =>
    `${id}: ${JSON.stringify(text)}, ${repeats}. Next run: ${next}.`;
  return [
    defineTool({
      ...(approval === "after-untrusted" && { guard: ["text"], [BUILT_IN_GUARD]: "text" }),
      approval,
      name: "create_reminder",
      description:
        "Have yourself woken in this chat later, once or again and again, to remind the person or to do a task. " +
        'Give exactly one of "at", "in", "every" and "cron". Times are in the person\'s zone.',
      input: z.object({
        text: z.string().describe("What to tell or do then. It must make sense by itself."),
        at: when('Once: "2027-03-14 09:00", "tomorrow 09:00", "friday 09:00", or "09:00" for the next such time.'),
        in: when('Once, after a span such as "20m", "2h" or "3d".'),
        every: when('Again and again from now, such as "2h". For a time of day, use "cron".'),
        cron: when('Five fields, such as "0 9 * * 1-5" for weekdays at 09:00.'),
        timezone: when("An IANA name, only if the person names a zone or a place."),
      }),
      idempotent: true,
      personal: true,
      async run({ text, ...rest }, { schedules }) {
        // Some models fill every argument, with "" for those that they do not mean.
        const given = Object.entries(rest).filter(([, value]) => value?.trim());
        const made = await schedules.create({ text, ...Object.fromEntries(given) });
        return `Created ${line(made)} Tell the person the next run, with its zone.`;
      },
    }),
    defineTool({
      name: "list_reminders",
      description: "List the person's reminders with their ids and next runs, and tell the time now.",
      idempotent: true,
      personal: true,
      async run(_input, { schedules }) {
        const lines = (await schedules.list()).map(line).join("\n");
        return `${lines || "There are none."}\nIt is now ${new Date().toUTCString()}.`;
      },
    }),
    defineTool({
      approval,
      name: "cancel_reminder",
      description: "Cancel one of the person's reminders.",
      input: z.object({ id: z.string().describe("As list_reminders gives it.") }),
      idempotent: true,
      personal: true,
      run: async ({ id }, { schedules }) =>
        (await schedules.cancel(id)) ? "Cancelled." : "The person has no such reminder now. List them to see.",
    }),
  ];
}
