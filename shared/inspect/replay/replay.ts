import type { Agent } from "../../agent/define-agent.ts";
import type { Ports } from "../../base/ports.ts";
import { turnConfig } from "../../engine/config.ts";
import type { Replay } from "./differences.ts";
import { type Frame, frameOf, sentLayout } from "./prompts.ts";
import { type Recording, readRecording } from "./recording.ts";
import { type ReplayOptions, SessionReplay } from "./session-replay.ts";

/** Runs today's agent against what the model and the tools said then. It asks no model, runs no tool and only reads. */
export async function replay(recording: Recording, agent: Agent, options: ReplayOptions = {}): Promise<Replay> {
  const result: Replay = { session: recording.logs[0].ref.session, turns: 0, calls: 0, changes: [] };
  for (const log of recording.logs) {
    await new SessionReplay(recording.ports, agent, log, options, result).run();
    if (result.break !== undefined) break;
  }
  return result;
}

export async function replaySession(ports: Ports, agent: Agent, session: string): Promise<Replay> {
  return replay(await readRecording(ports, agent.name, session), agent);
}

/** The frames of those prompts that an earlier version of the agent builds just as they were sent. */
export async function framesFrom(recording: Recording, earlier: Agent): Promise<Map<string, Frame>> {
  const frames = new Map<string, Frame>();
  await replay(recording, earlier, {
    onPrompt(agent, past) {
      const layout = sentLayout(turnConfig(agent, past.state), past);
      if (layout !== undefined) frames.set(past.event.request.digest, frameOf(layout));
    },
  });
  return frames;
}
