import { readFile } from "node:fs/promises";
import { type Agent, checkAsRoot, isAgent } from "../../shared/agent/define-agent.ts";
import { messageOf, WakeloopError } from "../../shared/base/errors.ts";
import * as is from "../../shared/base/options.ts";
import { systemClock } from "../../shared/base/time/clock.ts";
import { describeDifference } from "../../shared/inspect/replay/differences.ts";
import { MemoryHost } from "../memory/host.ts";
import { scriptedModel } from "./scripted-model.ts";

export interface ReplayResult {
  turns: number;
  calls: number;
  /** What is different and breaks nothing, each where it first shows. That of a prompt has a `diff`. */
  changes: { kind: "prompt" | "approval-added" | "call-accepted"; turn: number; text: string; diff?: string }[];
}

/**
 * Runs the agent against a session that `wakeloop replay --save` has saved, and rejects at the first break.
 * It asks no model, and runs no tool or hook. With `strict`, any change rejects too.
 */
export async function replay(
  agent: Agent,
  file: string | URL,
  options: { strict?: boolean } = {},
): Promise<ReplayResult> {
  if (!isAgent(agent) || !(typeof file === "string" || file instanceof URL))
    throw is.badOption("replay", 'it takes an agent and a file, as in replay(agent, "replays/refund.json").');
  is.checkOptions("replay", options, { strict: is.optional(is.aBoolean) });
  checkAsRoot(agent);
  const json = await readFile(file, "utf8").catch((error: unknown) => {
    throw new WakeloopError("E_FIXTURE", `The saved replay cannot be read (${messageOf(error)}). Check its path.`);
  });
  const { parseFixture, replayFixture } = await import("../../shared/inspect/replay/fixture.ts");
  const ports = { ...new MemoryHost(agent, scriptedModel([]).model, {}).cloud.ports(), clock: systemClock };
  const result = await replayFixture(ports, agent, parseFixture(json, String(file)));

  const { session, turns, calls, changes } = result;
  const failures = result.break ? [result.break] : options.strict ? changes : [];
  if (failures.length === 0) return { turns, calls, changes };
  const lines = failures.map((failure) => describeDifference(failure, session));
  const advice = "If that is meant, save a session of today's agent in its place.";
  throw new WakeloopError("E_REPLAY", [`The agent no longer does as in ${file}.`, ...lines, advice].join("\n"));
}
