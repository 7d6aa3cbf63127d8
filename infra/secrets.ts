import { type Agent, modelsOf } from "../shared/agent/define-agent.ts";
import type { Secret } from "../shared/agent/secret.ts";
import { authenticationOf, type Environment } from "../shared/model/settings.ts";
import type { SecretKind } from "../shared/ports.ts";

export interface DeclaredSecret {
  kind: SecretKind;
  name: string;
  isOptional: boolean;
}

/** Every secret that an agent's functions may read. */
export function secretsOf(agent: Agent, env: Environment): DeclaredSecret[] {
  const declare = (kind: SecretKind, secrets: Secret[], isOptional = false): DeclaredSecret[] =>
    secrets.map(({ secretName }) => ({ kind, name: secretName, isOptional }));
  const keys = modelsOf(agent).map((model) => authenticationOf(model, env));
  const all = [
    ...keys.flatMap((how) =>
      how.kind === "key" && typeof how.key === "object" ? declare("model", [how.key], how.isOptional) : [],
    ),
    ...agent.channels.flatMap(({ secrets }) => [
      ...declare("webhook", Object.values(secrets.receiver)),
      ...declare("channel", Object.values(secrets.courier)),
    ]),
    ...declare(
      "tool",
      [...agent.tools, ...agent.heartbeats.map(({ options }) => options)].flatMap(({ secrets = {} }) =>
        Object.values(secrets),
      ),
    ),
  ];
  return all.filter(
    (one, index) => all.findIndex((other) => other.kind === one.kind && other.name === one.name) === index,
  );
}
