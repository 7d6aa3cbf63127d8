import { type APIGatewayProxyResult, handle, type LambdaEvent } from "hono/aws-lambda";
import type { Manifest } from "../shared/agent/manifest.ts";
import type { Receiver } from "../shared/agent/receiver.ts";
import { connect, type Runtime } from "../shared/aws/connect.ts";
import { webhookApp } from "../shared/runtime/http/app.ts";

export type WebhookHandler = (event: LambdaEvent) => Promise<APIGatewayProxyResult>;

/** Behind the Function URL: queues what people send, and serves the read API. */
export function webhookHandler(
  manifest: Manifest,
  runtime: Runtime,
  receivers: Readonly<Record<string, Receiver>> = {},
): WebhookHandler {
  return handle(webhookApp(connect(runtime), manifest, receivers));
}
