import { json } from "node:stream/consumers";
import { type Listener, sendJson } from "../loopback.ts";
import { AWS_JSON } from "./sqs.ts";

/** Parameter Store's `GetParameters`, over values that the host took from the environment. */
export function ssmListener(parameters: ReadonlyMap<string, string>): Listener {
  return async (request, response) => {
    const { Names = [] } = (await json(request)) as { Names?: string[] };
    const known = Names.filter((name) => parameters.has(name));
    const Parameters = known.map((Name) => ({ Name, Type: "SecureString", Value: parameters.get(Name) }));
    sendJson(response, 200, { Parameters, InvalidParameters: Names.filter((name) => !known.includes(name)) }, AWS_JSON);
  };
}
