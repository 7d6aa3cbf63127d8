import { WakeloopError } from "../shared/base/errors.ts";
import { count } from "../shared/base/text/cut.ts";
import { isUnknownName, unknownPerson, unknownSession } from "../shared/inspect/sessions.ts";
import { subagentsOf } from "../shared/inspect/subagents.ts";
import * as forgetting from "../shared/runtime/operate/forget.ts";
import { findPerson, hasBelongings } from "../shared/runtime/operate/person.ts";
import { awsClock } from "./aws-clock.ts";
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
  await withStorage(options, async (ports, agent, env, isAlone) => {
    const isFormerName = person !== undefined && isUnknownName(agent, person);
    if (isFormerName && !(await hasBelongings(ports, agent.name, await findPerson(ports, agent, person))))
      throw unknownPerson(person);
    const plan = await (person === undefined
      ? forgetting.planForSession(ports, agent, session ?? "")
      : forgetting.planForPerson(ports, agent, person));
    if (plan === undefined) throw unknownSession(session ?? "");

    const [deleted, { shared, reminders }] = [plan.sessions.map(({ name }) => name), plan];
    const subagents = await subagentsOf(ports, agent.name, deleted);
    const children = subagents.length > 0 ? `, ${count(subagents.length, "sub-agent session")}` : "";
    const forks = deleted.length > 1 ? `, ${count(deleted.length - 1, "fork")}` : "";
    const named = plan.person ? count(deleted.length, "private session") : JSON.stringify(deleted[0]) + forks;
    const what = `${named}${children} and ${count(reminders.length, "reminder")}`;
    const besides = plan.person ? `, and all that is remembered of ${plan.person.id}` : "";
    if (plan.person && deleted.length > 0 && !options.yes) tell(`These sessions are theirs alone:${listOf(deleted)}`);
    await confirm(`Delete ${what}${besides}? That cannot be undone.`, options.yes);
    // Which messages came before the deletion is told by the functions' clock. None that follows this command may seem to.
    const clock = options.stage === undefined ? { ...ports.clock, leadMs: 0 } : await awsClock(env, agent.name);
    const stored = await forgetting.forget({ ...ports, clock }, agent.name, plan, isAlone);
    await clock.sleep(clock.leadMs);

    if (isFormerName) tell(`"people" no longer joins ${person}'s accounts. Run this again with each of their ids.`);
    if (options.json)
      return printJson({
        person: plan.person?.id,
        deleted: [...deleted, ...subagents],
        reminders: reminders.length,
        stored,
        shared,
      });
    if (plan.person === undefined) answer(`Deleted ${what}.`);
    else if (deleted.length + reminders.length + stored > 0)
      answer(`Deleted ${what}, and ${count(stored, "stored value")} of ${plan.person.id}'s.`);
    else answer(`Found nothing private of ${plan.person.id}'s. "wakeloop sessions" shows who has written.`);
    if (shared.length > 0)
      answer(
        `These sessions are shared, and still hold their words. "wakeloop forget SESSION" deletes one whole:${listOf(shared)}`,
      );
    if (options.stage !== undefined) tell("The table's backups keep what was deleted for up to 35 days.");
  });
}

function listOf(names: readonly string[]): string {
  return names.map((name) => `\n  ${JSON.stringify(name)}`).join("");
}
