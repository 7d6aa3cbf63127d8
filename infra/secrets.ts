import type { Agent } from "../shared/agent/define-agent.ts";
import type { Secret } from "../shared/agent/secret.ts";
import { type Environment, keyOf } from "../shared/model/settings.ts";
import type { SecretKind } from "../shared/ports.ts";

export interface DeclaredSecret {
  kind: SecretKind;
  name: string;
  isOptional: boolean;
}

/** Every secret that an agent's functions may read. */
export function secretsOf(agent: Agent, env: Environment): DeclaredSecret[] {
  const declare = (kind: SecretKind, secrets: Secret[], isOptional = false): DeclaredSecret[] =>
    [...new Set(secrets.map(({ secretName }) => secretName))].map((name) => ({ kind, name, isOptional }));
  const { apiKey, isKeyOptional } = keyOf(agent.model, env);
  return [
    ...declare("model", typeof apiKey === "object" ? [apiKey] : [], isKeyOptional),
    ...declare(
      "channel",
      agent.channels.flatMap((channel) => Object.values(channel.secrets)),
    ),
    ...declare(
      "tool",
      agent.tools.flatMap((tool) => Object.values(tool.secrets)),
    ),
  ];
}
