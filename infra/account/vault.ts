import type { Agent } from "../../shared/agent/define-agent.ts";
import type { Environment } from "../../shared/agent/model-settings.ts";
import { WakeloopError } from "../../shared/base/errors.ts";
import type { SecretKind } from "../../shared/base/ports.ts";
import { deployedSecretsOf } from "../secrets.ts";
import { parameterPath } from "../stage.ts";
import type { Operator } from "./operator.ts";
import { Parameters } from "./parameters.ts";

/** One secret of a stage. It is stored once for each kind, since that is how a policy tells who may read it. */
export interface StageSecret {
  name: string;
  kinds: SecretKind[];
  isOptional: boolean;
  /** The value in Parameter Store, under at least one of its kinds. */
  stored: string | undefined;
  /** Whether every kind has that value. */
  isComplete: boolean;
  changedAt: Date | undefined;
  /** The value on this machine. */
  local: string | undefined;
}

/** A larger one needs the advanced tier, which is billed by the hour. */
const VALUE_BYTES_MAX = 4096;

export function checkFits(name: string, value: string): void {
  if (Buffer.byteLength(value) <= VALUE_BYTES_MAX) return;
  throw new WakeloopError(
    "E_SECRET_INVALID",
    `${name} is over ${VALUE_BYTES_MAX} bytes, which is all that a free parameter holds. Split it, or let the tool fetch it.`,
  );
}

/** A stage's secrets in Parameter Store. */
export class Vault {
  readonly #parameters: Parameters;
  readonly #agent: Agent;
  readonly #path: string;

  constructor(operator: Operator, agent: Agent, stage: string) {
    this.#parameters = new Parameters(operator);
    this.#agent = agent;
    this.#path = parameterPath({ agent: agent.name, stage });
  }

  /** `leftovers` are the parameters of secrets that the agent no longer names. */
  async read(env: Environment): Promise<{ secrets: StageSecret[]; leftovers: string[] }> {
    const [declared, found] = [deployedSecretsOf(this.#agent, env), await this.#parameters.under(this.#path)];
    const secrets = [...new Set(declared.map(({ name }) => name))].map((name): StageSecret => {
      const uses = declared.filter((use) => use.name === name);
      const copies = uses.map(({ kind }) => found.get(`${kind}/${name}`));
      const [newest] = copies
        .filter((copy) => copy !== undefined)
        .sort((a, b) => Number(b.changedAt) - Number(a.changedAt));
      return {
        name,
        kinds: uses.map(({ kind }) => kind),
        isOptional: uses.every(({ isOptional }) => isOptional),
        stored: newest?.value,
        isComplete: copies.every((copy) => copy !== undefined && copy.value === newest?.value),
        changedAt: newest?.changedAt,
        local: env[name]?.trim() || undefined,
      };
    });
    const isLeftover = (key: string): boolean =>
      key.includes("/") && !declared.some(({ kind, name }) => key === `${kind}/${name}`);
    return { secrets, leftovers: [...found.keys()].filter(isLeftover).map((key) => `${this.#path}/${key}`) };
  }

  async store({ name, kinds }: StageSecret, value: string): Promise<void> {
    checkFits(name, value);
    for (const kind of kinds) await this.#parameters.put(`${this.#path}/${kind}/${name}`, value, "SecureString");
  }
}
