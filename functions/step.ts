import type { Courier } from "../shared/agent/courier.ts";
import type { Agent } from "../shared/agent/define-agent.ts";
import { modelSettings } from "../shared/agent/model-settings.ts";
import { modelAt } from "../shared/agent/subagents.ts";
import type { Transcriber } from "../shared/agent/transcribe-options.ts";
import { bedrockSigner } from "../shared/aws/bedrock.ts";
import type { Runtime } from "../shared/aws/connect.ts";
import { connect } from "../shared/aws/connect.ts";
import { type QueueHandler, queueHandler } from "../shared/aws/events.ts";
import { telemetryFor } from "../shared/aws/telemetry.ts";
import { lazy } from "../shared/base/async.ts";
import type { InvokeTool } from "../shared/base/ports.ts";
import { modelClient } from "../shared/models/client.ts";
import { handleInbox } from "../shared/runtime/step/step.ts";
import { Logs } from "../shared/storage/log.ts";

/** On the inbox: one agent iteration for one session. */
export function stepHandler(
  agent: Agent,
  runtime: Runtime,
  couriers: Readonly<Record<string, Courier>> = {},
): QueueHandler {
  const ports = connect(runtime);
  const model = modelClient((role, path) => modelSettings(modelAt(agent, path, role), runtime.env), {
    ...ports,
    sign: bedrockSigner(runtime),
  });
  const { transcriptionModel: speech } = agent;
  const transcribe: Transcriber | undefined =
    speech &&
    (async (audio, signal) => {
      const { transcriptionClient } = await import("../shared/models/transcribe.ts");
      return transcriptionClient(speech, runtime.env, ports.secrets)(audio, signal);
    });
  const telemetry = telemetryFor(runtime, ports, agent.name, "step");
  const invoker = lazy(async () => (await import("../shared/aws/invoke.ts")).toolInvoker(runtime.env));
  const invokeTool: InvokeTool = async (body, signal) => (await invoker())(body, signal);
  const deps = { agent, ports, model, invokeTool, transcribe, telemetry, couriers, logs: new Logs(ports, agent.name) };
  return queueHandler(ports.inbox, (delivery) => handleInbox(deps, delivery));
}
