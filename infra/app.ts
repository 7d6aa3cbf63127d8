// The app behind `npx cdk synth`. `-c agent=FILE` chooses the agent, and cdk.json holds the default.
import { App } from "aws-cdk-lib";
import { WakeloopError } from "../shared/errors.ts";
import { synthesize } from "./cdk/synth.ts";
import { loadProject } from "./project/load-agent.ts";

try {
  const app = new App({ autoSynth: false });
  const { warnings } = await synthesize(
    app,
    await loadProject(app.node.tryGetContext("agent") ?? "agent.ts"),
    process.env,
  );
  for (const warning of warnings) console.error(`Warning: ${warning}`);
} catch (error) {
  if (!(error instanceof WakeloopError)) throw error;
  console.error(error.message);
  process.exitCode = 1;
}
