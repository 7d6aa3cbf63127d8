import type { SQSEvent } from "aws-lambda";
import type { Agent } from "../shared/agent/define-agent.ts";
import { embeddingModelOf } from "../shared/agent/embed-options.ts";
import type { Runtime } from "../shared/aws/connect.ts";
import { connect } from "../shared/aws/connect.ts";
import { type DirectEvent, type QueueHandler, queueHandler } from "../shared/aws/events.ts";
import { telemetryFor } from "../shared/aws/telemetry.ts";
import { embeddingClient } from "../shared/models/embed.ts";
import { handleDirect, handleWork } from "../shared/runtime/calls/work.ts";

export type ToolHandler = QueueHandler & ((event: DirectEvent) => Promise<DirectEvent>);

/** On the work queue: runs one call, or fires one timer or schedule. Invoked by `step`: prepares a turn. */
export function toolHandler(agent: Agent, runtime: Runtime): ToolHandler {
  const name = runtime.worker?.name;
  const ports = connect(runtime);
  const embedding = embeddingModelOf(agent, runtime.env);
  const embedder = embedding && embeddingClient(embedding, runtime.env, ports.secrets);
  const telemetry = telemetryFor(runtime, ports, agent.name, "tool");
  const worker = { name, agent: { ...agent, embedder }, ports, telemetry };
  const onQueue = queueHandler(ports.workers.get(name ?? "") ?? ports.work, (delivery) => handleWork(worker, delivery));
  const handler = async (event: SQSEvent | DirectEvent, context: Parameters<QueueHandler>[1]): Promise<unknown> =>
    "Records" in event ? onQueue(event, context) : { body: await handleDirect(worker, event.body) };
  return handler as ToolHandler;
}
