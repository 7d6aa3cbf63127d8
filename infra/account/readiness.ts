import { GetAccountSettingsCommand, LambdaClient } from "@aws-sdk/client-lambda";
import { GetCallerIdentityCommand, STSClient } from "@aws-sdk/client-sts";
import { awsFailure, type Operator } from "./operator.ts";
import { Parameters } from "./parameters.ts";

// What an account must have before an agent is deployed to it.

const BOOTSTRAP_PARAMETER = "/cdk-bootstrap/hnb659fds/version";
const BOOTSTRAP_VERSION_MIN = 6;
/** With less, a burst of slow model calls could take every execution, and `webhook` would answer 429. */
const AMPLE_CONCURRENCY = 100;
const CAP_MIN = 2;
/** From Lambda's guide. AWS may add them to a region at any time, so this list stops nobody. */
const WITHOUT_FUNCTION_URLS = [
  ...["ap-east-2", "ap-south-2", "ap-southeast-4", "ap-southeast-5", "ap-southeast-6", "ap-southeast-7"],
  ...["ca-west-1", "eu-central-2", "eu-south-2", "il-central-1", "me-central-1"],
];

export function regionProblem(region: string): string | undefined {
  return WITHOUT_FUNCTION_URLS.includes(region)
    ? `Lambda is not known to offer Function URLs in ${region}, and without one the stack fails and rolls back. Set AWS_REGION to another region, unless AWS has added them there.`
    : undefined;
}

export async function identify(operator: Operator): Promise<{ account: string; arn: string }> {
  const { Account = "", Arn = "" } = await new STSClient(operator)
    .send(new GetCallerIdentityCommand({}))
    .catch(awsFailure("sts:GetCallerIdentity"));
  return { account: Account, arn: Arn };
}

export async function isBootstrapped(operator: Operator): Promise<boolean> {
  return Number(await new Parameters(operator).get(BOOTSTRAP_PARAMETER)) >= BOOTSTRAP_VERSION_MIN;
}

/** How many executions the account's functions may have at once, without those that some have reserved. */
export async function concurrencyQuota(operator: Operator): Promise<number> {
  const { AccountLimit } = await new LambdaClient(operator)
    .send(new GetAccountSettingsCommand({}))
    .catch(awsFailure("lambda:GetAccountSettings"));
  return AccountLimit?.UnreservedConcurrentExecutions ?? AccountLimit?.ConcurrentExecutions ?? AMPLE_CONCURRENCY;
}

/** A third each for `step` and `tool`, and the rest for `webhook` and `heartbeat`. A cap makes idle polling dearer. */
export function concurrencyCap(quota: number): number | undefined {
  return quota < AMPLE_CONCURRENCY ? Math.max(CAP_MIN, Math.floor(quota / 3)) : undefined;
}
