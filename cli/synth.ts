import { mkdir } from "node:fs/promises";
import { resolve } from "node:path";
import { loadProject } from "../infra/project/load-agent.ts";
import { deployedSecretsOf } from "../infra/secrets.ts";
import { parameterPath } from "../infra/stage.ts";
import { messageOf, WakeloopError } from "../shared/base/errors.ts";
import { commandFor } from "./deploy/target.ts";
import { answer, tell } from "./terminal.ts";

export interface SynthOptions {
  agent: string;
  stage: string;
  out: string;
  maxConcurrency?: number;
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
  const { writeAssembly } = await import("./deploy/assembly.ts");
  const template = await writeAssembly(project, options, outdir);
  const path = parameterPath({ agent: project.agent.name, stage: options.stage });
  const parameters = deployedSecretsOf(project.agent, process.env).map(
    ({ kind, name }) => `\n  ${path}/${kind}/${name}`,
  );
  if (parameters.length > 0)
    tell(
      `The functions read these parameters, which "${commandFor(options, "secrets push")}" creates:${parameters.join("")}`,
    );
  answer(template);
}
