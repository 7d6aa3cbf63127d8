import { WakeloopError } from "../shared/errors.ts";
import * as forgetting from "../shared/forget/forget.ts";
import { unknownSession } from "../shared/inspect/sessions.ts";
import { count } from "../shared/text/cut.ts";
import { confirm } from "./consent.ts";
import { type OperatorOptions, withStorage } from "./storage.ts";
import { answer, printJson, tell } from "./terminal.ts";

export interface ForgetOptions extends OperatorOptions {
  person?: string;
  yes?: boolean;
}

export async function forget(session: string | undefined, options: ForgetOptions): Promise<void> {
  const { person } = options;
  if ((session === undefined) === (person === undefined))
    throw new WakeloopError(
      "E_USAGE",
      'Name either a session or a person: "forget http:ops", or "forget --person ana".',
    );
  await withStorage(options, async (ports, agent, _env, isAlone) => {
    if (person !== undefined && !Object.hasOwn(agent.people, person) && !person.includes(":")) {
      throw new WakeloopError(
        "E_USAGE",
        `Nobody in "people" is named ${JSON.stringify(person)}. Give a name from there, or an id such as telegram:4711.`,
      );
    }
    const plan = await (person === undefined
      ? forgetting.planForSession(ports, agent, session ?? "")
      : forgetting.planForPerson(ports, agent, person));
    if (plan === undefined) throw unknownSession(session ?? "");

    const [deleted, { shared, reminders }] = [plan.sessions.map(({ name }) => name), plan];
    const what = `${plan.person ? count(deleted.length, "private session") : deleted[0]} and ${count(reminders.length, "reminder")}`;
    await confirm(
      `Delete ${what}${plan.person ? `, and all that is remembered of ${plan.person.id}` : ""}? That cannot be undone.`,
      options.yes,
    );
    const stored = await forgetting.forget(ports, agent.name, plan, isAlone);

    if (options.json)
      return printJson({ person: plan.person?.id, deleted, reminders: reminders.length, stored, shared });
    answer(`Deleted ${what}${plan.person ? `, and ${count(stored, "stored value")} of ${plan.person.id}'s` : ""}.`);
    if (shared.length > 0)
      answer(
        `These sessions are shared, and still hold their words. "wakeloop forget SESSION" deletes one whole:\n  ${shared.map((name) => JSON.stringify(name)).join("\n  ")}`,
      );
    if (options.stage !== undefined) tell("The table's backups keep what was deleted for up to 35 days.");
  });
}
