import { bedrockEndpoint } from "../../shared/agent/bedrock.ts";
import { type Agent, modelsOf, toolsOf } from "../../shared/agent/define-agent.ts";
import { checkEmbeds, embeddingModelOf } from "../../shared/agent/embed-options.ts";
import { aWebAddress } from "../../shared/agent/model-options.ts";
import {
  addressOf,
  apiOf,
  authenticationOf,
  checkReachable,
  type Environment,
} from "../../shared/agent/model-settings.ts";
import type { Api } from "../../shared/agent/providers.ts";
import { familyOf } from "../../shared/agent/subagents.ts";
import { telemetrySettings, telemetryVariables } from "../../shared/agent/telemetry.ts";
import { checkTranscribes, speechModelOf } from "../../shared/agent/transcribe-options.ts";
import { WakeloopError } from "../../shared/base/errors.ts";
import type { ScheduleDefinition } from "../../shared/base/ports.ts";
import { standingSchedules } from "../../shared/runtime/schedules/deployed-schedules.ts";
import type { Project } from "../project/load-agent.ts";
import { type FunctionName, type Settings, settingsOf, workersOf } from "../settings.ts";
import { bundleFunction } from "./bundle.ts";
import { checkLoads } from "./load-check.ts";

/** All that a stack needs to know of an agent. It is plain data, so another process can draw it up. */
export interface Blueprint {
  agentName: string;
  settings: Settings;
  /** The folder that holds each function's bundle. */
  code: Record<FunctionName, string>;
  standing: ScheduleDefinition[];
  /** For each trigger that listens on EventBridge, its pattern as JSON. */
  rules: { trigger: string; pattern: string }[];
  workers: string[];
  channels: string[];
  /** Where each function's model is, and how much it logs. Never a key. */
  environment: Record<FunctionName, Record<string, string>>;
  /** The models for which `step` signs its requests. */
  bedrock: BedrockModel[];
  warnings: string[];
}

export interface BedrockModel {
  id: string;
  api: Api;
  endpoint: "runtime" | "mantle";
  /** Undefined for the stack's own. */
  region: string | undefined;
}

/** Their queues' addresses must fit in one IAM policy. */
const WORKERS_MAX = 8;

/** Bundles the four functions into `folder`, and loads each. `addedEnv` is what a stack may give them besides. */
export async function drawBlueprint(
  project: Project,
  env: Environment,
  folder: string,
  addedEnv: Environment = {},
): Promise<Blueprint> {
  const { agent } = project;
  checkRunsOnLambda(agent);
  for (const model of modelsOf(agent)) checkReachable(model, env);
  const embedding = embeddingModelOf(agent, env);
  if (embedding !== undefined) checkEmbeds(embedding, env);
  checkTranscribes(speechModelOf(agent), env);
  // It goes into the template, where a password must not.
  if (env.OPENAI_BASE_URL && !aWebAddress.test(env.OPENAI_BASE_URL))
    throw new WakeloopError("E_MODEL_URL", `OPENAI_BASE_URL must be ${aWebAddress.expected}.`);
  const { code, warnings } = await buildFunctions(project, env, folder, addedEnv);
  return {
    agentName: agent.name,
    settings: settingsOf(agent),
    code,
    standing: standingSchedules(agent),
    rules: agent.triggers.flatMap(({ name, options: { eventPattern } }) =>
      eventPattern ? { trigger: name, pattern: JSON.stringify(eventPattern) } : [],
    ),
    workers: workersOf(agent),
    channels: agent.channels.map(({ name }) => name),
    environment: environmentOf(agent, env),
    bedrock: bedrockModelsOf(agent, env),
    warnings: [...modelProblems(agent, env), ...cautions(agent, env), ...warnings],
  };
}

export function bedrockModelsOf(agent: Agent, env: Environment): BedrockModel[] {
  return modelsOf(agent).flatMap((model) => {
    const id = model.id ?? env.OPENAI_MODEL;
    if (!id || authenticationOf(model, env).kind !== "aws") return [];
    return { id, api: apiOf(model, env), ...bedrockEndpoint(addressOf(model, env)) };
  });
}

export async function buildFunctions(
  project: Project,
  env: Environment,
  folder: string,
  addedEnv: Environment = {},
): Promise<Pick<Blueprint, "code" | "warnings">> {
  const [environment, hasWorkers] = [environmentOf(project.agent, env), workersOf(project.agent).length > 0];
  const warnings = new Set<string>();
  const build = async (name: FunctionName): Promise<string> => {
    const bundle = await bundleFunction(name, project, folder);
    for (const warning of await checkLoads(name, bundle, { env: { ...addedEnv, ...environment[name] }, hasWorkers }))
      warnings.add(warning);
    return bundle.folder;
  };
  const builds = [build("webhook"), build("step"), build("tool"), build("heartbeat")] as const;
  // None may still be writing when the folder is removed.
  await Promise.allSettled(builds);
  const [webhook, step, tool, heartbeat] = await Promise.all(builds);
  return { code: { webhook, step, tool, heartbeat }, warnings: [...warnings].sort() };
}

function environmentOf(agent: Agent, env: Environment): Blueprint["environment"] {
  const variables = (...names: string[]): Record<string, string> =>
    Object.fromEntries([...names, "WAKELOOP_LOG"].flatMap((name) => (env[name] ? [[name, env[name]]] : [])));
  const telemetry = isLocal(telemetrySettings(env)?.url ?? "") ? {} : telemetryVariables(env);
  const embedding = embeddingModelOf(agent, env) ? ["OPENAI_EMBEDDING_MODEL", "OPENAI_BASE_URL"] : [];
  return {
    webhook: { ...variables(), ...telemetry },
    step: { ...variables("OPENAI_MODEL", "OPENAI_BASE_URL"), ...telemetry },
    tool: { ...variables(...embedding), ...telemetry },
    heartbeat: variables(),
  };
}

export function checkRunsOnLambda(agent: Agent): void {
  if (workersOf(agent).length > WORKERS_MAX)
    throw new WakeloopError(
      "E_DEFINITION",
      `The agent's tools name over ${WORKERS_MAX} workers. Let some share a runOn.`,
    );
  const stranded = toolsOf(agent).find(({ localOnly, runOn }) => localOnly !== undefined && runOn === undefined);
  if (stranded === undefined) return;
  throw new WakeloopError(
    "E_LOCAL_ONLY",
    `${stranded.name} cannot run on Lambda (${stranded.localOnly}). Add runOn: "laptop" to its options, and run "wakeloop worker laptop" on your machine.`,
  );
}

function isLocal(address: string): boolean {
  return /\/\/(localhost[:/]|localhost$|127\.|0\.0\.0\.0|\[::1\])/i.test(address);
}

/** Why the deployed agent could answer nobody. */
export function modelProblems(agent: Agent, env: Environment): string[] {
  return [
    familyOf(agent).some(({ model }) => !(model.id ?? env.OPENAI_MODEL)) &&
      "No model is named, and the demo model is not deployed. Set OPENAI_MODEL or model.id.",
    [...modelsOf(agent), embeddingModelOf(agent, env), speechModelOf(agent)].some(
      (model) => model && isLocal(addressOf(model, env)),
    ) && "A model is on this machine, where Lambda cannot reach it. Set its baseUrl.",
  ].filter((problem) => problem !== false);
}

/** What deploys, and is probably not meant. */
export function cautions(agent: Agent, env: Environment): string[] {
  return [
    agent.channels.length + agent.triggers.length === 0 &&
      "The agent has no channel, so nobody could reach it. Add http({ token }).",
    [...modelsOf(agent), agent.embeddingModel, agent.transcriptionModel].some(
      (model) => typeof model?.apiKey === "string",
    ) && 'A model\'s apiKey is a plain string, which ends up in the deployed code. Use secret("NAME").',
    isLocal(telemetrySettings(env)?.url ?? "") &&
      "The collector for traces is on this machine, where Lambda cannot reach it, so the stage is not traced.",
    Boolean(env.OPENAI_BASE_URL?.includes("?")) &&
      "OPENAI_BASE_URL has a query, which ends up in the template. If that holds a key, put it in OPENAI_API_KEY.",
  ].filter((caution) => caution !== false);
}
