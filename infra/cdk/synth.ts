import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type App, CfnOutput, Stack } from "aws-cdk-lib";
import { Table } from "aws-cdk-lib/aws-dynamodb";
import { Bucket } from "aws-cdk-lib/aws-s3";
import type { Environment } from "../../shared/agent/model-settings.ts";
import { WakeloopError } from "../../shared/base/errors.ts";
import type { Project } from "../project/load-agent.ts";
import { alarmEmailIn, stackName } from "../stage.ts";
import { drawBlueprint } from "./blueprint.ts";
import { WakeloopAgent } from "./construct.ts";

export interface StackOptions {
  stage: string;
  maxConcurrency?: number;
  /** The names of those that an earlier stack left behind. By default, what `cdk -c table=NAME -c bucket=NAME` gives. */
  kept?: { table?: string; bucket?: string };
}

/** Adds a stack that holds only the agent to `app`, and writes the cloud assembly. It makes no request. */
export async function synthesize(
  app: App,
  project: Project,
  env: Environment,
  { stage, maxConcurrency, kept = keptInContext(app) }: StackOptions,
): Promise<{ template: string; warnings: string[] }> {
  const alarmEmail = alarmEmailIn(env);
  const folder = await mkdtemp(join(tmpdir(), "wakeloop-"));
  try {
    const blueprint = await drawBlueprint(project, env, folder);
    const stack = new Stack(app, stackName({ agent: project.agent.name, stage }));
    const { url, workerPolicy } = new WakeloopAgent(stack, "Agent", {
      ...{ agent: project.file, blueprint, stage, maxConcurrency, alarmEmail },
      isNoted: (kept.table ?? kept.bucket) !== undefined,
      table: kept.table === undefined ? undefined : Table.fromTableName(stack, "KeptTable", kept.table),
      bucket: kept.bucket === undefined ? undefined : Bucket.fromBucketName(stack, "KeptBucket", kept.bucket),
    });
    const outputs = {
      Url: url,
      // A stack's name can be read as more than one agent and stage.
      Stage: `${project.agent.name}/${stage}`,
      WorkerPolicy: workerPolicy?.managedPolicyArn,
    };
    for (const [id, value] of Object.entries(outputs)) if (value !== undefined) new CfnOutput(stack, id, { value });
    return { template: app.synth().getStackArtifact(stack.artifactId).templateFullPath, warnings: blueprint.warnings };
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

function keptInContext({ node }: App): { table?: string; bucket?: string } {
  const [table, bucket] = [node.tryGetContext("table") || undefined, node.tryGetContext("bucket") || undefined];
  if ((table === undefined) === (bucket === undefined)) return { table, bucket };
  throw new WakeloopError("E_USAGE", "The table points into the bucket. Give both: -c table=NAME -c bucket=NAME.");
}
