import { createParser } from "eventsource-parser";
import { parseJson, recordOf } from "../base/fields.ts";
import { failure, type ModelFailure, type ModelReply } from "../engine/model.ts";
import type { ReplyReader } from "./adapter.ts";

/** Several times the longest stream that any model writes. */
const BODY_CHARS_MAX = 256 * 1024 * 1024;

/** Goes by the body and not its content type: some servers stream when not asked to, and some never do. */
export async function readBody(
  body: AsyncIterable<Uint8Array>,
  reader: ReplyReader,
  onText?: (text: string) => void,
): Promise<ModelReply | ModelFailure> {
  let [start, preview, isJson, isDone, chars] = ["", "", false, false, 0];
  const events = createParser({
    onEvent({ event, data }) {
      if (isDone) return;
      if (data.trim() === "[DONE]") isDone = true;
      else if (event === "error") reader.add(errorEvent(data), false);
      else if (/^\s*[{[]/.test(data)) preview += reader.add(parseJson(data), false);
    },
  });
  const decoder = new TextDecoder();
  for await (const bytes of body) {
    const text = decoder.decode(bytes, { stream: true });
    chars += text.length;
    if (chars > BODY_CHARS_MAX) return failure("garbled", "the reply did not end");
    if (isJson || start.trim() === "") start += text;
    isJson ||= /^\s*[{[]/.test(start);
    if (!isJson) events.feed(text);
    if (isDone) break;
    onText?.(preview);
  }
  if (isJson) reader.add(parseJson(start), true);
  else if (start.trimStart().startsWith("<")) return failure("unknown-model", "this is a web page, not an API");
  else events.feed("\n\n");
  return reader.end(isJson || isDone);
}

/** Its data may be an error in a wrapper, a bare one, or plain text. */
function errorEvent(data: string): { error: unknown } {
  const value: unknown = data.trimStart().startsWith("{") ? parseJson(data) : data || "no reason given";
  return { error: recordOf(value).error ?? value };
}
