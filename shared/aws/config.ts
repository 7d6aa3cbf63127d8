import type { Environment } from "../agent/model-settings.ts";
import { WakeloopError } from "../base/errors.ts";

/** The variables by which a function finds its resources. */
export type ResourceVariable = `WAKELOOP_${
  | "TABLE"
  | "BUCKET"
  | "SECRETS_PATH"
  | `${"INBOX" | "WORK"}${"" | "_DEAD"}_URL`
  | "WORKER_URLS"
  | "SCHEDULE_GROUP"
  | `${"HEARTBEAT" | "SCHEDULE_ROLE" | "WORK_DEAD"}_ARN`}`;

export function setting(env: Environment, name: ResourceVariable | `AWS_${string}`): string {
  const value = env[name];
  if (!value) throw new WakeloopError("E_ENVIRONMENT", `${name} is not set for this function. Deploy the stack again.`);
  return value;
}

export interface Credentials {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
}

/** A command that runs for long, with a person's own credentials, puts something here that renews them. */
export const CREDENTIALS: unique symbol = Symbol("credentials");

export type AwsEnvironment = Environment & { readonly [CREDENTIALS]?: () => Promise<Credentials> };

export interface ClientConfig {
  region: string;
  endpoint: string | undefined;
  ignoreConfiguredEndpointUrls: boolean;
  useFipsEndpoint: boolean;
  useDualstackEndpoint: boolean;
  defaultsMode: "legacy";
  credentials: Credentials | (() => Promise<Credentials>);
  requestHandler: { connectionTimeout: number; requestTimeout: number; throwOnRequestTimeout: boolean };
}

/** Everything comes from `env`, so that no client goes looking for a profile or a metadata service. */
export function clientConfig(
  env: AwsEnvironment,
  service: "DYNAMODB" | "SQS" | "S3" | "SSM" | "SCHEDULER",
): ClientConfig {
  const endpoint = env[`AWS_ENDPOINT_URL_${service}`] || env.AWS_ENDPOINT_URL || undefined;
  return {
    region: setting(env, "AWS_REGION"),
    endpoint,
    ignoreConfiguredEndpointUrls: true,
    useFipsEndpoint: env.AWS_USE_FIPS_ENDPOINT === "true",
    useDualstackEndpoint: env.AWS_USE_DUALSTACK_ENDPOINT === "true",
    defaultsMode: "legacy",
    credentials: credentialsOf(env),
    // By default the SDK has no timeouts, and one dead socket would use up the invocation.
    requestHandler: { connectionTimeout: 3000, requestTimeout: 10_000, throwOnRequestTimeout: true },
  };
}

export function credentialsOf(env: AwsEnvironment): ClientConfig["credentials"] {
  return (
    env[CREDENTIALS] ?? {
      accessKeyId: setting(env, "AWS_ACCESS_KEY_ID"),
      secretAccessKey: setting(env, "AWS_SECRET_ACCESS_KEY"),
      sessionToken: env.AWS_SESSION_TOKEN,
    }
  );
}

/** For `catch`: lets the one error pass which means that the work is already done. */
export function unless(name: string): (error: unknown) => void {
  return (error) => {
    if (!(error instanceof Error && error.name === name)) throw error;
  };
}
