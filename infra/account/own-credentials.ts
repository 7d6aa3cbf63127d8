import type { Environment } from "../../shared/agent/model-settings.ts";
import type { Credentials } from "../../shared/aws/config.ts";
import { WakeloopError } from "../../shared/base/errors.ts";

/** Who signs this machine's requests to Bedrock. As for every command, keys come before a profile. */
export async function ownCredentials(env: Environment): Promise<Credentials> {
  const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey, AWS_SESSION_TOKEN } = env;
  if (accessKeyId && secretAccessKey)
    return { accessKeyId, secretAccessKey, sessionToken: AWS_SESSION_TOKEN || undefined };
  try {
    const { defaultProvider } = await import("@aws-sdk/credential-provider-node");
    return await defaultProvider({ profile: env.AWS_PROFILE || undefined })();
  } catch {
    throw new WakeloopError(
      "E_SECRET_MISSING",
      "Bedrock needs your AWS credentials, and none were found. Sign in, or set AWS_PROFILE.",
    );
  }
}
