import { findOperator } from "../infra/account/operator.ts";
import { hasOwnStack } from "../infra/account/stack.ts";
import { cdk, inScratchFolder } from "../infra/account/toolkit.ts";
import { loadProject } from "../infra/project/load-agent.ts";
import { type PlanOptions, plan } from "./deploy/plan.ts";

export async function diff(options: PlanOptions): Promise<void> {
  const project = await loadProject(options.agent);
  const operator = await findOperator();
  await hasOwnStack(operator, { agent: project.agent.name, stage: options.stage });
  await inScratchFolder(async (folder) => {
    await plan(operator, project, options, folder);
    // A change set would upload the bundles, and this command is to change nothing.
    await cdk(operator, folder, ["diff", "--app", ".", "--method", "template"], process.stdout);
  });
}
