import { Stack, Validations } from "aws-cdk-lib";
import type { ITable } from "aws-cdk-lib/aws-dynamodb";
import { PolicyStatement } from "aws-cdk-lib/aws-iam";
import type { IBucket } from "aws-cdk-lib/aws-s3";
import type { IQueue } from "aws-cdk-lib/aws-sqs";
import type { Construct } from "constructs";
import { telemetrySettings } from "../../shared/agent/telemetry.ts";
import type { FunctionName } from "../settings.ts";
import { ACCESS, type Access, httpItems, WORKER_ACCESS } from "./access.ts";
import { bedrockPolicy } from "./bedrock.ts";
import type { Blueprint } from "./blueprint.ts";
import type { Schedules } from "./schedules.ts";
import type { Queues } from "./storage.ts";

/** What the functions use. */
export interface Parts {
  blueprint: Blueprint;
  parameterPath: string;
  table: ITable;
  bucket: IBucket;
  queues: Queues;
  schedules: Schedules;
}

/** X-Ray has no resource to name. */
const XRAY_ACTIONS = ["xray:PutTraceSegments", "xray:PutSpans", "xray:PutSpansForIndexing"];

export const WILDCARD_REASON =
  "Objects, secrets and schedules are named as the agent runs, so each is granted by its kind's prefix. " +
  "A Bedrock model may be a profile that spans regions, and X-Ray has no resources.";

/** Tells cdk-nag, in an app that uses it, why one of its AwsSolutions rules does not hold for `scope`. */
export function acknowledge(scope: Construct, rule: string, reason: string): void {
  Validations.of(scope).acknowledge({ id: `AwsSolutions-${rule}`, reason });
}

export function functionPolicy(name: FunctionName, parts: Parts): PolicyStatement[] {
  const { inbox, work, workers } = parts.queues;
  const secrets = ACCESS[name].secrets.map((kind) => parameterArn(parts, `${kind}/*`));
  const bedrock = parts.blueprint.bedrock.flatMap((model) => bedrockPolicy(model, Stack.of(parts.schedules)));
  const { http } = parts.blueprint.settings;
  const items = { ...ACCESS[name].items, ...(name === "webhook" && http && httpItems(http)) };
  return [
    ...dataPolicy({ ...ACCESS[name], items }, parts),
    ...allow(["ssm:GetParameters"], secrets),
    ...(name === "step" ? [...allow(["sqs:SendMessage"], arnsOf(workers.values())), ...bedrock] : []),
    ...allow(
      XRAY_ACTIONS,
      name !== "webhook" && telemetrySettings(parts.blueprint.environment[name])?.xrayRegion ? ["*"] : [],
    ),
    ...(name === "heartbeat"
      ? [
          ...allow(["sqs:ReceiveMessage", "sqs:DeleteMessage"], arnsOf([inbox.dead, work.dead])),
          ...allow(["sqs:SendMessage"], arnsOf([inbox.dead])),
        ]
      : []),
  ];
}

/** For whoever runs `wakeloop worker`. */
export function workerPolicy(parts: Parts): PolicyStatement[] {
  return [
    ...dataPolicy(WORKER_ACCESS, parts),
    ...allow(["ssm:GetParameters"], [parameterArn(parts, "resources")]),
    ...allow(
      ["sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:ChangeMessageVisibility", "sqs:SendMessage"],
      arnsOf(parts.queues.workers.values()),
    ),
  ];
}

function dataPolicy(access: Access, { blueprint, table, bucket, queues, schedules }: Parts): PolicyStatement[] {
  const agent = blueprint.agentName;
  return [
    ...Object.entries(access.items).flatMap(([action, kinds]) =>
      allow([`dynamodb:${action}`], [table.tableArn], {
        "ForAllValues:StringLike": { "dynamodb:LeadingKeys": kinds.map((kind) => `${kind}#${agent}#*`) },
      }),
    ),
    ...[...kindsByActions(access.blobs)].flatMap(([actions, kinds]) =>
      allow(
        actions.split(" "),
        kinds.map((kind) => bucket.arnForObjects(`${kind}/${agent}/*`)),
      ),
    ),
    // Without it, a missing object looks like a denied one. `step` also lists a deleted session's objects.
    ...(access.blobs.GetObject ? allow(["s3:ListBucket"], [bucket.bucketArn]) : []),
    ...schedules.policy(access.schedules),
    ...allow(["sqs:SendMessage"], arnsOf(access.sendsTo.map((queue) => queues[queue].live))),
  ];
}

/** Each kind is named once, since a policy's size is limited. A key is the kinds' actions, with spaces between them. */
function kindsByActions(blobs: Access["blobs"]): Map<string, string[]> {
  const groups = new Map<string, string[]>();
  for (const kind of new Set(Object.values(blobs).flat())) {
    const actions = Object.entries(blobs).flatMap(([action, kinds]) => (kinds.includes(kind) ? `s3:${action}` : []));
    const key = actions.join(" ");
    groups.set(key, [...(groups.get(key) ?? []), kind]);
  }
  return groups;
}

/** IAM refuses a statement with no resource, so then there is none. */
function allow(actions: string[], resources: string[], conditions?: Record<string, unknown>): PolicyStatement[] {
  return resources.length === 0 ? [] : [new PolicyStatement({ actions, resources, conditions })];
}

function arnsOf(queues: Iterable<IQueue>): string[] {
  return [...queues].map(({ queueArn }) => queueArn);
}

function parameterArn({ schedules, parameterPath }: Parts, name: string): string {
  return Stack.of(schedules).formatArn({ service: "ssm", resource: `parameter${parameterPath}/${name}` });
}
