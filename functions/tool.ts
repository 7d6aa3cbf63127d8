import type { Agent } from "../shared/agent/define-agent.ts";
import { connect, type Runtime } from "../shared/aws/connect.ts";
import { type QueueHandler, queueHandler } from "../shared/aws/events.ts";
import { handleWork } from "../shared/drive/work.ts";

/** On the work queue: runs one call, or fires one timer or schedule. */
export function toolHandler(agent: Agent, runtime: Runtime): QueueHandler {
  const name = runtime.worker?.name;
  const ports = connect(runtime);
  return queueHandler(ports.workers.get(name ?? "") ?? ports.work, (delivery) =>
    handleWork({ name, agent, ports }, delivery),
  );
}
