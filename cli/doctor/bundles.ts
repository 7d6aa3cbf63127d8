import { inScratchFolder } from "../../infra/account/toolkit.ts";
import { buildFunctions, checkRunsOnLambda } from "../../infra/cdk/blueprint.ts";
import type { Project } from "../../infra/project/load-agent.ts";
import { ok, skip, type Verdict, warn } from "./finding.ts";

export async function checkBundles(project: Project): Promise<Verdict | Verdict[]> {
  try {
    checkRunsOnLambda(project.agent);
  } catch {
    return skip("The agent must be fit for Lambda first.");
  }
  const { warnings } = await inScratchFolder((folder) => buildFunctions(project, process.env, folder));
  return [ok("All four functions load with nothing installed."), ...warnings.map(warn)];
}
