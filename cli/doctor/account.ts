import type { Operator } from "../../infra/account/operator.ts";
import { concurrencyCap, concurrencyQuota, isBootstrapped } from "../../infra/account/readiness.ts";
import type { StageSecret } from "../../infra/account/vault.ts";
import type { Agent } from "../../shared/agent/define-agent.ts";
import { conceal } from "../../shared/base/text/conceal.ts";
import { render } from "../../shared/base/text/render.ts";
import { type Platform, platformsOf } from "../connect/platforms.ts";
import { commandFor, connectCommandFor, type Target } from "../deploy/target.ts";
import { fail, ok, type Verdict, warn } from "./finding.ts";

// The checks of an AWS account, and of what is deployed in it.

const HEALTH_MS = 15_000;

export async function checkBootstrap(operator: Operator): Promise<Verdict> {
  return (await isBootstrapped(operator))
    ? ok(`${operator.region} is ready for CDK.`)
    : warn(`${operator.region} is not bootstrapped for CDK. "wakeloop deploy" offers to do that.`);
}

export async function checkQuota(operator: Operator): Promise<Verdict> {
  const quota = await concurrencyQuota(operator);
  const [text, cap] = [`Lambda runs ${quota} functions at once`, concurrencyCap(quota)];
  return cap === undefined
    ? ok(`${text}.`)
    : warn(
        `${text}, so "wakeloop deploy" caps steps at ${cap}. Ask for more in Service Quotas, under Concurrent executions.`,
      );
}

export function checkStageSecrets(secrets: readonly StageSecret[], target: Target): Verdict {
  const lacking = secrets.filter(({ isComplete, isOptional, stored }) => !isComplete && !(isOptional && !stored));
  return lacking.length === 0
    ? ok(`The stage "${target.stage}" has all that the agent needs.`)
    : fail(
        `The stage "${target.stage}" lacks ${lacking.map(({ name }) => name).join(", ")}. Run "${commandFor(target, "secrets push")}".`,
      );
}

export async function checkWebhooks(
  agent: Agent,
  url: string,
  secrets: readonly StageSecret[],
  target: Target,
): Promise<Verdict[]> {
  const values = Object.fromEntries(secrets.map(({ name, stored }) => [name, stored]));
  const platforms = await platformsOf(agent, url, values, () => Promise.reject(new Error("it needs an answer")));
  return Promise.all([checkHealth(url), ...platforms.map((platform) => checkPlatform(platform, target))]);
}

async function checkHealth(url: string): Promise<Verdict> {
  const problem = await fetch(new URL("health", url), { signal: AbortSignal.timeout(HEALTH_MS) }).then(
    ({ status }) => (status === 200 ? undefined : `answers ${status}`),
    (error: unknown) => `does not answer (${render(error)})`,
  );
  return problem === undefined
    ? ok(`${url} answers.`)
    : fail(`${url} ${problem}. Read the webhook function's log, or deploy again.`);
}

async function checkPlatform({ name, connector, setup }: Platform, target: Target): Promise<Verdict> {
  const { webhookUrl, secrets } = setup;
  const again = `Run "${connectCommandFor(target, name)}".`;
  if (connector === undefined) return warn(`${name} is a channel of your own. See that it points at ${webhookUrl}.`);
  try {
    await connector.check(setup);
    const registered = await connector.registered?.(setup);
    if (registered === undefined)
      return ok(`${name} accepts the secrets. It does not say where it sends, which should be ${webhookUrl}.`);
    if (registered.url !== webhookUrl) return fail(`${name} sends to ${registered.url || "no address"}. ${again}`);
    return registered.problem === undefined
      ? ok(`${name} sends to ${webhookUrl}.`)
      : warn(`${name} could not deliver lately (${registered.problem}). If that goes on: ${again}`);
  } catch (error) {
    const reason = conceal(render(error), secrets).replace(/\.$/, "");
    return fail(
      `${name} was not checked: ${reason}. Mend its secrets with "${commandFor(target, "secrets set NAME")}".`,
    );
  }
}
