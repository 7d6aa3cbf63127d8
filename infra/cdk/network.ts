import { Annotations, Stack } from "aws-cdk-lib";
import { CfnRoute, CfnVPCEndpoint, type ISubnet, type IVpc, Subnet } from "aws-cdk-lib/aws-ec2";
import { Effect, PolicyStatement } from "aws-cdk-lib/aws-iam";
import type { FunctionProps } from "aws-cdk-lib/aws-lambda";
import type { Construct } from "constructs";
import { badOption } from "../../shared/base/options.ts";
import type { WakeloopAgentProps } from "./props.ts";

export type Placement = Pick<FunctionProps, "vpc" | "vpcSubnets" | "securityGroups" | "initialPolicy">;

/** What `tool` calls, by the last part of the name of its endpoint. */
const SERVICES = {
  dynamodb: "DynamoDB (gateway)",
  s3: "S3 (gateway)",
  sqs: "SQS",
  ssm: "SSM",
  scheduler: "EventBridge Scheduler",
};

const INTERFACE_CHANGES = [
  "ec2:CreateNetworkInterface",
  "ec2:DeleteNetworkInterface",
  "ec2:AssignPrivateIpAddresses",
  "ec2:UnassignPrivateIpAddresses",
];

/** Puts a function in the VPC that the props name, if any. It makes no gateway or endpoint, since those are billed by the hour. */
export function placementOf(scope: Construct, { vpc, vpcSubnets, securityGroups }: WakeloopAgentProps): Placement {
  if (vpc === undefined) return {};
  const { subnets, hasPublic, isPendingLookup } = vpc.selectSubnets(vpcSubnets);
  // Until CDK has looked a VPC up, its subnets are made up.
  if (!isPendingLookup) {
    if (hasPublic) {
      throw badOption(
        "WakeloopAgent",
        "a function has no public address, so from a public subnet it reaches neither AWS nor the internet. Choose private subnets with vpcSubnets.",
      );
    }
    if (subnets.length === 0) throw badOption("WakeloopAgent", '"vpcSubnets" selects no subnet. Choose at least one.');
    checkReach(scope, vpc, subnets);
  }
  return {
    vpc,
    vpcSubnets,
    securityGroups: securityGroups && [...securityGroups],
    initialPolicy: [
      new PolicyStatement({
        actions: [...INTERFACE_CHANGES, "ec2:DescribeNetworkInterfaces", "ec2:DescribeSubnets"],
        resources: ["*"],
      }),
      // Lambda needs these to attach the function. Only the calls of the function's own code have this key.
      new PolicyStatement({
        effect: Effect.DENY,
        actions: INTERFACE_CHANGES,
        resources: ["*"],
        conditions: { Null: { "lambda:SourceFunctionArn": "false" } },
      }),
    ],
  };
}

function checkReach(scope: Construct, vpc: IVpc, subnets: ISubnet[]): void {
  if (subnets.some((subnet) => vpc.isolatedSubnets.includes(subnet))) {
    Annotations.of(scope).addWarningV2(
      "wakeloop:isolated",
      `From an isolated subnet, tools reach only what has an endpoint: no web page, MCP server or provider of embeddings. Every call needs endpoints for ${Object.values(SERVICES).join(", ")}.`,
    );
  }
  // Routes and endpoints may be added after the agent. Those of a subnet that the app only refers to cannot be seen.
  scope.node.addValidation({
    validate() {
      const all = scope.node.root.node.findAll();
      const routed = all.flatMap((each) => (each instanceof CfnRoute ? each.routeTableId : []));
      const closed = subnets.find((each) => Subnet.isVpcSubnet(each) && !routed.includes(each.routeTable.routeTableId));
      if (closed === undefined) return [];
      const served = all
        .flatMap((each) => (each instanceof CfnVPCEndpoint && each.vpcId === vpc.vpcId ? each : []))
        .map((each) => JSON.stringify(Stack.of(each).resolve(each.serviceName)))
        .join();
      const missing = Object.entries(SERVICES).filter(([id]) => !served.includes(`.${id}"`));
      if (missing.length === 0) return [];
      return [
        `E_VPC: From ${closed.node.path}, the tool function cannot reach ${missing.map(([, name]) => name).join(", ")}. Choose subnets that have a NAT gateway, or add the endpoints ${missing.map(([id]) => id).join(", ")} to the VPC.`,
      ];
    },
  });
}
