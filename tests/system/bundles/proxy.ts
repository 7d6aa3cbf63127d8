import { request as forward } from "node:http";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { sendJson, serve } from "../../../infra/local/loopback.ts";
import { ssmListener } from "../../../infra/local/services/ssm.ts";
import { needsOf, signerOf } from "./needs.ts";

/**
 * Stands before the local services as IAM does before the real ones. A caller's access key id is its principal.
 * It serves `parameters` itself, since the local Parameter Store has a path of its own.
 */
export function serveProxy(iam, upstream, parameters) {
  const ssm = ssmListener(parameters);
  return serve(0, async (request, response) => {
    const [body, { principal, service }] = [await buffer(request), signerOf(request)];
    const refused = askedBy(request, body).filter((need) => !iam.allows(principal, need));
    if (refused.length > 0) return deny(response, service, principal, refused[0]);
    if (service === "ssm") return ssm(Readable.from([body]), response);

    const { expect: _expect, host: _host, ...headers } = request.headers;
    const url = new URL(upstream + request.url);
    // The local services know no presigned address, and its signature is not checked.
    if (url.searchParams.has("X-Amz-Signature"))
      for (const name of ["X-Amz-Security-Token", "X-Amz-Content-Sha256"])
        headers[name.toLowerCase()] = url.searchParams.get(name);
    const sent = forward(url, { method: request.method, headers }, (answer) => {
      answer.on("error", () => response.destroy()).pipe(response.writeHead(answer.statusCode, answer.headers));
    });
    sent.on("error", () => response.destroy()).end(body);
    // Otherwise the long poll of a caller that has gone would still take a message.
    response.on("close", () => response.writableEnded || sent.destroy());
  });
}

/** A handler may swallow an error, so a request that cannot be judged has to show among the denials. */
function askedBy(request, body) {
  try {
    return needsOf(request, body);
  } catch (error) {
    return [{ action: "unknown", resource: error.message }];
  }
}

function deny(response, service, principal, { action, resource }) {
  const message = `User: ${principal} is not authorized to perform: ${action} on resource: ${resource}`;
  if (service === "s3") {
    response.writeHead(403, { "content-type": "application/xml" });
    return response.end(`<Error><Code>AccessDenied</Code><Message>${message}</Message></Error>`);
  }
  response.setHeader("x-amzn-errortype", "AccessDeniedException");
  const status = ["dynamodb", "ssm"].includes(service) ? 400 : 403;
  return sendJson(response, status, { __type: "AccessDeniedException", message });
}
