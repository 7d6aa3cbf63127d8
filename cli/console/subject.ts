import type { Agent } from "../../shared/agent/define-agent.ts";
import type { Environment } from "../../shared/agent/model-settings.ts";
import type { Ports } from "../../shared/base/ports.ts";

/** The agent that a console shows. */
export interface Subject {
  agent: Agent;
  ports: Ports;
  env: Environment;
  /** Undefined on this machine. */
  stage?: string;
  /** False if nothing takes messages from its queues. */
  isRunning: boolean;
  isDemo?: boolean;
}
