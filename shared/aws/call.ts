import { partition } from "@aws-sdk/core/client";
import { codeOf } from "../base/errors.ts";
import { systemClock } from "../base/time/clock.ts";
import { type AwsEnvironment, clientConfig } from "./config.ts";
import { type AwsRequest, httpHandler } from "./http.ts";
import { Signer } from "./signer.ts";

// S3 and Parameter Store without their SDK clients, which are large for the five calls that functions make.

const TRIES_MAX = 3;
/** AWS refuses a signature whose time is five minutes off, as a laptop's may be. */
const SKEW_MS_MAX = 240_000;
const PASSING = /^(Throttl|SlowDown|RequestTimeout|TooManyRequests)/;

export type Call = (request: Pick<AwsRequest, "method" | "path"> & Partial<AwsRequest>) => Promise<Buffer>;

/** Sends signed requests, and tries again as the SDK would. An error has the SDK's form, with AWS's code for its name. */
export function caller(env: AwsEnvironment, service: "S3" | "SSM", url: URL, silenceMs: number): Call {
  const { region, credentials } = clientConfig(env, service);
  const [signer, http] = [new Signer(service.toLowerCase(), region, credentials), httpHandler(silenceMs)];
  const { protocol, hostname, host, pathname } = url;
  const place = { protocol, hostname, port: Number(url.port) || undefined };
  let skewMs = 0;
  return async ({ path, headers, ...request }) => {
    const whole = {
      ...request,
      ...place,
      path: pathname.replace(/\/$/, "") + path || "/",
      headers: { ...headers, host },
    };
    for (let tries = 1; ; tries++) {
      const signed = await signer.sign(whole, { signingDate: Date.now() + skewMs });
      const signedSkewMs = skewMs;
      try {
        const { statusCode, headers: answered, body } = (await http.handle(signed)).response;
        if (statusCode < 300) return body;
        const aheadMs = Date.parse(answered.date ?? "") - Date.now();
        const isSkewed = Math.abs(aheadMs - signedSkewMs) > SKEW_MS_MAX;
        if (isSkewed) skewMs = aheadMs;
        throw new Refusal(statusCode, body.toString(), isSkewed);
      } catch (error) {
        const mayPass = error instanceof Refusal ? error.mayPass : !String(codeOf(error)).startsWith("ERR_");
        const $metadata = { attempts: tries, httpStatusCode: error instanceof Refusal ? error.status : undefined };
        if (!mayPass || tries === TRIES_MAX) throw Object.assign(error as Error, { $metadata });
        await systemClock.sleep(Math.random() * 2 ** tries * (error instanceof Refusal ? 250 : 50));
      }
    }
  };
}

class Refusal extends Error {
  readonly status: number;
  readonly mayPass: boolean;

  constructor(status: number, body: string, isSkewed: boolean) {
    const [, code] = /"__type":\s*"(?:[^"]*#)?([^"]+)"/.exec(body) ?? [];
    const [, message] = /"[mM]essage":\s*"((?:[^"\\]|\\.)*)"/.exec(body) ?? [];
    super(message ?? elements(body, "Message")[0] ?? `HTTP ${status}`);
    this.name = code ?? elements(body, "Code")[0] ?? "Error";
    this.status = status;
    this.mayPass = isSkewed || status >= 500 || status === 429 || PASSING.test(this.name);
  }
}

const ENTITIES: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'" };

/** The texts of the XML elements of this name. */
export function elements(xml: string, name: string): string[] {
  return [...xml.matchAll(new RegExp(`<${name}>([^<]*)</${name}>`, "g"))].map(([, text = ""]) =>
    text.replace(/&(\w+);/g, (whole, entity: string) => ENTITIES[entity] ?? whole),
  );
}

export function ssmUrl(env: AwsEnvironment): URL {
  const { region, endpoint, useFipsEndpoint, useDualstackEndpoint } = clientConfig(env, "SSM");
  const { name, dnsSuffix, dualStackDnsSuffix } = partition(region);
  const isFipsAnyway = name === "aws-us-gov" && !useDualstackEndpoint;
  const service = useFipsEndpoint && !isFipsAnyway ? "ssm-fips" : "ssm";
  return new URL(endpoint ?? `https://${service}.${region}.${useDualstackEndpoint ? dualStackDnsSuffix : dnsSuffix}`);
}

export function bucketUrl(env: AwsEnvironment, bucket: string): URL {
  const { region, endpoint, useFipsEndpoint, useDualstackEndpoint } = clientConfig(env, "S3");
  if (endpoint !== undefined) return new URL(`${endpoint.replace(/\/$/, "")}/${bucket}`);
  const host = `s3${useFipsEndpoint ? "-fips" : ""}${useDualstackEndpoint ? ".dualstack" : ""}.${region}.${partition(region).dnsSuffix}`;
  // No certificate covers a host with a further dot.
  return new URL(bucket.includes(".") ? `https://${host}/${bucket}` : `https://${bucket}.${host}`);
}
