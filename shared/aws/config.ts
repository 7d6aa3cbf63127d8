import type { Environment } from "../agent/model-settings.ts";
import { WakeloopError } from "../base/errors.ts";
import { RequestHandler } from "./request-handler.ts";

/** The variables by which a function finds its resources. */
export type ResourceVariable = `WAKELOOP_${
  | "TABLE"
  | "URL"
  | "BUCKET"
  | "SECRETS_PATH"
  | `${"INBOX" | "WORK"}${"" | "_DEAD"}_URL`
  | "WORKER_URLS"
  | "SCHEDULE_GROUP"
  | `${"HEARTBEAT" | "TOOL" | "SCHEDULE_ROLE" | "WORK_DEAD"}_ARN`}`;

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

/** The SDK would look for each of these in ~/.aws, and for the user agent in other files, on every cold start. */
const SETTLED = {
  defaultsMode: "legacy",
  retryMode: "standard",
  ignoreConfiguredEndpointUrls: true,
  disableClockSkewCorrection: false,
  authSchemePreference: [] as string[],
  accountIdEndpointMode: "preferred",
  endpointDiscoveryEnabled: false,
  userAgentAppId: "wakeloop",
  defaultUserAgentProvider: async (): Promise<[string][]> => [["aws-sdk-js"]],
} as const;

export type ClientConfig = typeof SETTLED & {
  region: string;
  endpoint: string | undefined;
  useFipsEndpoint: boolean;
  useDualstackEndpoint: boolean;
  maxAttempts: number;
  credentials: Credentials | (() => Promise<Credentials>);
  requestHandler: RequestHandler;
};

/** Everything comes from `env`, so that no client goes looking for a profile or a metadata service. */
export function clientConfig(
  env: AwsEnvironment,
  service: "DYNAMODB" | "SQS" | "S3" | "SSM" | "SCHEDULER" | "LAMBDA",
  silenceMs = 10_000,
): ClientConfig {
  const endpoint = env[`AWS_ENDPOINT_URL_${service}`] || env.AWS_ENDPOINT_URL || undefined;
  return {
    ...SETTLED,
    region: setting(env, "AWS_REGION"),
    endpoint,
    useFipsEndpoint: env.AWS_USE_FIPS_ENDPOINT === "true",
    useDualstackEndpoint: env.AWS_USE_DUALSTACK_ENDPOINT === "true",
    maxAttempts: service === "DYNAMODB" ? 4 : 3,
    credentials: credentialsOf(env),
    requestHandler: new RequestHandler(silenceMs),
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

/** For schedules. A reminder is better late than never, and whatever has gone stale is dropped when it arrives. */
export const RETRY_POLICY = { maximumRetryAttempts: 20, maximumEventAgeInSeconds: 6 * 60 * 60 };

/** For `catch`: lets the one error pass which means that the work is already done. */
export function unless(name: string): (error: unknown) => void {
  return (error) => {
    if (!(error instanceof Error && error.name === name)) throw error;
  };
}
