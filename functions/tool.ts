import type { Agent } from "../shared/agent/define-agent.ts";
import { embeddingModelOf } from "../shared/agent/embed-options.ts";
import type { Runtime } from "../shared/aws/connect.ts";
import { connect } from "../shared/aws/connect.ts";
import { type QueueHandler, queueHandler } from "../shared/aws/events.ts";
import { telemetryFor } from "../shared/aws/telemetry.ts";
import { embeddingClient } from "../shared/models/embed.ts";
import { handleWork } from "../shared/runtime/calls/work.ts";

/** On the work queue: runs one call, or fires one timer or schedule. */
export function toolHandler(agent: Agent, runtime: Runtime): QueueHandler {
  const name = runtime.worker?.name;
  const ports = connect(runtime);
  const embedding = embeddingModelOf(agent, runtime.env);
  const embedder = embedding && embeddingClient(embedding, runtime.env, ports.secrets);
  const telemetry = telemetryFor(runtime, ports, agent.name, "tool");
  return queueHandler(ports.workers.get(name ?? "") ?? ports.work, (delivery) =>
    handleWork({ name, agent: { ...agent, embedder }, ports, telemetry }, delivery),
  );
}
