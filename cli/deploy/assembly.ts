import { App, CfnWaitConditionHandle, Stack } from "aws-cdk-lib";
import { type StackOptions, synthesize } from "../../infra/cdk/synth.ts";
import type { Project } from "../../infra/project/load-agent.ts";
import { type Stage, stackName } from "../../infra/stage.ts";
import { tell } from "../terminal.ts";

// Loading CDK takes a second, so a command imports this file once its own checks have passed.

/** Writes the cloud assembly of the agent's stack to `folder`, and returns the path of its template. */
export async function writeAssembly(project: Project, options: StackOptions, folder: string): Promise<string> {
  const { template, warnings } = await synthesize(appIn(folder), project, process.env, options);
  for (const warning of warnings) tell(`Warning: ${warning}`);
  return template;
}

/** To delete a stack the toolkit needs only its name, so the agent need not be fit to bundle. */
export function writeEmptyAssembly(stage: Stage, folder: string): void {
  const app = appIn(folder);
  // The toolkit warns of a stack with no resource. This one is never deployed.
  new CfnWaitConditionHandle(new Stack(app, stackName(stage)), "Unused");
  app.synth();
}

/** CDK's template linter takes seconds to start, and only warns. These templates are ours, and the tests lint them. */
function appIn(outdir: string): App {
  return new App({ outdir, autoSynth: false, builtinCloudFormationValidation: false });
}
