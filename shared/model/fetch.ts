import { urlToHttpOptions } from "node:url";
import { send } from "../net/send.ts";

const SILENCE_MS = 300_000;
const BODILESS = [204, 205, 304];

/** As `fetch`, for a POST. It follows no redirect, which would carry the conversation and a key to a host that nobody named. */
export async function post(
  url: URL,
  headers: Record<string, string>,
  body: string,
  signal: AbortSignal,
): Promise<Response> {
  const answer = await send({ ...urlToHttpOptions(url), method: "POST", headers, signal, timeout: SILENCE_MS }, body);
  const { statusCode: status = 0, headersDistinct } = answer;
  const init = {
    status,
    headers: Object.entries(headersDistinct).map(([name, values]) => [name, values?.join(", ") ?? ""]),
  };
  if (BODILESS.includes(status)) {
    answer.resume();
    return new Response(null, init);
  }
  let isWanted = true;
  const stream = new ReadableStream<Uint8Array>({
    start(controller) {
      answer.on("data", (chunk: Buffer) => {
        if (!isWanted) return;
        controller.enqueue(chunk);
        if ((controller.desiredSize ?? 0) <= 0) answer.pause();
      });
      answer.on("end", () => isWanted && controller.close()).on("error", (error) => controller.error(error));
    },
    pull: () => void answer.resume(),
    cancel() {
      isWanted = false;
      // A reply that has all arrived leaves its connection fit for the next request.
      if (answer.complete) answer.resume();
      else answer.destroy();
    },
  });
  return new Response(stream, init);
}
