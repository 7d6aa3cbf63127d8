import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type App, CfnOutput, Stack } from "aws-cdk-lib";
import { modelsOf } from "../../shared/agent/define-agent.ts";
import { WakeloopError } from "../../shared/errors.ts";
import { embeddingModelOf } from "../../shared/model/embed-options.ts";
import { addressOf, authenticationOf, type Environment } from "../../shared/model/settings.ts";
import { standingSchedules } from "../../shared/schedules/standing.ts";
import { parameterPath } from "../deployed.ts";
import type { Project } from "../project/load-agent.ts";
import { secretsOf } from "../secrets.ts";
import { type FunctionName, settingsOf, workersOf } from "../settings.ts";
import { bundleFunction } from "./bundle.ts";
import { AgentResources } from "./construct.ts";

export interface Synthesis {
  template: string;
  /** The Parameter Store names that the functions read. */
  parameters: string[];
  warnings: string[];
}

const STAGE = "dev";

/** Adds the agent's stack to `app` and writes the cloud assembly. It needs no account and makes no request. */
export async function synthesize(app: App, project: Project, env: Environment): Promise<Synthesis> {
  const { agent } = project;
  const stranded = agent.tools.find(({ localOnly, runOn }) => localOnly !== undefined && runOn === undefined);
  if (stranded !== undefined) {
    throw new WakeloopError(
      "E_LOCAL_ONLY",
      `${stranded.name} cannot run on Lambda (${stranded.localOnly}). Add runOn: "laptop" to its options, and run "wakeloop worker laptop" on your machine.`,
    );
  }
  const root = await mkdtemp(join(tmpdir(), "wakeloop-"));
  try {
    const bundle = (name: FunctionName): Promise<string> => bundleFunction(name, project, root);
    const code = {
      webhook: await bundle("webhook"),
      step: await bundle("step"),
      tool: await bundle("tool"),
      heartbeat: await bundle("heartbeat"),
    };
    const secretsPath = parameterPath(agent.name, STAGE);
    const variables = (...names: string[]): Record<string, string> =>
      Object.fromEntries(names.flatMap((name) => (env[name] ? [[name, env[name]]] : [])));
    const modelEnvironment = {
      step: variables("OPENAI_MODEL", "OPENAI_BASE_URL"),
      tool: embeddingModelOf(agent, env) && variables("OPENAI_EMBEDDING_MODEL", "OPENAI_BASE_URL"),
    };
    const stack = new Stack(app, `wakeloop-${agent.name.replaceAll("_", "-")}-${STAGE}`);
    const props = {
      agentName: agent.name,
      settings: settingsOf(agent),
      code,
      secretsPath,
      standing: standingSchedules(agent),
      workers: workersOf(agent),
      modelEnvironment,
      bedrock: bedrockEndpoints(project, env),
    };
    const { url, workerPolicy } = new AgentResources(stack, "Agent", props);
    new CfnOutput(stack, "Url", { value: url });
    if (workerPolicy !== undefined) new CfnOutput(stack, "WorkerPolicy", { value: workerPolicy.managedPolicyArn });
    return {
      template: app.synth().getStackArtifact(stack.artifactId).templateFullPath,
      parameters: secretsOf({ ...agent, tools: agent.tools.filter(({ runOn }) => runOn === undefined) }, env).map(
        ({ kind, name }) => `${secretsPath}/${kind}/${name}`,
      ),
      warnings: warningsFor(project, env),
    };
  } finally {
    await rm(root, { recursive: true, force: true });
  }
}

function bedrockEndpoints({ agent }: Project, env: Environment): ("runtime" | "mantle")[] {
  const signed = modelsOf(agent).filter((model) => authenticationOf(model, env).kind === "aws");
  return [
    ...new Set(signed.map((model) => (addressOf(model, env).includes("//bedrock-mantle.") ? "mantle" : "runtime"))),
  ];
}

function warningsFor({ agent }: Project, env: Environment): string[] {
  return [
    !(agent.model.id ?? env.OPENAI_MODEL) &&
      "No model is named, and the demo model is not deployed. Set OPENAI_MODEL or model.id.",
    [...modelsOf(agent), embeddingModelOf(agent, env)].some(
      (model) => model && /\/\/(localhost|127\.)/.test(addressOf(model, env)),
    ) && "A model is on this machine, where Lambda cannot reach it. Set its baseUrl.",
    agent.channels.length === 0 && "The agent has no channel, so nobody could reach it. Add http({ token }).",
  ].filter((warning) => warning !== false);
}
