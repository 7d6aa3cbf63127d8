import { CloudFormationClient, DescribeStacksCommand } from "@aws-sdk/client-cloudformation";
import { messageOf, WakeloopError } from "../../shared/base/errors.ts";
import { type Stage, stackName } from "../stage.ts";
import { readResources } from "./deployed.ts";
import { awsFailure, type Operator } from "./operator.ts";

/**
 * Whether the stage has a stack, as `wakeloop deploy` names it. For a command that is to change that stack, so it
 * refuses a stage that lives in someone's own CDK app, and a stack that is another stage's.
 */
export async function hasOwnStack(operator: Operator, stage: Stage): Promise<boolean> {
  const StackName = stackName(stage);
  const described = await new CloudFormationClient(operator)
    .send(new DescribeStacksCommand({ StackName }))
    .catch((error: unknown) =>
      /does not exist/.test(messageOf(error)) ? undefined : awsFailure("cloudformation:DescribeStacks")(error),
    );
  const [stack] = described?.Stacks ?? [];
  const owner = stack?.Outputs?.find(({ OutputKey }) => OutputKey === "Stage")?.OutputValue;
  if (owner !== undefined && owner !== `${stage.agent}/${stage.stage}`) {
    throw new WakeloopError(
      "E_STACK_TAKEN",
      `The stack ${StackName} belongs to another agent and stage, ${owner}. Choose another name or stage.`,
    );
  }
  const status = stack?.StackStatus ?? "";
  if (owner === undefined && /^(CREATE|UPDATE|IMPORT)_(ROLLBACK_)?COMPLETE$/.test(status)) {
    throw new WakeloopError(
      "E_STACK_TAKEN",
      `The stack ${StackName} was not made by "wakeloop deploy". Use the app that deployed it, or another --stage.`,
    );
  }
  // A stack that failed to be created holds nothing, so the parameter cannot be its own.
  const isEmpty = stack === undefined || status === "ROLLBACK_COMPLETE" || status === "REVIEW_IN_PROGRESS";
  if (isEmpty && (await readResources(operator, stage)) !== undefined) {
    throw new WakeloopError(
      "E_STACK_TAKEN",
      `The stage "${stage.stage}" of ${stage.agent} is part of another stack. Use the CDK app that deployed it, or another --stage.`,
    );
  }
  return stack !== undefined;
}
