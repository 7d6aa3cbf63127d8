import {
  Client,
  ProtocolError,
  ProtocolErrorCode,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
  type VersionNegotiationOptions,
} from "@modelcontextprotocol/client";
import { codeOf, messageOf, WakeloopError } from "../../base/errors.ts";
import { abridge, tail } from "../../base/text/cut.ts";
import { HttpTransport } from "./http.ts";
import { hide, isEndpoint, type McpOptions, ownerOf, type Revealed, reveal, revealEach } from "./options.ts";
import { ChildTransport } from "./stdio.ts";

type Transport = ChildTransport | HttpTransport;

export interface Connection {
  client: Client;
  transport: Transport;
  close(): Promise<void>;
}

/** The SDK's own limit on a request is 60 s, and ours must come first. */
const WAIT_SECONDS_MAX = 50;
/** Some older stdio servers pass over a request that they do not know. */
const PROBE_MS = 2000;
const GOODBYE_SECONDS = 2;
const QUOTE_TOKENS_MAX = 150;

/** Asks which revisions the server speaks, and falls back on the `initialize` handshake. */
export function connect(options: McpOptions, secrets: Revealed): Promise<Connection> {
  const timeoutMs = "url" in options ? undefined : Math.min(PROBE_MS, (secondsOf(options) * 1000) / 2);
  return open(options, secrets, { mode: "auto", probe: { timeoutMs } }, true);
}

/** How to connect again, where the first try failed only for the way that it asked. */
function otherWay(error: unknown, transport?: Transport): VersionNegotiationOptions | undefined {
  // An older server may exit at the probe, however late it reads it, or answer it with a 500.
  if (transport instanceof ChildTransport && transport.ending !== undefined) return { mode: "legacy" };
  if (error instanceof SdkError && error.code === SdkErrorCode.EraNegotiationFailed) return { mode: "legacy" };
  // A newer one that was slow to start has missed the probe's time, and refused the handshake.
  const isNewer = error instanceof ProtocolError && error.code === ProtocolErrorCode.UnsupportedProtocolVersion;
  return isNewer ? { mode: "auto" } : undefined;
}

async function open(
  options: McpOptions,
  secrets: Revealed,
  versionNegotiation: VersionNegotiationOptions,
  isFirstTry = false,
): Promise<Connection> {
  const client = new Client({ name: "wakeloop", version: "1" }, { versionNegotiation });
  let transport: Transport | undefined;
  const close = async (): Promise<void> => {
    if (transport instanceof HttpTransport) {
      await inTime({ timeoutSeconds: GOODBYE_SECONDS }, transport.terminateSession()).catch(() => {});
    }
    await client.close();
  };
  try {
    transport = transportFor(options, secrets);
    await inTime(options, client.connect(transport));
    return { client, transport, close };
  } catch (error) {
    const next = isFirstTry ? otherWay(error, transport) : undefined;
    // During the probe, the client does not hold the transport yet.
    await Promise.all([client.close(), transport?.close()]);
    if (next !== undefined) return open(options, secrets, next);
    throw unreachable(options, secrets, error, transport);
  }
}

function transportFor(options: McpOptions, secrets: Revealed): Transport {
  if (!("url" in options)) return new ChildTransport({ ...options, env: revealEach(options.env ?? {}, secrets) });
  const url = reveal(options.url, secrets);
  if (!isEndpoint(url)) throw new Error('the secret for "url" is not an http or https address with no password');
  const headers = new Headers(revealEach(options.headers ?? {}, secrets));
  if (options.token) headers.set("authorization", `Bearer ${reveal(options.token, secrets).trim()}`);
  return new HttpTransport(url, headers);
}

function secondsOf({ timeoutSeconds = WAIT_SECONDS_MAX }: { timeoutSeconds?: number }): number {
  return Math.min(timeoutSeconds, WAIT_SECONDS_MAX);
}

export function inTime<T>(options: { timeoutSeconds?: number }, work: Promise<T>): Promise<T> {
  const seconds = secondsOf(options);
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error(`it did not answer within ${seconds} s`)), seconds * 1000);
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

export function unreachable(options: McpOptions, secrets: Revealed, error: unknown, transport?: Transport): Error {
  const cause = causeOf(error, secrets, transport);
  return new WakeloopError("E_MCP", `${ownerOf(options)} cannot be used: ${cause}. ${adviceFor(options, error)}`);
}

/** On one line, and with no secret in it. */
export function causeOf(error: unknown, secrets: Revealed, transport?: Transport): string {
  const clean = (text: string): string =>
    hide(text, secrets)
      .replace(/[\s\p{Cc}]+/gu, " ")
      .trim()
      .replace(/\.$/, "");
  const child = transport instanceof ChildTransport ? transport : undefined;
  const cause = abridge(clean(child?.ending ?? describe(error)), QUOTE_TOKENS_MAX);
  const said = tail(clean(child?.stderr.replace(/^\s+at .*$/gm, "") ?? ""), QUOTE_TOKENS_MAX);
  return said === "" ? cause : `${cause}, having written "${said}"`;
}

function describe(error: unknown): string {
  if (error instanceof SdkHttpError) {
    // A refused probe's message leaves out what the server said.
    const isProbe = error.message.startsWith("Version negotiation");
    const said = isProbe ? (error.data.text ?? "") : error.message.replace("Error POSTing to endpoint: ", "");
    return `it answered ${error.status} ${said}`;
  }
  // All that `fetch` itself says is "fetch failed".
  return messageOf(error instanceof TypeError && error.cause !== undefined ? error.cause : error);
}

function adviceFor(options: McpOptions, error: unknown): string {
  if ("url" in options) {
    const isRefused = error instanceof SdkHttpError && [401, 403].includes(error.status);
    return isRefused ? 'Check "token" and "headers".' : 'Check that it is up, and speaks Streamable HTTP at "url".';
  }
  return codeOf(error) === "ENOENT"
    ? 'Check that "command" is one installed program, with its arguments in "args", and that any "cwd" exists.'
    : "Run its command by hand, and check that it speaks MCP on stdio.";
}
