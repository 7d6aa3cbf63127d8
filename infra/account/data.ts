import { DeleteTableCommand, DescribeTableCommand, DynamoDBClient } from "@aws-sdk/client-dynamodb";
import {
  DeleteBucketCommand,
  DeleteObjectsCommand,
  HeadBucketCommand,
  paginateListObjectsV2,
  S3Client,
} from "@aws-sdk/client-s3";
import { unless } from "../../shared/aws/config.ts";
import { connect } from "../../shared/aws/connect.ts";
import { WakeloopError } from "../../shared/base/errors.ts";
import { allReminders, armReminder } from "../../shared/runtime/schedules/reminder.ts";
import { FIRST_FORMAT } from "../../shared/storage/version.ts";
import { parameterPath, type Stage } from "../stage.ts";
import { deployedEnvironment, type Resources, readResources } from "./deployed.ts";
import { awsFailure, type Operator } from "./operator.ts";
import { Parameters } from "./parameters.ts";

// A stage's table and bucket outlive its stack, and its next stack takes them up again.

export interface Data {
  table?: string;
  bucket?: string;
}

export function dataIn(resources: Resources | undefined): Data {
  return { table: resources?.env.WAKELOOP_TABLE, bucket: resources?.env.WAKELOOP_BUCKET };
}

/** For a stack that does not hold the note itself. Comes before it is deleted, and with it the only other record of their names. */
export async function noteKept(operator: Operator, stage: Stage, { table, bucket }: Data): Promise<void> {
  const value = JSON.stringify({ format: FIRST_FORMAT, env: { WAKELOOP_TABLE: table, WAKELOOP_BUCKET: bucket } });
  await new Parameters(operator).put(`${parameterPath(stage)}/kept`, value, "String");
}

/** What an earlier stack left, if it is still there, and the present stack has not made its own meanwhile. */
export async function findKept(operator: Operator, stage: Stage): Promise<Data> {
  const [kept, inUse] = [dataIn(await readResources(operator, stage, "kept")), await readResources(operator, stage)];
  if (inUse?.holdsNote) return {};
  const find = async (part: keyof Data, look: (name: string) => Promise<unknown>): Promise<string | undefined> => {
    const name = kept[part];
    const isCurrent = name !== undefined && (inUse === undefined || dataIn(inUse)[part] === name);
    return isCurrent && (await look(name)) ? name : undefined;
  };
  return {
    table: await find("table", (TableName) =>
      new DynamoDBClient(operator)
        .send(new DescribeTableCommand({ TableName }))
        .then(({ Table }) => Table?.TableStatus !== "DELETING")
        .catch(unless("ResourceNotFoundException"))
        .catch(awsFailure("dynamodb:DescribeTable")),
    ),
    bucket: await find("bucket", (Bucket) =>
      s3(operator).send(new HeadBucketCommand({ Bucket })).catch(unless("NotFound")).catch(awsFailure("s3:ListBucket")),
    ),
  };
}

/** For a stack that takes up nothing, and so will make the note itself. Returns what a note that was in its way named. */
export async function dropStaleNote(operator: Operator, stage: Stage): Promise<Data | undefined> {
  const note = await readResources(operator, stage, "kept");
  if (note === undefined || (await readResources(operator, stage))?.holdsNote) return undefined;
  await new Parameters(operator).delete([`${parameterPath(stage)}/kept`]);
  return dataIn(note);
}

/** Their schedules went with the old stack's group. Safe to repeat. */
export async function rearmReminders(stage: Stage, warn: (text: string) => void): Promise<number> {
  const ports = connect({ env: await deployedEnvironment(stage), warn });
  const reminders = await allReminders(ports, stage.agent).catch(awsFailure("dynamodb:Query"));
  for (const reminder of reminders) {
    await armReminder(ports, { agent: stage.agent, session: reminder.session }, reminder).catch(
      awsFailure("scheduler:CreateSchedule"),
    );
  }
  return reminders.length;
}

/** Safe to repeat: the parameter that names the table and the bucket goes last. */
export async function deleteData(operator: Operator, stage: Stage, { table, bucket }: Data): Promise<void> {
  if (table !== undefined) {
    await new DynamoDBClient(operator)
      .send(new DeleteTableCommand({ TableName: table }))
      .catch(unless("ResourceNotFoundException"))
      .catch(awsFailure("dynamodb:DeleteTable"));
  }
  if (bucket !== undefined)
    await deleteBucket(s3(operator), bucket).catch(unless("NoSuchBucket")).catch(awsFailure("s3:DeleteBucket"));
  const [parameters, path] = [new Parameters(operator), parameterPath(stage)];
  const names = [...(await parameters.under(path)).keys()].filter((name) => name !== "kept");
  await parameters.delete([...names, "kept"].map((name) => `${path}/${name}`));
}

async function deleteBucket(client: S3Client, Bucket: string): Promise<void> {
  for await (const { Contents = [] } of paginateListObjectsV2({ client }, { Bucket })) {
    if (Contents.length === 0) continue;
    const Delete = { Objects: Contents.map(({ Key }) => ({ Key })), Quiet: true };
    const { Errors: [failed] = [] } = await client.send(new DeleteObjectsCommand({ Bucket, Delete }));
    if (failed !== undefined)
      throw new WakeloopError("E_AWS", `${failed.Key} was not deleted (${failed.Message}). Mend that, and try again.`);
  }
  await client.send(new DeleteBucketCommand({ Bucket }));
}

function s3(operator: Operator): S3Client {
  const { AWS_ENDPOINT_URL, AWS_ENDPOINT_URL_S3 } = process.env;
  return new S3Client({ ...operator, forcePathStyle: Boolean(AWS_ENDPOINT_URL || AWS_ENDPOINT_URL_S3) });
}
