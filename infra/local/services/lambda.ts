import { buffer } from "node:stream/consumers";
import { messageOf } from "../../../shared/base/errors.ts";
import { type Listener, sendJson } from "../loopback.ts";

const PAYLOAD_BYTES_MAX = 6 * 1024 * 1024;

/** Lambda's `Invoke`, for a caller that waits. `invoke` is given the function's name or ARN as the caller wrote it. */
export function lambdaListener(invoke: (name: string, event: unknown) => Promise<unknown>): Listener {
  return async (request, response) => {
    const [payload, name = ""] = [await buffer(request), request.url?.split("/")[3]];
    if (payload.length > PAYLOAD_BYTES_MAX) {
      response.setHeader("x-amzn-errortype", "RequestTooLargeException");
      return sendJson(response, 413, { message: `Request must be smaller than ${PAYLOAD_BYTES_MAX} bytes.` });
    }
    try {
      const result = await invoke(decodeURIComponent(name), JSON.parse(payload.toString()));
      if (Buffer.byteLength(JSON.stringify(result)) > PAYLOAD_BYTES_MAX) throw new Error("The response is too large.");
      sendJson(response, 200, result);
    } catch (error) {
      response.setHeader("x-amz-function-error", "Unhandled");
      sendJson(response, 200, { errorMessage: messageOf(error) });
    }
  };
}
