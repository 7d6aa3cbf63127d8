import { type Agent, modelsOf, toolsOf } from "../shared/agent/define-agent.ts";
import type { Tool } from "../shared/agent/define-tool.ts";
import { embeddingModelOf } from "../shared/agent/embed-options.ts";
import type { ModelOptions } from "../shared/agent/model-options.ts";
import { authenticationOf, type Environment } from "../shared/agent/model-settings.ts";
import type { Secret } from "../shared/agent/secret.ts";
import { familyOf } from "../shared/agent/subagents.ts";
import { telemetrySettings } from "../shared/agent/telemetry.ts";
import { speechModelOf } from "../shared/agent/transcribe-options.ts";
import type { Ports, SecretKind } from "../shared/base/ports.ts";

export interface DeclaredSecret {
  kind: SecretKind;
  name: string;
  isOptional: boolean;
}

/** Those that belong in Parameter Store. A worker's stay on its own machine. */
export function deployedSecretsOf(agent: Agent, env: Environment): DeclaredSecret[] {
  return secretsOf(agent, env, ({ runOn }) => runOn === undefined);
}

/** Their values, in `env` and on the host of `ports`, for concealing them. */
export async function secretValues(ports: Ports, agent: Agent, env: Environment): Promise<Record<string, string>> {
  const values = await Promise.all(
    secretsOf(agent, env).map(async ({ kind, name }) => [env[name]?.trim(), await ports.secrets.get(kind, name)]),
  );
  return Object.fromEntries(values.flat().flatMap((value, index) => (value ? [[index, value]] : [])));
}

/** Every secret that an agent's functions may read. */
export function secretsOf(
  agent: Agent,
  env: Environment,
  counts: (tool: Tool) => boolean = () => true,
): DeclaredSecret[] {
  const declare = (kind: SecretKind, secrets: Secret[], isOptional = false): DeclaredSecret[] =>
    secrets.map(({ secretName }) => ({ kind, name: secretName, isOptional }));
  const keyOf = (kind: SecretKind, model: ModelOptions | undefined): DeclaredSecret[] => {
    const how = model && authenticationOf(model, env);
    return how?.kind === "key" && typeof how.key === "object" ? declare(kind, [how.key], how.isOptional) : [];
  };
  const headers = telemetrySettings(env)?.headersSecret;
  const all = [
    ...modelsOf(agent).flatMap((model) => keyOf("model", model)),
    ...keyOf("model", speechModelOf(agent)),
    ...agent.channels.flatMap(({ secrets }) => [
      ...declare("webhook", Object.values(secrets.receiver)),
      ...declare("channel", Object.values(secrets.courier)),
    ]),
    ...declare(
      "tool",
      [...toolsOf(agent).filter(counts), ...agent.heartbeats.map(({ options }) => options)].flatMap(
        ({ secrets = {} }) => Object.values(secrets),
      ),
    ),
    ...declare(
      "webhook",
      agent.triggers.flatMap(({ options }) => options.secret ?? []),
    ),
    ...familyOf(agent).flatMap(({ hooks: { onMessage, afterTool, secrets = {} } }) => [
      ...declare("model", Object.values(secrets)),
      ...declare("tool", onMessage || afterTool ? Object.values(secrets) : []),
    ]),
    ...keyOf("tool", embeddingModelOf(agent, env)),
    ...(["model", "tool"] as const).flatMap((kind) => (headers ? { kind, name: headers, isOptional: false } : [])),
  ];
  return all.filter(
    (one, index) => all.findIndex((other) => other.kind === one.kind && other.name === one.name) === index,
  );
}
