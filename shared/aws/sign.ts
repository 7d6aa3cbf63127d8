import { Sha256 } from "@smithy/core/checksum";
import { SignatureV4 } from "@smithy/signature-v4";
import type { ModelPorts } from "../model/client.ts";
import { clientConfig, setting } from "./config.ts";
import type { Runtime } from "./connect.ts";

/** Signs requests to Amazon Bedrock. Its two endpoints are two services, each named with its region in the host. */
export function bedrockSigner({ env, modelCredentials }: Runtime): ModelPorts["sign"] {
  return async (url, body) => {
    const [, endpoint, region = setting(env, "AWS_REGION")] =
      /^bedrock-(runtime|mantle)\.([a-z0-9-]+)\./.exec(url.hostname) ?? [];
    const signer = new SignatureV4({
      service: endpoint === "mantle" ? "bedrock-mantle" : "bedrock",
      region,
      credentials: modelCredentials ?? clientConfig(env, "SSM").credentials,
      sha256: Sha256,
    });
    const { protocol, hostname, pathname: path, host, searchParams } = url;
    const request = {
      method: "POST",
      protocol,
      hostname,
      path,
      query: Object.fromEntries(searchParams),
      headers: { host },
      body,
    };
    const { host: _host, ...headers } = (await signer.sign(request)).headers;
    return headers;
  };
}
