import {
  isJSONRPCNotification,
  isJSONRPCRequest,
  type JSONRPCMessage,
  SdkHttpError,
  StreamableHTTPClientTransport,
} from "@modelcontextprotocol/client";

export const CUT_OFF = "the connection closed before it answered";

type SendOptions = Parameters<StreamableHTTPClientTransport["send"]>[1];

/** Streamable HTTP that holds nothing open between calls. */
export class HttpTransport extends StreamableHTTPClientTransport {
  /** For each request whose stream may be open, by its id. */
  readonly #streams = new Map<unknown, AbortController>();
  #watcher: StreamableHTTPClientTransport["onmessage"];

  constructor(url: string, headers: Headers) {
    super(new URL(url), { requestInit: { headers }, fetch: withNoStandingStream });
  }

  override async send(message: JSONRPCMessage, options?: SendOptions): Promise<void> {
    if (isJSONRPCNotification(message) && message.method === "notifications/cancelled") {
      // A server never answers a cancelled request, so its socket would stay open and keep the process alive.
      this.#cancel(message.params?.requestId);
    }
    if (!isJSONRPCRequest(message)) return super.send(message, options);
    this.#watchAnswers();
    const stream = new AbortController();
    // From revision 2026-07-28 on, the SDK cancels a request by this signal alone.
    options?.requestSignal?.addEventListener("abort", () => this.#cancel(message.id));
    this.#streams.set(message.id, stream);
    // The SDK would wait out the timeout for an answer whose stream has ended. After an answer, this one is ignored.
    const onRequestStreamEnd = (): void =>
      this.onmessage?.({ jsonrpc: "2.0", id: message.id, error: { code: -32_000, message: CUT_OFF } });
    await super.send(message, { ...options, onRequestStreamEnd, requestSignal: stream.signal }).catch((error) => {
      this.#streams.delete(message.id);
      throw error;
    });
  }

  #cancel(id: unknown): void {
    this.#streams.get(id)?.abort();
    this.#streams.delete(id);
  }

  /** The client sets `onmessage` for its probe, and again once the revision is agreed. */
  #watchAnswers(): void {
    const deliver = this.onmessage;
    if (deliver === this.#watcher) return;
    this.#watcher = (message, ...rest) => {
      if (!("method" in message)) this.#streams.delete(message.id);
      deliver?.(message, ...rest);
    };
    this.onmessage = this.#watcher;
  }

  /** Whether a request was turned away for its session, and so never ran. The standard says 404, and many say 400. */
  isExpired(error: unknown): boolean {
    if (this.sessionId === undefined || !(error instanceof SdkHttpError)) return false;
    return error.status === 404 || (error.status === 400 && /session|not initialized/i.test(error.message));
  }
}

/** The stream for a server's own messages would keep the process alive. One that resumes an answer goes through. */
async function withNoStandingStream(url: string | URL, init?: RequestInit): Promise<Response> {
  const isStanding = init?.method === "GET" && !new Headers(init.headers).has("last-event-id");
  return isStanding ? new Response(null, { status: 405 }) : fetch(url, init);
}
