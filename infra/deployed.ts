import { GetParametersCommand, SSMClient } from "@aws-sdk/client-ssm";
import * as z from "zod/mini";
import { type AwsEnvironment, CREDENTIALS } from "../shared/aws/config.ts";
import { messageOf, WakeloopError } from "../shared/errors.ts";
import { checkFormat, parse, validate } from "../shared/storage/format.ts";
import { parameterPath } from "./stage.ts";

const Resources = z.object({ format: z.number(), env: z.record(z.string(), z.string()) });

/** How the SDK reaches a deployed agent, with the person's own credentials and region. */
export async function deployedEnvironment(agent: string, stage: string): Promise<AwsEnvironment> {
  const name = `${parameterPath({ agent, stage })}/resources`;
  const client = new SSMClient({
    requestHandler: { connectionTimeout: 5000, requestTimeout: 15_000, throwOnRequestTimeout: true },
  });
  const { Parameters = [] } = await client.send(new GetParametersCommand({ Names: [name] })).catch((error: unknown) => {
    throw new WakeloopError(
      "E_AWS",
      `AWS could not be asked for ${name} (${messageOf(error)}). Sign in, and set AWS_PROFILE or AWS_REGION.`,
    );
  });
  const region = await client.config.region();
  if (Parameters[0]?.Value === undefined) {
    throw new WakeloopError(
      "E_NOT_DEPLOYED",
      `${agent} has no stage "${stage}" in ${region}. Deploy it, or check --stage and the region.`,
    );
  }
  const { format, env } = validate(Resources, parse(Parameters[0].Value, name), name);
  checkFormat(format, name);
  return { ...process.env, ...env, AWS_REGION: region, [CREDENTIALS]: client.config.credentials };
}
