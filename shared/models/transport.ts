import type { IncomingMessage } from "node:http";
import { urlToHttpOptions } from "node:url";
import { send } from "../base/http.ts";

const WAITS = { connectMs: 10_000, timeout: 300_000 };
/** How long the end of a response may follow the end of its events. */
const TAIL_MS = 100;

/** A POST, as `fetch` would make it if it followed no redirect. */
export type Transport = (
  url: URL,
  request: { headers: Record<string, string>; body: string; signal?: AbortSignal },
) => Promise<{ status: number; headers: Iterable<[string, string]>; body: AsyncIterable<Uint8Array> }>;

export const overHttp: Transport = async (url, { headers, body, signal }) => {
  const answer = await send({ ...urlToHttpOptions(url), method: "POST", headers, signal, ...WAITS }, body);
  return {
    status: answer.statusCode ?? 0,
    headers: Object.entries(answer.headers).map(([name, value]) => [name, String(value)]),
    body: chunksOf(answer),
  };
};

async function* chunksOf(answer: IncomingMessage): AsyncGenerator<Uint8Array> {
  try {
    yield* answer.iterator({ destroyOnReturn: false });
  } finally {
    // A reply that is read to its end leaves its connection fit for the next request.
    answer.resume();
    if (!answer.complete) setTimeout(() => answer.complete || answer.destroy(), TAIL_MS).unref();
  }
}
