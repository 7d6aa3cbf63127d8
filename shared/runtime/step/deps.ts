import type { Courier } from "../../agent/courier.ts";
import type { Agent } from "../../agent/define-agent.ts";
import type { Ports } from "../../base/ports.ts";
import type { Model } from "../../engine/model.ts";
import type { Logs } from "../../storage/log.ts";

/** What a process keeps from one step to the next. */
export interface StepDeps {
  agent: Agent;
  ports: Ports;
  model: Model;
  logs: Logs;
  /** By the name of their channel. */
  couriers: Readonly<Record<string, Courier>>;
}
