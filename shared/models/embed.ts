import { text } from "node:stream/consumers";
import type { Embedder, EmbeddingModelOptions } from "../agent/embed-options.ts";
import { type Environment, modelSettings } from "../agent/model-settings.ts";
import { messageOf, WakeloopError } from "../base/errors.ts";
import { listOf, recordOf } from "../base/fields.ts";
import type { Secrets } from "../base/ports.ts";
import { abridge, count } from "../base/text/cut.ts";
import { failureOf } from "./failure.ts";
import { keyOf } from "./key.ts";
import { overHttp } from "./transport.ts";
import { usageOf } from "./usage.ts";

const REASON_TOKENS_MAX = 120;

/** Calls `POST /embeddings` once. Settings are read on each call, so that a bad one fails a call and not the function. */
export function embeddingClient(options: EmbeddingModelOptions, env: Environment, secrets: Secrets): Embedder {
  return async (texts, signal) => {
    const { id, dimensions } = options;
    if (id === undefined)
      throw new WakeloopError(
        "E_EMBED",
        "No embedding model is named. Set embeddingModel.id or OPENAI_EMBEDDING_MODEL.",
      );
    if (texts.length === 0) return { model: id, vectors: [] };
    const { baseUrl, authentication } = modelSettings(options, env);
    const url = new URL(baseUrl);
    url.pathname = url.pathname.replace(/\/*$/, "/embeddings");
    const key = await keyOf(authentication, secrets, "tool");
    try {
      const body = await post(url, key, { model: id, input: texts, dimensions }, signal);
      const vectors = inOrder(listOf(body.data)).map(({ embedding }) => decode(embedding));
      const size = vectors[0]?.length;
      if (dimensions !== undefined && size !== undefined && size !== dimensions)
        throw new Error(`its vectors have ${count(size, "dimension")}, and "dimensions" is ${dimensions}`);
      return { model: id, vectors, tokens: usageOf(body.usage)?.inputTokens };
    } catch (error) {
      signal.throwIfAborted();
      // A server may have quoted the key or the query back.
      const said = messageOf(error instanceof Error && error.cause ? error.cause : error).replaceAll(url.search, "");
      const reason = abridge(
        (key && key.length >= 8 ? said.replaceAll(key, "[key]") : said).replace(/\s+/g, " "),
        REASON_TOKENS_MAX,
      );
      throw new WakeloopError(
        "E_EMBED",
        `${id} at ${url.host} gave no embeddings (${reason}). Try again, or check embeddingModel.`,
      );
    }
  };
}

async function post(
  url: URL,
  key: string | undefined,
  request: object,
  signal: AbortSignal,
): Promise<Record<string, unknown>> {
  const headers = { "content-type": "application/json", ...(key && { authorization: `Bearer ${key}` }) };
  // It follows no redirect, which would carry the texts to a host that nobody named.
  const response = await overHttp(url, { headers, body: JSON.stringify(request), signal });
  const body = parse(await text(response.body));
  if (response.status < 300 && Array.isArray(recordOf(body).data)) return recordOf(body);
  throw new Error(failureOf(response.status, body).reason);
}

function parse(body: string): unknown {
  try {
    return JSON.parse(body);
  } catch {
    return body.replace(/<[^>]*>/g, " ").trim();
  }
}

/** Some servers leave an index of 0 out, count from 1, or give every vector 0. With any other gap, texts would swap vectors. */
function inOrder(data: Record<string, unknown>[]): Record<string, unknown>[] {
  const indexOf = (item: Record<string, unknown>): number => Number(item.index ?? 0);
  const sorted = data.toSorted((a, b) => indexOf(a) - indexOf(b));
  const fits = (expected: (at: number) => number): boolean =>
    sorted.every((item, at) => indexOf(item) === expected(at));
  if (fits((at) => at) || fits((at) => at + 1) || fits(() => 0)) return sorted;
  throw new Error("its indexes do not say which vector is for which text");
}

/** Some servers answer in base64, of little-endian floats, whatever they are asked for. */
function decode(embedding: unknown): number[] {
  if (typeof embedding !== "string") return embedding as number[];
  const bytes = Buffer.from(embedding, "base64");
  return Array.from({ length: Math.ceil(bytes.length / 4) }, (_, index) => bytes.readFloatLE(index * 4));
}
