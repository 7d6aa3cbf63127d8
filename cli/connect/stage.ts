import { notDeployed, readResources } from "../../infra/account/deployed.ts";
import { findOperator } from "../../infra/account/operator.ts";
import { Vault } from "../../infra/account/vault.ts";
import type { Channel } from "../../shared/agent/channel.ts";
import type { Agent } from "../../shared/agent/define-agent.ts";
import type { Environment } from "../../shared/agent/model-settings.ts";
import { WakeloopError } from "../../shared/base/errors.ts";
import { commandFor, type Target } from "../deploy/target.ts";

/** A stage's address and secrets. This machine's may be another bot's, or make it refuse every webhook. */
export async function readStage(
  agent: Agent,
  channel: Channel,
  target: Target,
): Promise<{ url: string; values: Environment }> {
  const [operator, stage] = [await findOperator(), { agent: agent.name, stage: target.stage }];
  const url = (await readResources(operator, stage))?.url;
  if (url === undefined) throw notDeployed(operator, stage);
  const { secrets } = await new Vault(operator, agent, target.stage).read(process.env);
  const values = Object.fromEntries(secrets.map(({ name, stored }) => [name, stored]));
  for (const { secretName } of Object.values({ ...channel.secrets.courier, ...channel.secrets.receiver })) {
    if (values[secretName] !== undefined) continue;
    const next = commandFor(target, `secrets set ${secretName}`);
    throw new WakeloopError("E_SECRET_MISSING", `The stage "${target.stage}" lacks ${secretName}. Run "${next}".`);
  }
  return { url, values };
}
