import { dropStaleNote, rearmReminders } from "../../infra/account/data.ts";
import { type Resources, readResources } from "../../infra/account/deployed.ts";
import { findOperator } from "../../infra/account/operator.ts";
import { identify, isBootstrapped, regionProblem } from "../../infra/account/readiness.ts";
import { hasOwnStack } from "../../infra/account/stack.ts";
import { cdk, inScratchFolder } from "../../infra/account/toolkit.ts";
import { Vault } from "../../infra/account/vault.ts";
import { checkRunsOnLambda, modelProblems } from "../../infra/cdk/blueprint.ts";
import { loadProject } from "../../infra/project/load-agent.ts";
import { workersOf } from "../../infra/settings.ts";
import { alarmEmailIn } from "../../infra/stage.ts";
import type { Agent } from "../../shared/agent/define-agent.ts";
import { messageOf, WakeloopError } from "../../shared/base/errors.ts";
import { count } from "../../shared/base/text/cut.ts";
import { askOnce, confirm } from "../consent.ts";
import { answer, tell } from "../terminal.ts";
import { triggerDirections } from "../trigger-directions.ts";
import { type PlanOptions, plan } from "./plan.ts";
import { lackingSecrets, supplySecrets } from "./secrets.ts";
import { checkSessions } from "./sessions.ts";
import { commandFor, type Target } from "./target.ts";
import { registerWebhooks } from "./webhooks.ts";

export interface DeployOptions extends PlanOptions {
  yes?: boolean;
  webhooks: boolean;
  allowStranded?: boolean;
}

export async function deploy(options: DeployOptions): Promise<void> {
  const project = await loadProject(options.agent);
  const { agent } = project;
  const stage = { agent: agent.name, stage: options.stage };
  checkRunsOnLambda(agent);
  const [problem] = modelProblems(agent, process.env);
  if (problem !== undefined) throw new WakeloopError("E_NOT_READY", `${problem} Nothing was deployed.`);

  const operator = await findOperator();
  const doubt = regionProblem(operator.region);
  if (doubt !== undefined) tell(`Warning: ${doubt}`);
  const { account } = await identify(operator);
  tell(`Deploying ${agent.name}, stage "${stage.stage}", to the account ${account} in ${operator.region}.`);
  const earlier = (await hasOwnStack(operator, stage)) ? await readResources(operator, stage) : undefined;
  await checkSessions(operator, agent, earlier, options);
  const vault = new Vault(operator, agent, stage.stage);
  const lacking = await lackingSecrets(vault, project, options);
  const needsBootstrap = !(await isBootstrapped(operator));

  const { kept } = await inScratchFolder(async (folder) => {
    // All that can fail here, and each question, comes before the first change to the account.
    const planned = await plan(operator, project, options, folder);
    if (needsBootstrap) {
      await confirm(
        "CDK needs a bucket and some roles in this region, one of them an administrator's. Bootstrap it?",
        options.yes,
      );
    }
    if (lacking.length > 0)
      await confirm(`Store ${lacking.map(({ name }) => name).join(", ")} in Parameter Store?`, options.yes);

    if (needsBootstrap) await cdk(operator, folder, ["bootstrap", `aws://${account}/${operator.region}`]);
    await supplySecrets(vault, project, lacking);
    const older = (planned.kept?.table ?? planned.kept?.bucket) ? undefined : await dropStaleNote(operator, stage);
    if (older !== undefined)
      tell(
        `This stack does not use the table ${older.table} or the bucket ${older.bucket}, of an older one. If they still exist, they are yours to delete.`,
      );
    await cdk(operator, folder, ["deploy", "--app", ".", "--require-approval", "never"]);
    return planned;
  });

  const resources = await readResources(operator, stage);
  const url = resources?.url;
  if (resources === undefined || url === undefined)
    throw new WakeloopError("E_CDK", "The stack did not record its URL. Look at its events in CloudFormation.");
  if (kept?.table !== undefined) {
    // The stack is there, so the webhooks and the URL must follow even if this fails.
    try {
      tell(`${count(await rearmReminders(stage, tell), "reminder")} set again.`);
    } catch (error) {
      tell(`The reminders were not all set again, and the next deploy tries once more. ${messageOf(error)}`);
      process.exitCode = 1;
    }
  }
  if (options.webhooks) {
    const { secrets } = await vault.read(process.env);
    const ask = options.yes || !process.stdin.isTTY ? undefined : askOnce;
    if (!(await registerWebhooks({ agent, url, secrets, earlier, ask, target: options }))) process.exitCode = 1;
  }
  for (const line of nextSteps(agent, options, resources)) tell(line);
  answer(url);
}

function nextSteps(agent: Agent, target: Target, { url, workerPolicy }: Resources): string[] {
  const token = agent.channels.find(({ name }) => name === "http")?.secrets.receiver.token?.secretName;
  const address = `${url?.replace(/\/*$/, "")}/v1/sessions/demo/messages`;
  const workers = workersOf(agent).map((name) => `\n  npx ${commandFor(target, `worker ${name}`)}`);
  return [
    alarmEmailIn(process.env) === undefined
      ? "Alarms go to nobody. Set WAKELOOP_ALARM_EMAIL and deploy again to get them by mail."
      : `Alarms go to ${alarmEmailIn(process.env)}, once the subscription that AWS mails there is confirmed.`,
    workers.length > 0 &&
      `Some tools run on your machine. Keep this running there, with the rights of ${workerPolicy}:${workers.join("")}`,
    token !== undefined &&
      `Talk to it, with ${token} set in your shell:\n` +
        `  curl -H "Authorization: Bearer $${token}" -d '{"text":"Hello"}' ${address}\n` +
        `  curl -H "Authorization: Bearer $${token}" ${address}`,
    ...triggerDirections(agent, url ?? "", (words) => `npx wakeloop ${words} --stage ${target.stage}`),
    `${agent.name} is deployed at:`,
  ].filter((line) => line !== false);
}
