import { Token } from "aws-cdk-lib";
import type { ITable } from "aws-cdk-lib/aws-dynamodb";
import type { ISecurityGroup, IVpc, SubnetSelection } from "aws-cdk-lib/aws-ec2";
import type { PolicyStatement } from "aws-cdk-lib/aws-iam";
import { RetentionDays } from "aws-cdk-lib/aws-logs";
import type { IBucket } from "aws-cdk-lib/aws-s3";
import { Construct } from "constructs";
import * as is from "../../shared/base/options.ts";
import { anEmail, aStage } from "../stage.ts";
import type { Blueprint } from "./blueprint.ts";

export interface WakeloopAgentProps {
  /** The agent's file, relative to the working directory. */
  readonly agent: string;
  /** Tells apart the deployments of one agent in an account and region. Defaults to `dev`. */
  readonly stage?: string;
  /** Gets a mail for each alarm, once its owner has confirmed the subscription. */
  readonly alarmEmail?: string;
  /** How many steps in an hour raise an alarm. Defaults to 10,000. */
  readonly alarmStepsPerHour?: number;
  /** The most invocations of `step` at once, and of `tool`, from 2 to 1,000. By default there is no cap. */
  readonly maxConcurrency?: number;
  /**
   * Puts both queues' mappings in provisioned mode, with up to so many pollers each, from 2 to 2,000. A poller runs ten
   * invocations at once, where a mapping otherwise ends at 1,250. At least two for each queue are billed while idle.
   */
  readonly maxPollers?: number;
  /** Defaults to a month. */
  readonly logRetention?: RetentionDays;
  /** In place of a new one, such as a restored backup. Its keys are the strings `pk` and `sk`, and its TTL `expiresAt`. */
  readonly table?: ITable;
  /** In place of a new one. The table points into the bucket, so the two belong together. */
  readonly bucket?: IBucket;
  /** The tool function runs in it, and no other. It must still reach AWS, through a NAT gateway or endpoints. */
  readonly vpc?: IVpc;
  /** Defaults to the VPC's private subnets. */
  readonly vpcSubnets?: SubnetSelection;
  /** They must let HTTPS out. Defaults to a new one, which lets everything out and nothing in. */
  readonly securityGroups?: readonly ISecurityGroup[];
  /** What the tool function may do besides, where a construct has no `grant` method for it. */
  readonly toolPolicy?: readonly PolicyStatement[];
  /** @internal From a command that has loaded the agent already. */
  readonly blueprint?: Blueprint;
  /** @internal The stack takes up kept data, so the note of it exists already. */
  readonly isNoted?: boolean;
}

export function checkProps(props: WakeloopAgentProps): void {
  const orToken = (rule: is.Rule): is.Rule =>
    is.optional({ ...rule, test: (value) => Token.isUnresolved(value) || rule.test(value) });
  is.checkOptions("WakeloopAgent", props, {
    agent: is.matching(/\S/, 'the path of the agent\'s file, such as "agent.ts"'),
    stage: is.optional(aStage),
    alarmEmail: orToken(anEmail),
    alarmStepsPerHour: orToken(is.wholeNumber(1)),
    maxConcurrency: orToken(is.wholeNumber(2, 1000)),
    maxPollers: orToken(is.wholeNumber(2, 2000)),
    logRetention: is.optional({
      expected: "one of RetentionDays",
      test: (days) => typeof days === "number" && days in RetentionDays,
    }),
    table: is.optional({ expected: "a table construct", test: Construct.isConstruct }),
    bucket: is.optional({ expected: "a bucket construct", test: Construct.isConstruct }),
    vpc: is.optional({ expected: "a VPC construct", test: (vpc) => "selectSubnets" in Object(vpc) }),
    vpcSubnets: is.optional({
      expected: "a selection, such as { subnets: [subnet] }",
      test: (selection) => is.isRecord(selection) && !Construct.isConstruct(selection),
    }),
    securityGroups: is.optional(is.listOf(Construct.isConstruct, "a list of security group constructs")),
    toolPolicy: is.optional(is.listOf((each) => "toStatementJson" in Object(each), "a list of PolicyStatement")),
    blueprint: is.optional(is.anObject),
    isNoted: is.optional(is.aBoolean),
  });
  if (props.maxConcurrency !== undefined && props.maxPollers !== undefined)
    throw is.badOption("WakeloopAgent", 'Lambda takes only one of "maxConcurrency" and "maxPollers". Leave one out.');
  for (const name of ["vpcSubnets", "securityGroups"] as const)
    if (props[name] !== undefined && props.vpc === undefined)
      throw is.badOption("WakeloopAgent", `"${name}" has no effect outside a VPC. Give "vpc" too.`);
}
