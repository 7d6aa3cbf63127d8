import { hash, randomUUID } from "node:crypto";
import { mkdir, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import type { IncomingMessage, ServerResponse } from "node:http";
import { dirname, join } from "node:path";
import { buffer } from "node:stream/consumers";
import { codeOf } from "../../../shared/base/errors.ts";
import { syncFolder, syncFolders } from "../durable.ts";
import type { Listener } from "../loopback.ts";

const KEY_BYTES_MAX = 1024;
const PAGE_KEYS = 1000;
/** Narrower than S3, and wide enough for our keys. No such segment can leave the folder. */
const SEGMENT = /^[\w-][\w.-]*$/;

/** The S3 calls that Wakeloop makes, on plain files. An object appears whole or not at all, and is synced before it is acknowledged. */
export function s3Listener(root: string): Listener {
  return async (request, response) => {
    const [bucket = "", ...key] = (request.url ?? "").replace(/^\/|\/?(\?.*)?$/g, "").split("/");
    if (![bucket, ...key].every((segment) => SEGMENT.test(segment))) return fail(response, 400, "InvalidURI");
    if (key.join("/").length > KEY_BYTES_MAX) return fail(response, 400, "KeyTooLongError");
    if (request.headers["x-amz-content-sha256"] === undefined) return fail(response, 400, "InvalidRequest");
    const path = join(root, bucket, ...key);

    if (request.method === "PUT" && key.length > 0) return put(request, response, path, root);
    if (request.method === "PUT") {
      await mkdir(path, { recursive: true });
      return void response.end();
    }
    if (request.method === "DELETE" && key.length > 0) {
      await rm(path, { force: true });
      await syncFolder(dirname(path)).catch(unlessMissing);
      return void response.writeHead(204).end();
    }
    const query = new URL(request.url ?? "", "http://localhost").searchParams;
    if (request.method === "GET" && query.get("list-type") === "2") return list(response, path, query);
    if (request.method !== "GET" || key.length === 0) return fail(response, 501, "NotImplemented");
    try {
      response.end(await readFile(path));
    } catch (error) {
      if (codeOf(error) !== "ENOENT") throw error;
      fail(response, 404, "NoSuchKey");
    }
  };
}

async function put(request: IncomingMessage, response: ServerResponse, path: string, root: string): Promise<void> {
  const { "content-length": length, "x-amz-content-sha256": digest } = request.headers;
  if (length === undefined) return fail(response, 411, "MissingContentLength");
  const body = await buffer(request);
  if (digest !== "UNSIGNED-PAYLOAD" && digest !== hash("sha256", body))
    return fail(response, 400, "XAmzContentSHA256Mismatch");
  await mkdir(dirname(path), { recursive: true });
  const partial = `${path}.${randomUUID()}.partial`;
  await writeFile(partial, body, { flush: true }).catch(async (error: unknown) => {
    // On a full disk, each try would keep whatever room there was.
    await rm(partial, { force: true });
    throw error;
  });
  await rename(partial, path);
  // Even a folder that was there may be another upload's, which has not synced it yet.
  await syncFolders(dirname(path), dirname(root));
  response.end();
}

/** Only for a prefix that is a folder with no folders in it. It shows what a cut-off upload left too, so that it can be deleted. */
async function list(response: ServerResponse, bucket: string, query: URLSearchParams): Promise<void> {
  const [prefix, after] = [query.get("prefix") ?? "", query.get("continuation-token") ?? ""];
  const segments = prefix.split("/");
  if (segments.pop() !== "" || !segments.every((segment) => SEGMENT.test(segment)))
    return fail(response, 501, "NotImplemented");
  const names = (await readdir(join(bucket, ...segments)).catch(unlessMissing)) ?? [];
  const rest = names.filter((name) => name > after && SEGMENT.test(name)).sort();
  const page = rest.slice(0, PAGE_KEYS);
  const contents = page.map((name) => `<Contents><Key>${prefix}${name}</Key></Contents>`).join("");
  const next = rest.length > page.length ? `<NextContinuationToken>${page.at(-1)}</NextContinuationToken>` : "";
  response.writeHead(200, { "content-type": "application/xml" });
  response.end(`<ListBucketResult><IsTruncated>${next !== ""}</IsTruncated>${contents}${next}</ListBucketResult>`);
}

function unlessMissing(error: unknown): undefined {
  if (codeOf(error) !== "ENOENT") throw error;
}

function fail(response: ServerResponse, status: number, code: string): void {
  response.writeHead(status, { "content-type": "application/xml" });
  response.end(`<Error><Code>${code}</Code><Message>${code}</Message></Error>`);
}
