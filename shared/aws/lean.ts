import { type AwsEnvironment, clientConfig } from "./config.ts";
import { httpHandler } from "./http.ts";
import { Signer } from "./signer.ts";

// The clients of every step. A turn makes about twenty calls, and with its defaults the SDK is most of its CPU.

/** Each setting that is left out is looked for in the environment and in ~/.aws. */
export function leanConfig(env: AwsEnvironment, service: "DYNAMODB" | "SQS", silenceMs = 10_000) {
  const config = clientConfig(env, service);
  return {
    ...config,
    requestHandler: httpHandler(silenceMs),
    signer: new Signer(service.toLowerCase(), config.region, config.credentials),
    cacheMiddleware: true,
    retryMode: "standard",
    maxAttempts: service === "DYNAMODB" ? 4 : 3,
    authSchemePreference: [],
    accountIdEndpointMode: "preferred" as const,
    endpointDiscoveryEnabled: false,
    disableClockSkewCorrection: false,
  };
}

/** Working out the user agent reads files on the first call, and there is no logger. */
export function trimmed<Client extends { middlewareStack: { remove(name: string): boolean } }>(client: Client): Client {
  for (const name of ["getUserAgentMiddleware", "loggerMiddleware"]) client.middlewareStack.remove(name);
  return client;
}
