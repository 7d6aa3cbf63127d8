import { Validations } from "aws-cdk-lib";
import type { Construct } from "constructs";

/** Tells cdk-nag, in an app that uses it, why one of its AwsSolutions rules does not hold for `scope`. */
export function acknowledge(scope: Construct, rule: string, reason: string): void {
  Validations.of(scope).acknowledge({ id: `AwsSolutions-${rule}`, reason });
}
