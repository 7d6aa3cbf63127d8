import * as z from "zod/mini";
import type { Agent } from "../../agent/define-agent.ts";
import type { DeadLetters, Ports } from "../../base/ports.ts";
import { decode, ScheduledEvent, Sweep } from "../../storage/queue/messages.ts";
import { updateRegister } from "../../storage/register.ts";
import { alertOwners } from "../operate/alert.ts";
import { findExpired } from "../operate/retention.ts";
import { fire } from "./fire.ts";
import { sweep } from "./sweep.ts";

const Scheduled = z.union([ScheduledEvent, Sweep]);

/** Handles one schedule's input. After a throw, Lambda tries again, and then leaves it among the work queue's dead letters. */
export async function handleSchedule(
  agent: Agent,
  ports: Ports,
  dead: Record<"inbox" | "work", DeadLetters>,
  input: string,
): Promise<void> {
  const scheduled = await decode(ports, input, Scheduled);
  if (scheduled.kind !== "sweep") return fire(agent, ports, scheduled);
  // Side by side, so that neither a failure nor a stall of one keeps another from its work.
  const chores = [sweepAndAlert(agent, ports, dead), findExpired(agent, ports), updateRegister(ports, agent)];
  await Promise.allSettled(chores);
  await Promise.all(chores);
}

async function sweepAndAlert(agent: Agent, ports: Ports, dead: Record<"inbox" | "work", DeadLetters>): Promise<void> {
  const { inbox, work, failures } = await sweep(ports, dead);
  if (inbox.left + work.left > 0) await alertOwners(agent, ports, { code: "E_DEAD_LETTERS" });
  if (failures.length > 0) throw failures[0];
}
