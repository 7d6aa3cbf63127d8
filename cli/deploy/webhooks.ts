import type { Resources } from "../../infra/account/deployed.ts";
import type { StageSecret } from "../../infra/account/vault.ts";
import type { Agent } from "../../shared/agent/define-agent.ts";
import { messageOf } from "../../shared/base/errors.ts";
import { conceal } from "../../shared/base/text/conceal.ts";
import { platformsOf } from "../connect/platforms.ts";
import type { Questions } from "../questions.ts";
import { tell } from "../terminal.ts";
import { connectCommandFor, type Target } from "./target.ts";

interface Deployment {
  agent: Agent;
  target: Target;
  url: string;
  secrets: readonly StageSecret[];
  /** The stage as it was before. */
  earlier: Resources | undefined;
  /** Undefined where nobody is to be asked. */
  ask: Questions["ask"] | undefined;
}

class NobodyToAsk extends Error {}

/** Points each platform at the stage, with the stage's own secrets. False if one refused. */
export async function registerWebhooks({ agent, url, secrets, earlier, ask, target }: Deployment): Promise<boolean> {
  const values = Object.fromEntries(secrets.map(({ name, stored }) => [name, stored]));
  const orNobody = ask ?? (() => Promise.reject(new NobodyToAsk()));
  let isDone = true;
  for (const { name, connector, setup } of await platformsOf(agent, url, values, orNobody)) {
    const isKnown = earlier?.url === url && earlier.channels?.includes(name);
    const byHand = `Run: ${connectCommandFor(target, name)}`;
    if (connector === undefined) {
      if (!isKnown) tell(`Point ${name} at ${setup.webhookUrl}.`);
      continue;
    }
    if (connector.needsPerson && isKnown) {
      // The deploy that added it may have been interrupted, or had nobody to ask.
      tell(`${name} is left as it is. Is it not connected yet? ${byHand}`);
      continue;
    }
    try {
      if (connector.needsPerson && connector.prepare) tell(connector.prepare(setup));
      tell(await connector.register(setup));
    } catch (error) {
      if (error instanceof NobodyToAsk) tell(`The ${name} webhook needs an answer from you. ${byHand}`);
      else tell(`The ${name} webhook was not registered: ${conceal(messageOf(error), setup.secrets)}\n${byHand}`);
      isDone &&= error instanceof NobodyToAsk;
    }
  }
  return isDone;
}
