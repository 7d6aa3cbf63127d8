import type { Courier } from "../../agent/courier.ts";
import type { Agent } from "../../agent/define-agent.ts";
import type { Transcriber } from "../../agent/transcribe-options.ts";
import type { InvokeTool, Ports, Telemetry } from "../../base/ports.ts";
import type { Origin } from "../../engine/input.ts";
import type { Model } from "../../engine/model.ts";
import type { SessionRef } from "../../storage/keys.ts";
import type { Logs } from "../../storage/log.ts";
import type { HookScope } from "../hooks/run-hook.ts";

/** What a process keeps from one step to the next. */
export interface StepDeps {
  agent: Agent;
  ports: Ports;
  model: Model;
  invokeTool: InvokeTool;
  transcribe?: Transcriber;
  telemetry?: Telemetry;
  logs: Logs;
  /** By the name of their channel. */
  couriers: Readonly<Record<string, Courier>>;
}

export function hookScope({ agent, ports }: StepDeps, { session }: SessionRef, origin: Origin): HookScope {
  return { agent, ports, secretKind: "model", session, origin };
}
