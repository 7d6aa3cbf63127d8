import type { IncomingMessage, ServerResponse } from "node:http";
import { Readable } from "node:stream";
import type { Blobs } from "../../shared/base/ports.ts";
import type { PresignedBucket } from "../memory/presigned.ts";

/** The bucket's part in a presigned address. The server has refused any page that the agent's `cors` does not list. */
export async function servePresigned(
  bucket: PresignedBucket,
  blobs: Blobs,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const { method, url, headers } = request;
  const cors = { "access-control-allow-origin": headers.origin ?? "null", vary: "origin" };
  if (method === "OPTIONS") {
    const allowed = { "access-control-allow-methods": "GET, PUT", "access-control-allow-headers": "*" };
    return void response.writeHead(204, { ...cors, ...allowed }).end();
  }
  const body = method === "PUT" ? { body: Readable.toWeb(request) as ReadableStream, duplex: "half" as const } : {};
  const init = { method, headers: headers as Record<string, string>, ...body };
  const answer = await bucket.serve(blobs, new Request(`http://localhost${url}`, init));
  response.writeHead(answer.status, { ...(headers.origin && cors), ...Object.fromEntries(answer.headers) });
  response.end(Buffer.from(await answer.arrayBuffer()));
}
