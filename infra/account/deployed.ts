import * as z from "zod/mini";
import { type AwsEnvironment, CREDENTIALS } from "../../shared/aws/config.ts";
import { WakeloopError } from "../../shared/base/errors.ts";
import { checkFormat, parse, validate } from "../../shared/storage/format.ts";
import { parameterPath, type Stage } from "../stage.ts";
import { findOperator, type Operator } from "./operator.ts";
import { Parameters } from "./parameters.ts";

const Resources = z.object({
  format: z.number(),
  /** The variables by which the functions find the table, the queues and the rest. */
  env: z.record(z.string(), z.string()),
  url: z.optional(z.string()),
  channels: z.optional(z.array(z.string())),
  workerPolicy: z.optional(z.string()),
  /** `kept` is a resource of this stack, and names data that the stack made itself. */
  holdsNote: z.optional(z.boolean()),
});
export type Resources = z.infer<typeof Resources>;

/** Where a stage's parts are. `resources` goes with the stack. `kept` stays, and names only the table and the bucket. */
export async function readResources(
  operator: Operator,
  stage: Stage,
  which: "resources" | "kept" = "resources",
): Promise<Resources | undefined> {
  const name = `${parameterPath(stage)}/${which}`;
  const text = await new Parameters(operator).get(name);
  if (text === undefined) return undefined;
  const resources = validate(Resources, parse(text, name), name);
  checkFormat(resources.format, name);
  return resources;
}

/** How the SDK reaches a deployed agent, with the person's own credentials and region. */
export async function deployedEnvironment(stage: Stage): Promise<AwsEnvironment> {
  const operator = await findOperator();
  const resources = await readResources(operator, stage);
  if (resources === undefined) throw notDeployed(operator, stage);
  return { ...process.env, ...resources.env, AWS_REGION: operator.region, [CREDENTIALS]: operator.credentials };
}

export function notDeployed({ region }: Operator, { agent, stage }: Stage): WakeloopError {
  return new WakeloopError(
    "E_NOT_DEPLOYED",
    `${agent} has no stage "${stage}" in ${region}. Deploy it, or check --stage and the region.`,
  );
}
