import { CloudFormationClient, DescribeStacksCommand } from "@aws-sdk/client-cloudformation";
import { messageOf, WakeloopError } from "../../shared/errors.ts";
import { type Stage, stackName } from "../stage.ts";
import { readResources } from "./deployed.ts";
import { awsFailure, type Operator } from "./operator.ts";

/** A stack that `wakeloop deploy` made. One whose first deploy failed has no outputs. */
export interface DeployedStack {
  url: string | undefined;
  channels: string[];
  workerPolicy: string | undefined;
}

export async function readStack(operator: Operator, stage: Stage): Promise<DeployedStack | undefined> {
  const StackName = stackName(stage);
  const described = await new CloudFormationClient(operator)
    .send(new DescribeStacksCommand({ StackName }))
    .catch((error: unknown) =>
      /does not exist/.test(messageOf(error)) ? undefined : awsFailure("cloudformation:DescribeStacks")(error),
    );
  const [stack] = described?.Stacks ?? [];
  if (stack === undefined) return undefined;
  const output = (key: string): string | undefined =>
    stack.Outputs?.find(({ OutputKey }) => OutputKey === key)?.OutputValue;
  const owner = output("Stage");
  if (owner !== undefined && owner !== `${stage.agent}/${stage.stage}`) {
    throw new WakeloopError(
      "E_STACK_TAKEN",
      `The stack ${StackName} belongs to another agent and stage, ${owner}. Choose another name or stage.`,
    );
  }
  return { url: output("Url"), channels: output("Channels")?.split(",") ?? [], workerPolicy: output("WorkerPolicy") };
}

/** The same, for a command that is to change the stack. It refuses a stage that lives in someone's own CDK app. */
export async function readOwnStack(operator: Operator, stage: Stage): Promise<DeployedStack | undefined> {
  const stack = await readStack(operator, stage);
  if (stack !== undefined || (await readResources(operator, stage)) === undefined) return stack;
  throw new WakeloopError(
    "E_STACK_TAKEN",
    `The stage "${stage.stage}" of ${stage.agent} is part of another stack. Use the CDK app that deployed it, or another --stage.`,
  );
}
