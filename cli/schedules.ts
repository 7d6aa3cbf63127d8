import { GetScheduleCommand, SchedulerClient } from "@aws-sdk/client-scheduler";
import { deployedScheduleName } from "../infra/stage.ts";
import type { Agent } from "../shared/agent/define-agent.ts";
import type { Environment } from "../shared/agent/model-settings.ts";
import { describeTime } from "../shared/agent/schedules/zone.ts";
import { clientConfig, unless } from "../shared/aws/config.ts";
import { WakeloopError } from "../shared/base/errors.ts";
import type { Ports } from "../shared/base/ports.ts";
import { abridge } from "../shared/base/text/cut.ts";
import { type Listed, listSchedules } from "../shared/runtime/schedules/listing.ts";
import { allReminders, cancelReminder } from "../shared/runtime/schedules/reminder.ts";
import { resumeSchedule } from "../shared/storage/runs.ts";
import { type OperatorOptions, withStorage } from "./storage.ts";
import { answer, printJson, tell } from "./terminal.ts";

export interface SchedulesOptions extends OperatorOptions {
  resume?: string;
  cancel?: string;
}

export function schedules(options: SchedulesOptions): Promise<void> {
  return withStorage(
    options,
    async (ports, agent, env) => {
      if (options.resume !== undefined) {
        await resumeByName(ports, agent, env, options.resume);
        tell(`${options.resume} runs again from its next beat.`);
      }
      if (options.cancel !== undefined) {
        await cancelById(ports, agent, options.cancel);
        tell(`${options.cancel} is cancelled.`);
      }
      const all = await scheduleListing(ports, agent, env);
      if (options.json) printJson(all.map(toJson));
      else answer(all.map(toText).join("\n\n") || "There are no heartbeats or reminders.");
    },
    { mayBeNew: true },
  );
}

export function scheduleListing(ports: Ports, agent: Agent, env: Environment): Promise<Listed[]> {
  return listSchedules(ports, agent, (name) => startOf(env, name));
}

export async function resumeByName(ports: Ports, agent: Agent, env: Environment, given: string): Promise<void> {
  const found = (await scheduleListing(ports, agent, env)).find(({ name }) => name === given);
  if (found === undefined)
    throw new WakeloopError("E_USAGE", `There is no schedule "${given}". Run "wakeloop schedules" for their names.`);
  await resumeSchedule(ports, agent.name, found.id);
}

export async function cancelById(ports: Ports, agent: Agent, given: string): Promise<void> {
  const reminder = (await allReminders(ports, agent.name)).find(({ id }) => id === given);
  if (reminder === undefined)
    throw new WakeloopError(
      "E_USAGE",
      `There is no reminder "${given}". Run "wakeloop schedules" for their ids. A heartbeat is removed in the agent's code.`,
    );
  await cancelReminder(ports, agent.name, reminder);
}

/** A rate counts from when its schedule was made. */
async function startOf(env: Environment, name: string): Promise<number | undefined> {
  const Name =
    env.WAKELOOP_HEARTBEAT_ARN === "local" ? name : deployedScheduleName(name, env.WAKELOOP_SECRETS_PATH ?? "");
  const client = new SchedulerClient(clientConfig(env, "SCHEDULER"));
  const schedule = await client
    .send(new GetScheduleCommand({ Name, GroupName: env.WAKELOOP_SCHEDULE_GROUP }))
    .catch(unless("ResourceNotFoundException"));
  return schedule ? (schedule.StartDate ?? schedule.CreationDate)?.getTime() : undefined;
}

function toText({ kind, name, repeats, to, text, timezone, state, nextAtMs, history }: Listed): string {
  const [run, time] = [history.runs.at(-1), (atMs: number): string => describeTime(atMs, timezone)];
  const next =
    state === "paused"
      ? `paused after repeated failures. Lift that with --resume ${name}`
      : nextAtMs === undefined
        ? "once the agent has been started"
        : time(nextAtMs) + (state === "backing-off" ? ", backing off after a failure" : "");
  const ran =
    run &&
    [time(run.atMs), run.outcome ?? "under way", run.delivery && `delivery ${run.delivery}`, run.problem]
      .filter(Boolean)
      .join(", ");
  return [
    `${name}: ${kind}, ${repeats}${repeats.startsWith("cron") ? ` in ${timezone}` : ""}, to ${to}: ${JSON.stringify(abridge(text, 20))}`,
    `  next: ${next}`,
    history.beat && history.beat.id !== run?.id && `  last beat: ${time(history.beat.atMs)}, no change`,
    ran && `  last run: ${ran}`,
  ]
    .filter(Boolean)
    .join("\n");
}

function toJson({ id: _id, nextAtMs, history, ...rest }: Listed): object {
  const iso = (atMs: number | undefined): string | null => (atMs === undefined ? null : new Date(atMs).toISOString());
  const runs = history.runs.map(({ atMs, outcome = null, delivery = null, problem }) => ({
    at: iso(atMs),
    outcome,
    delivery,
    problem,
  }));
  return { ...rest, next: iso(nextAtMs), lastBeat: iso(history.beat?.atMs), runs };
}
