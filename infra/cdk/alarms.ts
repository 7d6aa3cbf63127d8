import { Duration, Stack } from "aws-cdk-lib";
import { type Alarm, type CreateAlarmOptions, Metric, TreatMissingData } from "aws-cdk-lib/aws-cloudwatch";
import { SnsAction } from "aws-cdk-lib/aws-cloudwatch-actions";
import { PolicyStatement, ServicePrincipal } from "aws-cdk-lib/aws-iam";
import type { IFunction } from "aws-cdk-lib/aws-lambda";
import { Topic } from "aws-cdk-lib/aws-sns";
import { EmailSubscription } from "aws-cdk-lib/aws-sns-subscriptions";
import type { Construct } from "constructs";
import { SWEEP_MINUTES } from "../../shared/runtime/schedules/sweep.ts";
import type { FunctionName, QueueName } from "../settings.ts";
import type { Parts } from "./policies.ts";

/** One session in a tight loop makes about twice as many. */
export const STEPS_PER_HOUR = 10_000;

export function createAlarms(
  scope: Construct,
  { queues, schedules }: Parts,
  functions: Record<FunctionName, IFunction>,
  stepsPerHour: number,
): Alarm[] {
  const alarm = (id: string, metric: Metric, alarmDescription: string, more?: Partial<CreateAlarmOptions>): Alarm =>
    metric.createAlarm(scope, `${id}Alarm`, {
      ...{ alarmDescription, threshold: 1, evaluationPeriods: 1, treatMissingData: TreatMissingData.NOT_BREACHING },
      ...more,
    });
  const period = Duration.minutes(SWEEP_MINUTES);
  const deadLetters = (id: string, name: QueueName): Alarm =>
    alarm(
      id,
      queues[name].dead.metricApproximateNumberOfMessagesVisible({ period }),
      `A message of the ${name} queue cannot be read, or keeps failing. Read the logs.`,
      // A message that throttling put there is gone with the next sweep, and needs nobody.
      { evaluationPeriods: 4, datapointsToAlarm: 3 },
    );
  const failedFirings = new Metric({
    namespace: "AWS/Scheduler",
    metricName: "TargetErrorCount",
    dimensionsMap: { ScheduleGroup: schedules.group.ref },
    statistic: "Sum",
    period,
  });
  return [
    deadLetters("Inbox", "inbox"),
    deadLetters("Work", "work"),
    alarm(
      "Backlog",
      queues.inbox.live.metricApproximateAgeOfOldestMessage({ period }),
      "A message has waited half an hour. The step function is throttled, or cannot start.",
      { threshold: 30 * 60 },
    ),
    alarm(
      "Webhook",
      functions.webhook.metric("Url5xxCount", { statistic: "Sum", period }),
      "The webhook function keeps answering with 5xx. Read its log.",
      { threshold: 5 },
    ),
    // Lambda answers for it with 429, which is no 5xx.
    alarm(
      "Throttle",
      functions.webhook.metricThrottles({ period }),
      "Lambda has turned requests away, and not every platform sends them again. Raise the account's concurrency quota, or cap the other functions.",
    ),
    alarm("Schedule", failedFirings, "Scheduler cannot call the heartbeat function, so reminders are late.", {
      evaluationPeriods: 2,
    }),
    // With recursion allowed, Lambda no longer reports a loop.
    alarm(
      "Runaway",
      functions.step.metricInvocations({ period: Duration.hours(1) }),
      'The step function is unusually busy. If that is a loop, run "wakeloop pause".',
      { threshold: stepsPerHour },
    ),
  ];
}

export function mailAlarms(scope: Construct, alarms: readonly Alarm[], address: string): void {
  const topic = new Topic(scope, "AlarmTopic", { enforceSSL: true });
  // Any policy replaces a topic's default one, which is what lets CloudWatch publish.
  topic.addToResourcePolicy(
    new PolicyStatement({
      principals: [new ServicePrincipal("cloudwatch.amazonaws.com")],
      actions: ["sns:Publish"],
      resources: [topic.topicArn],
      conditions: { StringEquals: { "aws:SourceAccount": Stack.of(scope).account } },
    }),
  );
  topic.addSubscription(new EmailSubscription(address));
  for (const alarm of alarms) alarm.addAlarmAction(new SnsAction(topic));
}
