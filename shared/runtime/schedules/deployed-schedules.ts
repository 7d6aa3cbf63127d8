import type { Agent } from "../../agent/define-agent.ts";
import { audienceOf } from "../../agent/schedules/audience.ts";
import { expressionOf } from "../../agent/schedules/timing.ts";
import { properName } from "../../agent/schedules/zone.ts";
import type { ScheduleDefinition } from "../../base/ports.ts";
import { SCHEDULED_TIME, scheduleInput } from "../../storage/queue/timers.ts";
import { SWEEP_MINUTES } from "./sweep.ts";

export const HEARTBEAT_PREFIX = "heartbeat-";

/** The schedules that an agent is deployed with. */
export function standingSchedules(agent: Agent): ScheduleDefinition[] {
  const heartbeats = agent.heartbeats.map((heartbeat): ScheduleDefinition => {
    const [{ name, timing }, { timezone }] = [heartbeat, audienceOf(agent, heartbeat)];
    return {
      name: HEARTBEAT_PREFIX + name,
      expression: expressionOf({ ...timing, timezone }),
      timezone: timing.cron === undefined ? undefined : properName(timezone),
      input: scheduleInput({ kind: "heartbeat", name, at: SCHEDULED_TIME }),
    };
  });
  return [
    ...heartbeats,
    { name: "sweep", expression: `rate(${SWEEP_MINUTES} minutes)`, input: scheduleInput({ kind: "sweep" }) },
  ];
}
