import { findOperator } from "../../infra/account/operator.ts";
import { cautions, checkRunsOnLambda, modelProblems } from "../../infra/cdk/blueprint.ts";
import type { Project } from "../../infra/project/load-agent.ts";
import { secretsOf } from "../../infra/secrets.ts";
import { alarmEmailIn } from "../../infra/stage.ts";
import { type Agent, modelsOf } from "../../shared/agent/define-agent.ts";
import type { ModelConfig } from "../../shared/agent/model-options.ts";
import { modelSettings, namesProvider } from "../../shared/agent/model-settings.ts";
import { familyOf } from "../../shared/agent/subagents.ts";
import { checkTranscribes, speechModelOf } from "../../shared/agent/transcribe-options.ts";
import { bedrockSigner } from "../../shared/aws/bedrock.ts";
import { count } from "../../shared/base/text/cut.ts";
import { systemClock } from "../../shared/base/time/clock.ts";
import { modelClient } from "../../shared/models/client.ts";
import { MemoryBlobs } from "../../shared/storage/memory.ts";
import { adviceOn } from "./advice.ts";
import { fail, ok, reasonOf, type Verdict, warn } from "./finding.ts";

// The checks that need no AWS account.

const MODEL_MS = 60_000;

export function checkNode(version: string): Verdict {
  const [major = 0, minor = 0] = version.split(".").map(Number);
  return major > 20 || (major === 20 && minor >= 19)
    ? ok(version)
    : fail(`${version} is too old. Install 20.19 or later.`);
}

export function checkConfiguration({ agent }: Project, forAws: (text: string) => Verdict): Verdict[] {
  const obstacles = [
    () => checkRunsOnLambda(agent),
    () => alarmEmailIn(process.env),
    () => checkTranscribes(speechModelOf(agent), process.env),
  ].flatMap((check) => {
    try {
      check();
      return [];
    } catch (error) {
      return reasonOf(error);
    }
  });
  const parts = [count(agent.tools.length, "tool"), count(agent.channels.length, "channel")];
  const [subagents, triggers] = [familyOf(agent).length - 1, agent.triggers.length];
  if (subagents > 0) parts.push(count(subagents, "sub-agent"));
  if (triggers > 0) parts.push(count(triggers, "trigger"));
  return [
    ok(`${agent.name} loads, with ${parts.join(", ")} and ${count(agent.heartbeats.length, "heartbeat")}.`),
    ...[...obstacles, ...modelProblems(agent, process.env)].map((text) => forAws(`To deploy: ${text}`)),
    ...cautions(agent, process.env).map(warn),
  ];
}

export function checkLocalSecrets(agent: Agent, ifMissing: (text: string) => Verdict): Verdict {
  const isDemo = !namesProvider(agent.model, process.env);
  const needed = secretsOf(agent, process.env).filter(
    ({ kind, name, isOptional }) => !isOptional && !(isDemo && kind === "model" && name === "OPENAI_API_KEY"),
  );
  const missing = new Set(needed.map(({ name }) => name).filter((name) => !process.env[name]?.trim()));
  return missing.size === 0
    ? ok("This machine has all that the agent needs.")
    : ifMissing(
        `This machine lacks ${[...missing].join(", ")}. Add to .env, or for a platform run "wakeloop connect".`,
      );
}

/** Asks each model for one word, as `step` would, the sub-agents' too. */
export async function checkModels(agent: Agent): Promise<Verdict[]> {
  const { env } = process;
  const isDemo = !namesProvider(agent.model, env);
  const models = [...new Set(modelsOf(agent))].filter((model) => !isDemo || namesProvider(model, env));
  return [
    ...(isDemo ? [warn("None is named, so the demo answers. Set OPENAI_MODEL and OPENAI_API_KEY in .env.")] : []),
    ...(await Promise.all(models.map((model) => checkModel(model).catch((error: unknown) => fail(reasonOf(error)))))),
  ];
}

async function checkModel(config: ModelConfig): Promise<Verdict> {
  const { env } = process;
  const settings = modelSettings(config, env);
  const model = modelClient(() => settings, {
    secrets: { get: async (_kind, name) => env[name]?.trim() || undefined },
    clock: systemClock,
    blobs: new MemoryBlobs(),
    sign: bedrockSigner({
      env: { AWS_REGION: "us-east-1", ...env },
      warn() {},
      modelCredentials: async () => (await findOperator()).credentials(),
    }),
  });
  const result = await model(
    { purpose: "ask", system: "Answer in one word.", messages: [{ role: "user", text: "Ready?" }], tools: [] },
    { role: "model", cacheKey: "doctor", isPlain: false, signal: AbortSignal.timeout(MODEL_MS) },
  );
  const name = `${settings.id} at ${new URL(settings.baseUrl).host}`;
  if (result.kind === "reply") return ok(`${name} answers.`);
  const mend = result.reason.startsWith("E_") ? "" : ` ${adviceOn(result, settings)}`;
  return fail(`${name} does not answer: ${reasonOf(result.reason).replace(/\.?$/, ".")}${mend}`);
}
