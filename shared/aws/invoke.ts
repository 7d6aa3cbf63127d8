import { InvokeCommand, LambdaClient } from "@aws-sdk/client-lambda";
import type { Environment } from "../agent/model-settings.ts";
import type { InvokeTool } from "../base/ports.ts";
import { clientConfig, setting } from "./config.ts";
import type { DirectEvent } from "./events.ts";

/** It makes one attempt, since the queue is the way for what fails here. */
export function toolInvoker(env: Environment): InvokeTool {
  const client = new LambdaClient({ ...clientConfig(env, "LAMBDA"), maxAttempts: 1, cacheMiddleware: true });
  return async (body, abortSignal) => {
    const command = new InvokeCommand({
      FunctionName: setting(env, "WAKELOOP_TOOL_ARN"),
      Payload: JSON.stringify({ body } satisfies DirectEvent),
    });
    const { FunctionError, Payload } = await client.send(command, { abortSignal });
    if (FunctionError !== undefined) throw new Error("The tool function failed. Its log says why.");
    return (JSON.parse(Payload?.transformToString() ?? "") as DirectEvent).body;
  };
}
