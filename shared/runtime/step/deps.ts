import type { Courier } from "../../agent/courier.ts";
import type { Agent } from "../../agent/define-agent.ts";
import type { Ports } from "../../base/ports.ts";
import type { Model } from "../../engine/model.ts";
import type { Logs } from "../../storage/log.ts";
import type { Interrupt } from "./interrupt.ts";

/** What a process keeps from one step to the next. */
export interface HandlerDeps {
  agent: Agent;
  ports: Ports;
  model: Model;
  logs: Logs;
  /** By the name of their channel. */
  couriers: Readonly<Record<string, Courier>>;
}

export interface StepDeps extends HandlerDeps {
  /** When a call to the outside must be over, if the step is still to commit. */
  deadlineMs: number;
  /** Set while the model is asked. */
  interrupt?: Interrupt;
  /** Told the answer so far, as the model writes it. */
  onText?(text: string): void;
}
