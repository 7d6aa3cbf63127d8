import { readResources } from "../../infra/account/deployed.ts";
import { findOperator, type Operator } from "../../infra/account/operator.ts";
import { identify, regionProblem } from "../../infra/account/readiness.ts";
import { Vault } from "../../infra/account/vault.ts";
import { loadProject, type Project } from "../../infra/project/load-agent.ts";
import { DEFAULT_STAGE } from "../../infra/stage.ts";
import { commandFor } from "../deploy/target.ts";
import { answer } from "../terminal.ts";
import { checkBootstrap, checkQuota, checkStageSecrets, checkWebhooks } from "./account.ts";
import { checkBundles } from "./bundles.ts";
import { type Finding, fail, ok, reasonOf, skip, type Verdict, warn } from "./finding.ts";
import { checkConfiguration, checkLocalSecrets, checkModels, checkNode } from "./machine.ts";

export interface DoctorOptions {
  agent: string;
  /** Naming one means that AWS matters: what stands in its way then fails, where it would only warn. */
  stage?: string;
  json?: boolean;
}

type Report = (
  check: Finding["check"],
  look: () => Verdict | Verdict[] | Promise<Verdict | Verdict[]>,
) => Promise<void>;

export async function doctor(options: DoctorOptions): Promise<void> {
  const findings: Finding[] = [];
  const report: Report = async (check, look) => {
    const verdicts = await Promise.resolve()
      .then(look)
      .catch((error: unknown) => fail(reasonOf(error)));
    for (const { status, text } of [verdicts].flat()) {
      findings.push({ check, status, text });
      if (!options.json) answer(`${status.padEnd(4)}  ${check.padEnd(13)}  ${text}`);
    }
  };
  await checkAccount(await checkMachine(options, report), options, report);
  if (options.json) answer(JSON.stringify(findings, null, 2));
  if (findings.some(({ status }) => status === "fail")) process.exitCode = 1;
}

async function checkMachine({ agent: file, stage }: DoctorOptions, report: Report): Promise<Project | undefined> {
  await report("Node", () => checkNode(process.versions.node));
  const loading = loadProject(file);
  await report("Configuration", async () => checkConfiguration(await loading, stage === undefined ? warn : fail));
  const project = await loading.catch(() => undefined);
  const unloaded = skip("The agent must load first.");
  await report("Secrets", () =>
    project ? checkLocalSecrets(project.agent, stage === undefined ? fail : warn) : unloaded,
  );
  await report("Model", () => (project ? checkModels(project.agent) : unloaded));
  await report("Bundles", () => (project ? checkBundles(project) : unloaded));
  return project;
}

async function checkAccount(project: Project | undefined, options: DoctorOptions, report: Report): Promise<void> {
  const forAws = options.stage === undefined ? warn : fail;
  let operator: Operator;
  try {
    operator = await findOperator();
    const { arn } = await identify(operator);
    await report("Credentials", () => ok(`${arn}, in ${operator.region}.`));
  } catch (error) {
    await report("Credentials", () => forAws(reasonOf(error)));
    for (const check of ["Bootstrap", "Quota", "Webhooks"] as const) await report(check, () => skip("It needs AWS."));
    return;
  }
  const doubt = regionProblem(operator.region);
  if (doubt !== undefined) await report("Region", () => warn(doubt));
  await report("Bootstrap", () => checkBootstrap(operator));
  await report("Quota", () => checkQuota(operator));
  await report("Webhooks", async () => {
    if (project === undefined) return skip("The agent must load first.");
    const stage = { agent: project.agent.name, stage: options.stage ?? DEFAULT_STAGE };
    const target = { agent: options.agent, stage: stage.stage };
    const url = (await readResources(operator, stage))?.url;
    if (url === undefined)
      return forAws(`The stage "${stage.stage}" is not deployed. Run "${commandFor(target, "deploy")}".`);
    const { secrets } = await new Vault(operator, project.agent, stage.stage).read(process.env);
    await report("Secrets", () => checkStageSecrets(secrets, target));
    return checkWebhooks(project.agent, url, secrets, target);
  });
}
