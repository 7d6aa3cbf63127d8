import { Client, SdkHttpError } from "@modelcontextprotocol/client";
import { codeOf, messageOf, WakeloopError } from "../../errors.ts";
import { abridge, tail } from "../../text/cut.ts";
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
const GOODBYE_SECONDS = 2;
const QUOTE_TOKENS_MAX = 150;

export async function connect(options: McpOptions, secrets: Revealed): Promise<Connection> {
  const client = new Client({ name: "wakeloop", version: "1" });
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
    await client.close();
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

export function inTime<T>({ timeoutSeconds }: { timeoutSeconds?: number }, work: Promise<T>): Promise<T> {
  const seconds = Math.min(timeoutSeconds ?? WAIT_SECONDS_MAX, WAIT_SECONDS_MAX);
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
    return `it answered ${error.status} ${error.message.replace("Error POSTing to endpoint: ", "")}`;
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
