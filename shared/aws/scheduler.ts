import type { Environment } from "../agent/model-settings.ts";
import { lazy } from "../base/async.ts";
import type { Scheduler } from "../base/ports.ts";
import { clientConfig, setting, unless } from "./config.ts";
import { httpHandler } from "./http.ts";

const SILENCE_MS = 10_000;

/** A reminder is better late than never. Whatever has gone stale is dropped when it arrives. */
export const RETRY_POLICY = { maximumRetryAttempts: 20, maximumEventAgeInSeconds: 6 * 60 * 60 };

export function eventBridgeScheduler(env: Environment): Scheduler {
  const scheduler = lazy(async () => {
    const { SchedulerClient, ...commands } = await import("./scheduler-sdk.ts");
    return {
      client: new SchedulerClient({ ...clientConfig(env, "SCHEDULER"), requestHandler: httpHandler(SILENCE_MS) }),
      GroupName: setting(env, "WAKELOOP_SCHEDULE_GROUP"),
      ...commands,
    };
  });
  return {
    async create({ name, expression, timezone, startAtMs, input }) {
      const { client, GroupName, CreateScheduleCommand } = await scheduler();
      const create = new CreateScheduleCommand({
        GroupName,
        Name: name,
        ScheduleExpression: expression,
        ScheduleExpressionTimezone: timezone,
        StartDate: startAtMs === undefined ? undefined : new Date(startAtMs),
        FlexibleTimeWindow: { Mode: "OFF" },
        ActionAfterCompletion: "DELETE",
        Target: {
          Arn: setting(env, "WAKELOOP_HEARTBEAT_ARN"),
          RoleArn: setting(env, "WAKELOOP_SCHEDULE_ROLE_ARN"),
          Input: input,
          DeadLetterConfig: { Arn: setting(env, "WAKELOOP_WORK_DEAD_ARN") },
          RetryPolicy: {
            MaximumRetryAttempts: RETRY_POLICY.maximumRetryAttempts,
            MaximumEventAgeInSeconds: RETRY_POLICY.maximumEventAgeInSeconds,
          },
        },
      });
      await client.send(create).catch(unless("ConflictException"));
    },
    async delete(Name) {
      const { client, GroupName, DeleteScheduleCommand } = await scheduler();
      await client.send(new DeleteScheduleCommand({ GroupName, Name })).catch(unless("ResourceNotFoundException"));
    },
  };
}
