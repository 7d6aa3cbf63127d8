import type { Agent } from "../shared/agent/define-agent.ts";
import type { Runtime } from "../shared/aws/connect.ts";
import { connect } from "../shared/aws/connect.ts";
import { deadLetters } from "../shared/aws/dead-letters.ts";
import { handleSchedule } from "../shared/runtime/schedules/scheduled.ts";

/** Called by Scheduler: decides in plain code whether to wake the agent, or sweeps the dead letters. */
export function heartbeatHandler(agent: Agent, runtime: Runtime): (event: unknown) => Promise<void> {
  const [ports, dead] = [connect(runtime), deadLetters(runtime.env)];
  return (event) => handleSchedule(agent, ports, dead, JSON.stringify(event));
}
