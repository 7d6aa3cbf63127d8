import { isRecord } from "../../base/options.ts";
import type { Ports } from "../../base/ports.ts";
import { count } from "../../base/text/cut.ts";
import { isSame } from "../../channels/verify.ts";
import { readEntry } from "../../storage/directory.ts";
import { type FileLink, percentEncoded, signatureOf } from "../../storage/file-links.ts";
import { FILE_BYTES_MAX, typeOfFile, UNKNOWN_TYPE } from "../../storage/files.ts";
import { blobKey, blobPrefix, entryKey, type SessionName } from "../../storage/keys.ts";
import { badRequest, Refusal } from "./refusal.ts";

// No file passes through `webhook`, whose requests and responses hold 6 MB. It only signs addresses in the bucket.

const UPLOAD_SECONDS = 15 * 60;
const DOWNLOAD_SECONDS = 5 * 60;
/** What a browser would run. */
const ACTIVE = /[/+](x?html|xml|javascript)$/;

export interface Upload {
  /** What a message names it by. */
  upload: string;
  url: string;
  method: "PUT";
  expiresAt: string;
}

export async function startUpload(ports: Ports, to: SessionName, body: unknown): Promise<Upload> {
  const size = isRecord(body) ? body.size : undefined;
  if (typeof size !== "number" || !Number.isInteger(size) || size < 0)
    throw badRequest('"size" must be the file\'s number of bytes, as in {"size": 12000000}.');
  if (size > FILE_BYTES_MAX)
    throw new Refusal(413, "E_BODY_TOO_LARGE", `A file may have ${count(FILE_BYTES_MAX, "byte")}. Split it.`);
  const key = blobKey(ports, "upload", to);
  return {
    upload: key.slice(blobPrefix("upload", to).length),
    url: await ports.presign({ method: "PUT", key, size, seconds: UPLOAD_SECONDS }),
    method: "PUT",
    expiresAt: new Date(ports.clock.now() + UPLOAD_SECONDS * 1000).toISOString(),
  };
}

/** Where a link leads. The file is served from the bucket's origin and as a download, so it can never be a page of ours. */
export async function followLink(ports: Ports, agent: string, link: FileLink & { signature: string }): Promise<string> {
  const entry = /^[\da-f]{32}$/.test(link.session) ? await readEntry(ports, entryKey(agent, link.session)) : undefined;
  if (entry?.kind !== "session" || !isSame(link.signature, signatureOf(entry.attempt, link)))
    throw new Refusal(
      404,
      "E_NOT_FOUND",
      "There is no such file, or it has been deleted. Use the link as it was given.",
    );
  if (Number(link.expires) * 1000 < ports.clock.now())
    throw new Refusal(410, "E_LINK_EXPIRED", "This link has expired. Ask the agent for the file again.");
  const type = (await typeOfFile(link.name)) ?? UNKNOWN_TYPE;
  const ascii = link.name.replace(/[^ -~]|["\\%]/g, "_");
  return ports.presign({
    method: "GET",
    key: blobPrefix("bytes", { agent, session: entry.session }) + link.id,
    type: ACTIVE.test(type) ? UNKNOWN_TYPE : type,
    disposition: `attachment; filename="${ascii}"; filename*=UTF-8''${percentEncoded(link.name)}`,
    seconds: DOWNLOAD_SECONDS,
  });
}
