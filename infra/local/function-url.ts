import { isUtf8 } from "node:buffer";
import { randomUUID } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import type { APIGatewayProxyResult, LambdaEvent } from "hono/aws-lambda";
import type { StreamingRuntime } from "../../shared/aws/response-stream.ts";
import { PRESIGNED_PATH } from "../memory/presigned.ts";
import { type Listener, refuse, type Server, serve } from "./loopback.ts";

const PAYLOAD_BYTES_MAX = 6 * 1024 * 1024;

/** A function that streams writes to `out`, and gives no result. */
export type InvokeUrl = (
  event: LambdaEvent,
  traceHeader: undefined,
  out: ServerResponse,
) => Promise<APIGatewayProxyResult | undefined>;

/** In place of Lambda's global, for a function that is given the response itself to write to. */
export const localStreaming: StreamingRuntime = {
  streamifyResponse: (handler) => handler,
  HttpResponseStream: {
    from: (out, { statusCode, headers }) => (out as ServerResponse).writeHead(statusCode, headers),
  },
};

/** Turns HTTP requests into the events of a Function URL, and results back into responses. `bucket` gets those for presigned addresses. */
export function serveFunctionUrl(
  port: number,
  invoke: InvokeUrl,
  allows?: (origin: string) => boolean,
  bucket?: Listener,
): Promise<Server> {
  const listener: Listener = async (request, response) => {
    if (bucket && request.url?.startsWith(PRESIGNED_PATH)) return bucket(request, response);
    const body = await readBody(request);
    if (body === undefined) {
      return refuse(response, 413, "E_BODY_TOO_LARGE", "The body is over Lambda's limit of 6 MB. Send a shorter one.");
    }
    const result = await invoke(toEvent(request, body), undefined, response);
    if (result === undefined) return;
    response.writeHead(result.statusCode, result.headers);
    response.end(Buffer.from(result.body, result.isBase64Encoded ? "base64" : "utf8"));
  };
  return serve(port, listener, allows);
}

/** Past the limit it reads on and keeps nothing, so that the client gets to see the refusal. */
async function readBody(request: IncomingMessage): Promise<Buffer | undefined> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of request as AsyncIterable<Buffer>) {
    bytes += chunk.length;
    if (bytes <= PAYLOAD_BYTES_MAX) chunks.push(chunk);
  }
  return bytes <= PAYLOAD_BYTES_MAX ? Buffer.concat(chunks) : undefined;
}

function toEvent({ url = "/", method = "GET", headers, headersDistinct }: IncomingMessage, body: Buffer): LambdaEvent {
  const [rawPath = "/", ...query] = url.split("?");
  const isText = /^(text\/|application\/json)/i.test(headers["content-type"] ?? "") && isUtf8(body);
  const hasBody = body.length > 0 && method !== "GET" && method !== "HEAD";
  const now = new Date();
  return {
    version: "2.0",
    routeKey: "$default",
    rawPath,
    rawQueryString: query.join("?"),
    headers: Object.fromEntries(Object.entries(headersDistinct).map(([name, values]) => [name, values?.join(",")])),
    body: hasBody ? body.toString(isText ? "utf8" : "base64") : null,
    isBase64Encoded: hasBody && !isText,
    requestContext: {
      accountId: "anonymous",
      apiId: "local",
      authentication: null,
      authorizer: {},
      domainName: headers.host ?? "",
      domainPrefix: "local",
      http: {
        method,
        path: rawPath,
        protocol: "HTTP/1.1",
        sourceIp: "127.0.0.1",
        userAgent: headers["user-agent"] ?? "",
      },
      requestId: randomUUID(),
      routeKey: "$default",
      stage: "$default",
      time: now.toUTCString(),
      timeEpoch: now.getTime(),
    },
  };
}
