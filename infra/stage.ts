import type { Environment } from "../shared/agent/model-settings.ts";
import { WakeloopError } from "../shared/base/errors.ts";
import { matching, type Rule } from "../shared/base/options.ts";
import { hash } from "../shared/storage/keys.ts";

// The names of one deployment of an agent. Users' accounts hold them, so they never change.

export const DEFAULT_STAGE = "dev";

export const aStage: Rule = matching(
  /^[a-z0-9][a-z0-9-]{0,31}$/,
  'up to 32 small letters, digits and "-", as in "prod"',
);
export const anEmail: Rule = matching(/^[^\s@,;<>]+@[^\s@,;<>]+\.[^\s@,;<>]+$/, "one e-mail address");

export interface Stage {
  agent: string;
  stage: string;
}

export function checkStage(stage: string): string {
  if (aStage.test(stage)) return stage;
  throw new WakeloopError("E_USAGE", `${JSON.stringify(stage)} cannot name a stage. Use ${aStage.expected}.`);
}

export function alarmEmailIn(env: Environment): string | undefined {
  const address = env.WAKELOOP_ALARM_EMAIL?.trim() || undefined;
  if (address === undefined || anEmail.test(address)) return address;
  throw new WakeloopError("E_USAGE", `WAKELOOP_ALARM_EMAIL is not ${anEmail.expected}. Correct it, or leave it empty.`);
}

export function stackName({ agent, stage }: Stage): string {
  return `wakeloop-${agent.replaceAll("_", "-")}-${stage}`;
}

/** Under it are the secrets, by kind, and `resources`, which says where the stack's parts are. */
export function parameterPath({ agent, stage }: Stage): string {
  return `/wakeloop/${agent}/${stage}`;
}

/** CloudFormation knows a schedule by its name alone, so two stacks cannot both have a `sweep`, even in two groups. */
export function deployedScheduleName(name: string, path: string): string {
  return `${name.slice(0, 55)}-${hash(path, name).slice(0, 8)}`;
}
