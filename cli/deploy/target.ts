import { DEFAULT_STAGE } from "../../infra/stage.ts";

/** The options that say which deployment a command is for. */
export interface Target {
  agent: string;
  stage: string;
}

/** A command for the person to type next. Without its flags it would act on another stage's secrets or data. */
export function commandFor({ agent, stage }: Target, words: string): string {
  const file = /^[\w./-]+$/.test(agent) ? agent : JSON.stringify(agent);
  return `wakeloop ${words}${agent === "agent.ts" ? "" : ` --agent ${file}`}${stage === DEFAULT_STAGE ? "" : ` --stage ${stage}`}`;
}

/** For `connect`, no stage means this machine. */
export function connectCommandFor(target: Target, platform: string): string {
  return `${commandFor({ ...target, stage: DEFAULT_STAGE }, `connect ${platform}`)} --stage ${target.stage}`;
}
