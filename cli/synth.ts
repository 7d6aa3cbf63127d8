import { mkdir } from "node:fs/promises";
import { resolve } from "node:path";
import { App } from "aws-cdk-lib";
import { synthesize } from "../infra/cdk/synth.ts";
import { loadProject } from "../infra/project/load-agent.ts";
import { messageOf, WakeloopError } from "../shared/errors.ts";
import { answer, tell } from "./terminal.ts";

export interface SynthOptions {
  agent: string;
  out: string;
}

export async function synth(options: SynthOptions): Promise<void> {
  const project = await loadProject(options.agent);
  const outdir = resolve(options.out);
  await mkdir(outdir, { recursive: true }).catch((error: unknown) => {
    throw new WakeloopError(
      "E_OUT",
      `${outdir} cannot be written (${messageOf(error)}). Choose another folder with --out.`,
    );
  });
  const { template, parameters, warnings } = await synthesize(new App({ outdir }), project, process.env);
  for (const warning of warnings) tell(`Warning: ${warning}`);
  if (parameters.length > 0) tell(`The functions read these SecureString parameters:\n  ${parameters.join("\n  ")}`);
  answer(template);
}
