import { promisify } from "node:util";
import { brotliDecompress, gunzip, inflate, inflateRaw } from "node:zlib";
import { Client } from "undici";
import { codeOf, messageOf, WakeloopError } from "../../base/errors.ts";
import { count } from "../../base/text/cut.ts";
import { guardedSocket, type Network, systemNetwork } from "./guard.ts";
import { webUrl } from "./hosts.ts";

export interface DownloadOptions {
  allowHosts: readonly string[];
  bytesMax: number;
  timeoutSeconds: number;
  signal: AbortSignal;
  network?: Network;
}

export interface Download {
  /** After any redirects. */
  url: URL;
  status: number;
  contentType: string;
  bytes: Buffer;
}

const REDIRECTS_MAX = 10;
const ENCODINGS_MAX = 2;
const REDIRECTS = [301, 302, 303, 307, 308];

const HEADERS = {
  "user-agent": "Mozilla/5.0 (compatible; Wakeloop)",
  accept: "text/markdown, text/html;q=0.9, */*;q=0.8",
  "accept-encoding": "gzip, deflate, br",
};

export async function download(first: URL, options: DownloadOptions): Promise<Download> {
  const deadline = AbortSignal.timeout(Math.ceil(options.timeoutSeconds * 1000));
  let url = first;
  try {
    for (let redirects = 0; redirects <= REDIRECTS_MAX; redirects++) {
      // Each socket leaves a listener on its signal, so each hop has its own.
      const signal = AbortSignal.any([options.signal, deadline]);
      const answer = await get(url, { network: systemNetwork, ...options, signal });
      if (!(answer instanceof URL)) return answer;
      url = answer;
    }
  } catch (error) {
    options.signal.throwIfAborted();
    if (error instanceof WakeloopError) throw error;
    if (deadline.aborted) {
      const limit = count(options.timeoutSeconds, "second");
      throw new WakeloopError("E_WEB_TIMEOUT", `${url.href} did not arrive within ${limit}. Try again later.`);
    }
    const cause = codeOf(error) === "ENOTFOUND" ? "there is no such host" : messageOf(error).trim();
    throw new WakeloopError("E_WEB_FETCH", `${url.href} could not be fetched: ${cause}. Check the URL, or try later.`);
  }
  throw new WakeloopError(
    "E_WEB_REDIRECTS",
    `${first.href} redirects more than ${REDIRECTS_MAX} times. It may need cookies or a login. Try another source.`,
  );
}

/** One hop, on a client of its own: it shares no socket, and knows nothing of a proxy in the environment. */
async function get(url: URL, options: Required<DownloadOptions>): Promise<Download | URL> {
  const { signal, bytesMax } = options;
  signal.throwIfAborted();
  const client = new Client(url.origin, {
    maxHeaderSize: 64 * 1024,
    connect: (_target, done) =>
      guardedSocket(url, options).then(
        (socket) => done(null, socket),
        (error) => done(error, null),
      ),
  });
  // A request's own signal does not end the wait for a connection.
  const abort = (): void => void client.destroy(signal.reason);
  signal.addEventListener("abort", abort);
  try {
    const path = url.pathname + url.search;
    const { statusCode: status, headers, body } = await client.request({ method: "GET", path, headers: HEADERS });
    // Destroying a body that was not read makes it emit an error.
    body.on("error", () => {});
    const header = (name: string): string[] => [headers[name] ?? []].flat();
    const [location] = header("location");
    if (REDIRECTS.includes(status) && location !== undefined) return webUrl(percentEncoded(location), url);

    if (Number(headers["content-length"]) > bytesMax) throw tooLarge(url, bytesMax);
    const pieces: Buffer[] = [];
    let size = 0;
    for await (const piece of body) {
      size += piece.length;
      if (size > bytesMax) throw tooLarge(url, bytesMax);
      pieces.push(piece);
    }
    const bytes = await unpack(url, Buffer.concat(pieces), header("content-encoding").join(), bytesMax);
    return { url, status, contentType: header("content-type").at(-1) ?? "", bytes };
  } finally {
    signal.removeEventListener("abort", abort);
    await client.destroy();
  }
}

/** A header's bytes arrive as Latin-1, and some servers put a raw Chinese path there. */
function percentEncoded(location: string): string {
  return location.replace(/[\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase()}`);
}

async function unpack(url: URL, packed: Buffer, encoding: string, bytesMax: number): Promise<Buffer> {
  const unreadable = (problem: string): WakeloopError =>
    new WakeloopError("E_WEB_ENCODING", `${url.href} cannot be decompressed: ${problem}. Try another source.`);
  // Browsers pass over any other name, such as "identity" or a misplaced "utf-8".
  const names = encoding.toLowerCase().match(/gzip|deflate|br|zstd|compress/g) ?? [];
  if (names.length > ENCODINGS_MAX) throw unreadable(`it is compressed ${names.length} times over`);
  let bytes = packed;
  for (const name of packed.length === 0 ? [] : names.reverse()) {
    // Servers send "deflate" both with and without zlib's header.
    const deflate = (bytes[0] ?? 0) % 16 === 8 ? inflate : inflateRaw;
    const method = { gzip: gunzip, br: brotliDecompress, deflate }[name] as typeof gunzip | undefined;
    if (method === undefined) throw unreadable(`it uses ${name}, which was not asked for`);
    bytes = await promisify(method)(bytes, { maxOutputLength: bytesMax }).catch((error) => {
      throw codeOf(error) === "ERR_BUFFER_TOO_LARGE"
        ? tooLarge(url, bytesMax, " once decompressed")
        : unreadable(messageOf(error));
    });
  }
  return bytes;
}

function tooLarge(url: URL, bytesMax: number, when = ""): WakeloopError {
  return new WakeloopError(
    "E_WEB_TOO_LARGE",
    `${url.href} is over ${count(bytesMax, "byte")}${when}. Fetch a smaller page, or have the agent's owner raise "bytesMax".`,
  );
}
