import { type Progress, ProtocolError, SdkHttpError, type Tool } from "@modelcontextprotocol/client";
import { codeOf } from "../../base/errors.ts";
import { type ToolContext, type ToolReturn, toolReturn } from "../../index.ts";
import { type Connection, causeOf, connect, inTime, unreachable } from "./connect.ts";
import { CUT_OFF, HttpTransport } from "./http.ts";
import type { Listed } from "./list.ts";
import { hide, type McpOptions, ownerOf, type Revealed } from "./options.ts";
import { imagesOf, Result, textOf } from "./result.ts";
import { ChildTransport } from "./stdio.ts";

type Context = Pick<ToolContext<unknown, string>, "secrets" | "signal">;
type Remote = Pick<Listed, "remoteName" | "headerSchema">;

/** Longer than any call may take, which leaves the timeout to `ctx.signal`. */
const REQUEST_MS_MAX = 900_000;
const PING_SECONDS = 2;
const BUSY = [429, 502, 503, 504];

/** One server, with a connection that all its calls share for as long as it lasts. */
export class Server {
  readonly #options: McpOptions;
  #current: { opening: Promise<Connection>; secrets: string } | undefined;
  #callsWaiting = 0;

  constructor(options: McpOptions) {
    this.#options = options;
  }

  async *call(
    tool: Remote,
    input: Record<string, unknown>,
    ctx: Context,
  ): AsyncGenerator<ToolReturn, string | undefined> {
    const news: Progress[] = [];
    let [isDone, wake] = [false, (): void => {}];
    const answer = this.#request(tool, input, ctx, (progress) => {
      news.push(progress);
      wake();
    });
    const finish = (): void => {
      isDone = true;
      wake();
    };
    answer.then(finish, finish);
    while (!isDone || news.length > 0) {
      const latest = news.splice(0).at(-1);
      if (latest !== undefined) yield toolReturn(hide(statusOf(latest), ctx.secrets), { category: "progress" });
      else await new Promise<void>((resolve) => (wake = resolve));
    }
    const result = await answer;
    const text = hide(await textOf(result), ctx.secrets);
    const images = imagesOf(result);
    for (const image of images) yield toolReturn(image, { category: "image" });
    if (result.isError) throw new Error(text || "The tool failed, and gave no reason.");
    return text || (images.length > 0 ? undefined : "The tool succeeded, with no output.");
  }

  close(): void {
    this.#current?.opening.then(({ close }) => close()).catch(() => {});
    this.#current = undefined;
  }

  async #request(
    { remoteName: name, headerSchema }: Remote,
    input: Record<string, unknown>,
    ctx: Context,
    onprogress: (p: Progress) => void,
  ): Promise<Result> {
    const { secrets, signal } = ctx;
    const params = { name, arguments: input };
    for (let attempt = 1; ; attempt++) {
      const opening = this.#open(secrets);
      const { client, transport } = await opening;
      signal.throwIfAborted();
      if (attempt === 1 && transport instanceof ChildTransport && transport.isGone) {
        this.#forget(opening);
        continue;
      }
      this.#callsWaiting += 1;
      try {
        const limits = { signal, onprogress, timeout: REQUEST_MS_MAX };
        // Only `callTool` sets those headers, but it refuses a result for one block that it does not know.
        if (headerSchema !== undefined && client.getProtocolEra() === "modern") {
          const toolDefinition = { name, inputSchema: headerSchema as Tool["inputSchema"] };
          return await client.callTool(params, { ...limits, toolDefinition });
        }
        return await client.request({ method: "tools/call", params }, Result, limits);
      } catch (error) {
        if (signal.aborted && transport instanceof ChildTransport) this.#endIfStuck(opening);
        signal.throwIfAborted();
        const isExpired = transport instanceof HttpTransport && transport.isExpired(error);
        // Some servers say in other ways that a session is lost. It is not closed, since other calls may be using it.
        if (error instanceof SdkHttpError && !BUSY.includes(error.status)) this.#forget(opening);
        if (!isExpired || attempt > 1) throw this.#failure(error, secrets, transport);
      } finally {
        this.#callsWaiting -= 1;
      }
    }
  }

  /** A child that hangs would fail every later call too. Those wait for the verdict, and any under way keep it alive. */
  #endIfStuck(opening: Promise<Connection>): void {
    if (this.#current?.opening !== opening || this.#callsWaiting > 1) return;
    this.#current.opening = opening.then(async (connection) => {
      const { client } = connection;
      // Revision 2026-07-28 has no ping.
      const answer = (client.getProtocolEra() === "modern" ? client.discover() : client.ping()).catch(() => {});
      await inTime({ timeoutSeconds: PING_SECONDS }, answer).catch(connection.close);
      return connection;
    });
  }

  #open(revealed: Revealed): Promise<Connection> {
    const secrets = JSON.stringify(revealed);
    if (this.#current?.secrets === secrets) return this.#current.opening;
    // A secret has been changed. A child would go on running with the old one.
    if ("command" in this.#options) this.close();
    const opening = connect(this.#options, revealed);
    this.#current = { opening, secrets };
    opening.catch(() => this.#forget(opening));
    return opening;
  }

  #forget(opening: Promise<Connection>): void {
    if (this.#current?.opening === opening) this.#current = undefined;
  }

  #failure(error: unknown, secrets: Revealed, transport: Connection["transport"]): Error {
    const owner = ownerOf(this.#options);
    if (error instanceof ProtocolError && error.message !== CUT_OFF) {
      return new Error(`${owner} answered with an error: ${hide(error.message, secrets)}`);
    }
    if (neverRan(error)) return unreachable(this.#options, secrets, error, transport);
    const cause = causeOf(error, secrets, transport);
    return new Error(`${owner} gave no result: ${cause}. The call may or may not have run, so check before another.`);
  }
}

function neverRan(error: unknown): boolean {
  if (error instanceof SdkHttpError) return error.status < 500 && error.status !== 408;
  return error instanceof Error && ["ECONNREFUSED", "ENOTFOUND"].includes(String(codeOf(error.cause)));
}

function statusOf({ progress, total, message }: Progress): string {
  const amount = total === undefined ? undefined : `${progress}/${total}`;
  return [message, amount].filter(Boolean).join(" ") || String(progress);
}
