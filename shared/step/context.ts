import type { Agent } from "../agent/define-agent.ts";
import type { Model } from "../model/model.ts";
import type { Ports } from "../ports.ts";
import type { Logs } from "../storage/log.ts";

/** What a process keeps from one step to the next. */
export interface Stepper {
  agent: Agent;
  ports: Ports;
  model: Model;
  logs: Logs;
}

export interface StepContext extends Stepper {
  /** When a call to the outside must be over, if the step is still to commit. */
  deadlineMs: number;
}
