import type { GetParametersResult } from "@aws-sdk/client-ssm";
import type { Environment } from "../agent/model-settings.ts";
import type { Clock, Secrets } from "../base/ports.ts";
import { caller, ssmUrl } from "./call.ts";
import { setting } from "./config.ts";

/** Parameter Store allows an account 40 reads a second. A changed secret takes this long to reach a warm function. */
const CACHE_MS = 5 * 60_000;
/** A key may be optional, and anyone can make `webhook` ask for a secret, so an absence is remembered too. */
const ABSENCE_MS = 5000;
const HEADERS = { "content-type": "application/x-amz-json-1.1", "x-amz-target": "AmazonSSM.GetParameters" };

export function parameterStore(env: Environment, clock: Clock): Secrets {
  const call = caller(env, "SSM", ssmUrl(env), 10_000);
  const path = setting(env, "WAKELOOP_SECRETS_PATH");
  const cache = new Map<string, { value: string | undefined; untilMs: number }>();
  return {
    async get(kind, secretName) {
      const name = `${path}/${kind}/${secretName}`;
      const cached = cache.get(name);
      if (cached !== undefined && cached.untilMs > clock.now()) return cached.value;
      const body = JSON.stringify({ Names: [name], WithDecryption: true });
      const answer = await call({ method: "POST", path: "/", headers: HEADERS, body });
      const { Parameters } = parseAnswer(answer);
      const value = Parameters?.[0]?.Value?.trim() || undefined;
      cache.set(name, { value, untilMs: clock.now() + (value === undefined ? ABSENCE_MS : CACHE_MS) });
      return value;
    },
  };
}

function parseAnswer(answer: Buffer): GetParametersResult {
  try {
    return JSON.parse(answer.toString());
  } catch {
    // The parser's own error would quote the secret.
    throw new Error("Parameter Store's answer was not JSON.");
  }
}
