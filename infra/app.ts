// The app behind `npx cdk` in this checkout. `-c agent=FILE` and `-c stage=NAME` choose what it builds.
import { App } from "aws-cdk-lib";
import { WakeloopError } from "../shared/base/errors.ts";
import { synthesize } from "./cdk/synth.ts";
import { loadProject } from "./project/load-agent.ts";
import { checkStage, DEFAULT_STAGE } from "./stage.ts";

try {
  const app = new App({ autoSynth: false });
  const stage = checkStage(app.node.tryGetContext("stage") ?? DEFAULT_STAGE);
  const project = await loadProject(app.node.tryGetContext("agent") ?? "agent.ts");
  const { warnings } = await synthesize(app, project, process.env, { stage });
  for (const warning of warnings) console.error(`Warning: ${warning}`);
} catch (error) {
  if (!(error instanceof WakeloopError)) throw error;
  console.error(error.message);
  process.exitCode = 1;
}
