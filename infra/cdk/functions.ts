import { Duration, RemovalPolicy } from "aws-cdk-lib";
import { Role, ServicePrincipal } from "aws-cdk-lib/aws-iam";
import * as lambda from "aws-cdk-lib/aws-lambda";
import { LogGroup, type RetentionDays } from "aws-cdk-lib/aws-logs";
import type { Construct } from "constructs";
import type { ResourceVariable } from "../../shared/aws/config.ts";
import type { FunctionName } from "../settings.ts";
import type { Placement } from "./network.ts";
import { acknowledge, functionPolicy, type Parts, WILDCARD_REASON } from "./policies.ts";

export type Resources = Partial<Record<ResourceVariable, string>>;

const IDS = { webhook: "Webhook", step: "Step", tool: "Tool", heartbeat: "Heartbeat" };
const VPC_REASON = "Lambda needs its rights to network interfaces on every resource.";

export function createFunction(
  scope: Construct,
  name: FunctionName,
  parts: Parts,
  resources: Resources,
  logRetention: RetentionDays,
  { initialPolicy = [], ...network }: Placement = {},
): lambda.Function {
  const { settings, code, environment, agentName } = parts.blueprint;
  const [id, { timeoutSeconds, memoryMb, allowsRecursion }] = [IDS[name], settings.functions[name]];
  const logGroup = new LogGroup(scope, `${id}Logs`, { retention: logRetention, removalPolicy: RemovalPolicy.DESTROY });
  // The role that CDK would make may write to every log group in the account.
  const role = new Role(scope, `${id}Role`, { assumedBy: new ServicePrincipal("lambda.amazonaws.com") });
  logGroup.grantWrite(role);
  acknowledge(role, "IAM5", network.vpc ? `${WILDCARD_REASON} ${VPC_REASON}` : WILDCARD_REASON);
  const made = new lambda.Function(scope, id, {
    description: `Wakeloop: the ${name} function of ${agentName}`,
    runtime: lambda.Runtime.NODEJS_24_X,
    architecture: lambda.Architecture.ARM_64,
    code: lambda.Code.fromAsset(code[name]),
    handler: "index.handler",
    timeout: Duration.seconds(timeoutSeconds),
    memorySize: memoryMb,
    recursiveLoop: allowsRecursion ? lambda.RecursiveLoop.ALLOW : lambda.RecursiveLoop.TERMINATE,
    environment: { ...resources, ...environment[name] },
    logGroup,
    role,
    // An event that fails has the form of a work message, so the sweep brings it back as one.
    deadLetterQueue: name === "heartbeat" ? parts.queues.work.dead : undefined,
    initialPolicy: [...functionPolicy(name, parts), ...initialPolicy],
    ...network,
  });
  acknowledge(made, "L1", "The runtime is pinned to the one on which the bundles are tested.");
  return made;
}
