import { Stack } from "aws-cdk-lib";
import { PolicyStatement, Role, ServicePrincipal } from "aws-cdk-lib/aws-iam";
import type { IFunction } from "aws-cdk-lib/aws-lambda";
import { CfnSchedule, CfnScheduleGroup } from "aws-cdk-lib/aws-scheduler";
import type { IQueue } from "aws-cdk-lib/aws-sqs";
import { Construct } from "constructs";
import { RETRY_POLICY } from "../../shared/aws/config.ts";
import type { ScheduleDefinition } from "../../shared/base/ports.ts";
import { deployedScheduleName } from "../stage.ts";
import type { Access } from "./access.ts";

const SERVICE = "scheduler.amazonaws.com";

/** The agent's group of schedules, and the role with which they fire. Deleting the group deletes them all. */
export class Schedules extends Construct {
  readonly group: CfnScheduleGroup;
  readonly role: Role;

  constructor(scope: Construct, id: string) {
    super(scope, id);
    this.group = new CfnScheduleGroup(this, "Group");
    const conditions = {
      StringEquals: { "aws:SourceAccount": Stack.of(this).account, "aws:SourceArn": this.group.attrArn },
    };
    this.role = new Role(this, "Role", { assumedBy: new ServicePrincipal(SERVICE, { conditions }) });
  }

  /** Lets schedules call `heartbeat`, and adds those that the agent is deployed with. */
  aimAt(heartbeat: IFunction, deadLetters: IQueue, standing: readonly ScheduleDefinition[], path: string): void {
    this.role.addToPolicy(
      new PolicyStatement({ actions: ["lambda:InvokeFunction"], resources: [heartbeat.functionArn] }),
    );
    this.role.addToPolicy(new PolicyStatement({ actions: ["sqs:SendMessage"], resources: [deadLetters.queueArn] }));
    for (const { name, expression, timezone, input } of standing) {
      const schedule = new CfnSchedule(this, name, {
        name: deployedScheduleName(name, path),
        groupName: this.group.ref,
        scheduleExpression: expression,
        scheduleExpressionTimezone: timezone,
        flexibleTimeWindow: { mode: "OFF" },
        target: {
          arn: heartbeat.functionArn,
          roleArn: this.role.roleArn,
          input,
          deadLetterConfig: { arn: deadLetters.queueArn },
          retryPolicy: RETRY_POLICY,
        },
      });
      // A rate fires as soon as it exists, so the role's policy must be there first.
      schedule.node.addDependency(this.role);
    }
  }

  policy(actions: Access["schedules"]): PolicyStatement[] {
    const resources = [
      Stack.of(this).formatArn({ service: "scheduler", resource: "schedule", resourceName: `${this.group.ref}/*` }),
    ];
    const statements = actions.map((action) => new PolicyStatement({ actions: [`scheduler:${action}`], resources }));
    if (!actions.includes("CreateSchedule")) return statements;
    const conditions = { StringEquals: { "iam:PassedToService": SERVICE } };
    return [
      ...statements,
      new PolicyStatement({ actions: ["iam:PassRole"], resources: [this.role.roleArn], conditions }),
    ];
  }
}
