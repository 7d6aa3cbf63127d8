import type { ModelPorts } from "../models/client.ts";
import { credentialsOf, setting } from "./config.ts";
import type { Runtime } from "./runtime.ts";
import { Signer } from "./signer.ts";

/** Signs requests to Amazon Bedrock. Its two endpoints are two services, each named with its region in the host. */
export function bedrockSigner({ env, modelCredentials }: Runtime): ModelPorts["sign"] {
  return async ({ protocol, hostname, pathname: path, host, searchParams }, body) => {
    const [, endpoint, region = setting(env, "AWS_REGION")] =
      /^bedrock-(runtime|mantle)\.([a-z0-9-]+)\./.exec(hostname) ?? [];
    const service = endpoint === "mantle" ? "bedrock-mantle" : "bedrock";
    const signer = new Signer(service, region, modelCredentials ?? credentialsOf(env));
    const query = Object.fromEntries(searchParams);
    const request = { method: "POST", protocol, hostname, path, query, headers: { host }, body };
    const { host: _host, ...headers } = (await signer.sign(request)).headers;
    return headers;
  };
}
