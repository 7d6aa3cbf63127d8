import { randomUUID } from "node:crypto";
import { createWriteStream } from "node:fs";
import { mkdir, readFile, rename } from "node:fs/promises";
import type { ServerResponse } from "node:http";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { codeOf } from "../../../shared/errors.ts";
import type { Listener } from "../loopback.ts";

const KEY_BYTES_MAX = 1024;
/** Narrower than S3, and wide enough for our keys. No such segment can leave the folder. */
const SEGMENT = /^[\w-][\w.-]*$/;

/** The S3 calls that Wakeloop makes, on plain files. An object appears whole or not at all. */
export function s3Listener(root: string): Listener {
  return async (request, response) => {
    const [bucket = "", ...key] = (request.url ?? "").replace(/^\/|\/?(\?.*)?$/g, "").split("/");
    if (![bucket, ...key].every((segment) => SEGMENT.test(segment))) return fail(response, 400, "InvalidURI");
    if (key.join("/").length > KEY_BYTES_MAX) return fail(response, 400, "KeyTooLongError");
    const path = join(root, bucket, ...key);

    if (request.method === "PUT") {
      await mkdir(key.length === 0 ? path : dirname(path), { recursive: true });
      if (key.length > 0) {
        const partial = `${path}.${randomUUID()}.partial`;
        await pipeline(request, createWriteStream(partial));
        await rename(partial, path);
      }
      return void response.end();
    }
    if (request.method !== "GET" || key.length === 0) return fail(response, 501, "NotImplemented");
    try {
      response.end(await readFile(path));
    } catch (error) {
      if (codeOf(error) !== "ENOENT") throw error;
      fail(response, 404, "NoSuchKey");
    }
  };
}

function fail(response: ServerResponse, status: number, code: string): void {
  response.writeHead(status, { "content-type": "application/xml" });
  response.end(`<Error><Code>${code}</Code><Message>${code}</Message></Error>`);
}
