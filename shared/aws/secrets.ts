import { GetParametersCommand, SSMClient } from "@aws-sdk/client-ssm";
import type { Environment } from "../agent/model-settings.ts";
import type { Clock, Secrets } from "../base/ports.ts";
import { clientConfig, setting } from "./config.ts";

/** Parameter Store allows an account 40 reads a second. A changed secret takes this long to reach a warm function. */
const CACHE_MS = 5 * 60_000;
/** A key may be optional, and anyone can make `webhook` ask for a secret, so an absence is remembered too. */
const ABSENCE_MS = 5000;

export function parameterStore(env: Environment, clock: Clock): Secrets {
  const client = new SSMClient(clientConfig(env, "SSM"));
  const path = setting(env, "WAKELOOP_SECRETS_PATH");
  const cache = new Map<string, { value: string | undefined; untilMs: number }>();
  return {
    async get(kind, secretName) {
      const name = `${path}/${kind}/${secretName}`;
      const cached = cache.get(name);
      if (cached !== undefined && cached.untilMs > clock.now()) return cached.value;
      const command = new GetParametersCommand({ Names: [name], WithDecryption: true });
      try {
        const { Parameters } = await client.send(command).catch(withoutAnswer);
        const value = Parameters?.[0]?.Value?.trim() || undefined;
        cache.set(name, { value, untilMs: clock.now() + (value === undefined ? ABSENCE_MS : CACHE_MS) });
        return value;
      } catch (error) {
        // Thousands of processes pass that rate. One that has an answer keeps it, and leaves the reads to those with none.
        if (cached === undefined || !(error instanceof Error) || error.name !== "ThrottlingException") throw error;
        cached.untilMs = clock.now() + CACHE_MS;
        return cached.value;
      }
    },
  };
}

/** The parser's own error would quote the secret. */
function withoutAnswer(error: unknown): never {
  throw error instanceof SyntaxError ? new Error("Parameter Store's answer was not JSON.") : error;
}
