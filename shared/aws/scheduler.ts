import { CreateScheduleCommand, DeleteScheduleCommand, SchedulerClient } from "@aws-sdk/client-scheduler";
import type { Environment } from "../agent/model-settings.ts";
import type { Scheduler } from "../base/ports.ts";
import { clientConfig, RETRY_POLICY, setting, unless } from "./config.ts";

export function eventBridgeScheduler(env: Environment): Scheduler {
  const client = new SchedulerClient(clientConfig(env, "SCHEDULER"));
  const GroupName = setting(env, "WAKELOOP_SCHEDULE_GROUP");
  return {
    async create({ name, expression, timezone, startAtMs, input }) {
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
      await client.send(new DeleteScheduleCommand({ GroupName, Name })).catch(unless("ResourceNotFoundException"));
    },
  };
}
