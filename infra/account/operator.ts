import { SSMClient } from "@aws-sdk/client-ssm";
import type { Credentials } from "../../shared/aws/config.ts";
import { codeOf, messageOf, WakeloopError } from "../../shared/base/errors.ts";

/** The person at the keyboard, as the AWS CLI would find them. It is the configuration for any SDK client. */
export interface Operator {
  region: string;
  credentials: () => Promise<Credentials>;
  maxAttempts: number;
  requestHandler: { connectionTimeout: number; requestTimeout: number; throwOnRequestTimeout: true };
}

const SIGN_IN = 'Sign in, as with "aws login" or "aws sso login", or set AWS_PROFILE';

export async function findOperator(): Promise<Operator> {
  const { env } = process;
  const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey } = env;
  const sessionToken = env.AWS_SESSION_TOKEN || undefined;
  const { config } = new SSMClient({
    region: env.AWS_REGION || env.AWS_DEFAULT_REGION || undefined,
    profile: env.AWS_PROFILE || env.AWS_DEFAULT_PROFILE || undefined,
    // The AWS CLI and CDK put keys before a profile. The SDK alone does the opposite.
    credentials: accessKeyId && secretAccessKey ? { accessKeyId, secretAccessKey, sessionToken } : undefined,
  });
  const region = await config.region().catch(() => {
    throw new WakeloopError("E_AWS_REGION", "No valid AWS region is set. Set AWS_REGION, or one in your AWS profile.");
  });
  await config.credentials().catch((error: unknown) => {
    throw new WakeloopError(
      "E_AWS_CREDENTIALS",
      /multi-factor/.test(messageOf(error))
        ? 'The AWS profile needs an MFA code. Run "aws configure export-credentials --format env", and set what it prints.'
        : `No AWS credentials were found (${reasonOf(error)}). ${SIGN_IN}.`,
    );
  });
  return {
    region,
    credentials: config.credentials,
    // Parameter Store takes only a few writes a second.
    maxAttempts: 6,
    requestHandler: { connectionTimeout: 5000, requestTimeout: 15_000, throwOnRequestTimeout: true },
  };
}

/** For `catch`. `action` is what was asked for, by its name in IAM. */
export function awsFailure(action: string): (error: unknown) => never {
  return (error) => {
    if (error instanceof WakeloopError) throw error;
    const kind = `${error instanceof Error && error.name} ${codeOf(error)}`;
    const next =
      /AccessDenied|Unauthorized|NotAuthorized/.test(kind) || isBareRefusal(error)
        ? `Use an identity that is allowed ${action}`
        : /Expired|Token|Signature|UnrecognizedClient|Credentials/.test(kind)
          ? SIGN_IN
          : /ENOTFOUND|EAI_AGAIN|ECONN|Timeout/.test(kind)
            ? "Check the connection and the region's name"
            : "Try again";
    throw new WakeloopError("E_AWS", `${action} failed (${reasonOf(error)}). ${next}.`);
  };
}

/** S3 refuses a HEAD request with no body, so the error has no name of its own. */
function isBareRefusal(error: unknown): boolean {
  const { name = "", $metadata } = Object(error) as { name?: string; $metadata?: { httpStatusCode?: number } };
  return $metadata?.httpStatusCode === 403 && /^(Unknown|403)/.test(name);
}

function reasonOf(error: unknown): string {
  return messageOf(error).replace(/\s+/g, " ").replace(/\.$/, "");
}
