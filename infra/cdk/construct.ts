import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Annotations, Stack } from "aws-cdk-lib";
import type { Alarm } from "aws-cdk-lib/aws-cloudwatch";
import type { ITable } from "aws-cdk-lib/aws-dynamodb";
import type { Connections, IConnectable } from "aws-cdk-lib/aws-ec2";
import { type IGrantable, type IPrincipal, ManagedPolicy, PolicyStatement } from "aws-cdk-lib/aws-iam";
import * as lambda from "aws-cdk-lib/aws-lambda";
import { SqsEventSource } from "aws-cdk-lib/aws-lambda-event-sources";
import { RetentionDays } from "aws-cdk-lib/aws-logs";
import type { IBucket } from "aws-cdk-lib/aws-s3";
import type { IQueue } from "aws-cdk-lib/aws-sqs";
import { StringParameter } from "aws-cdk-lib/aws-ssm";
import { Construct } from "constructs";
import { badOption } from "../../shared/base/options.ts";
import { FIRST_FORMAT } from "../../shared/storage/version.ts";
import type { FunctionName } from "../settings.ts";
import { DEFAULT_STAGE, parameterPath } from "../stage.ts";
import { createAlarms, mailAlarms, STEPS_PER_HOUR } from "./alarms.ts";
import { drawApart } from "./draw-apart.ts";
import { createFunction, type Resources } from "./functions.ts";
import { type Placement, placementOf } from "./network.ts";
import { acknowledge, type Parts, WILDCARD_REASON, workerPolicy } from "./policies.ts";
import { checkProps, type WakeloopAgentProps } from "./props.ts";
import { Schedules } from "./schedules.ts";
import { createBucket, createKeptNote, createQueues, createTable } from "./storage.ts";
import { createRules } from "./triggers.ts";

/** One agent on AWS. What is granted to it, as in `bucket.grantRead(agent)`, is granted to its tools. */
export class WakeloopAgent extends Construct implements IGrantable, IConnectable {
  /** The Function URL, which ends in a slash. */
  readonly url: string;
  readonly functions: Readonly<Record<"webhook" | "step" | "tool" | "heartbeat", lambda.Function>>;
  readonly table: ITable;
  readonly bucket: IBucket;
  readonly queues: Readonly<Record<"inbox" | "work" | "inboxDeadLetters" | "workDeadLetters", IQueue>>;
  readonly alarms: readonly Alarm[];
  /** All that `wakeloop worker` needs, for whoever is to run one. Undefined if no tool has `runOn`. */
  readonly workerPolicy: ManagedPolicy | undefined;
  readonly grantPrincipal: IPrincipal;
  readonly #parameterPath: string;

  constructor(scope: Construct, id: string, props: WakeloopAgentProps) {
    super(scope, id);
    checkProps(props);
    const placement = placementOf(this, props);
    const folder = mkdtempSync(join(tmpdir(), "wakeloop-"));
    try {
      const blueprint = props.blueprint ?? drawApart(props.agent, folder);
      if (props.blueprint === undefined) {
        for (const warning of blueprint.warnings) Annotations.of(this).addWarningV2("wakeloop:agent", warning);
      }
      this.#parameterPath = parameterPath({ agent: blueprint.agentName, stage: props.stage ?? DEFAULT_STAGE });
      this.#checkAlone(blueprint.agentName);

      this.table = props.table ?? createTable(this);
      this.bucket = props.bucket ?? createBucket(this, blueprint);
      const [queues, schedules] = [createQueues(this, blueprint), new Schedules(this, "Schedules")];
      const { inbox, work } = queues;
      this.queues = { inbox: inbox.live, work: work.live, inboxDeadLetters: inbox.dead, workDeadLetters: work.dead };

      const { table, bucket } = this;
      const parts: Parts = { blueprint, parameterPath: this.#parameterPath, table, bucket, queues, schedules };
      const { functions, env, url } = wireFunctions(this, parts, props, placement);
      createRules(this, parts);
      this.functions = functions;
      this.url = url;
      this.grantPrincipal = this.functions.tool.grantPrincipal;
      for (const statement of props.toolPolicy ?? []) functions.tool.addToRolePolicy(statement);

      const made = {
        table: props.table ? undefined : table.tableName,
        bucket: props.bucket ? undefined : bucket.bucketName,
      };
      const holdsNote = !props.isNoted && (made.table ?? made.bucket) !== undefined;
      if (holdsNote) {
        const note = createKeptNote(this, this.#parameterPath, made);
        // In an update that the note stops, no function may have gone over to the new table meanwhile.
        for (const { node } of Object.values(functions)) node.defaultChild?.node.addDependency(note);
      }

      this.alarms = createAlarms(this, parts, this.functions, props.alarmStepsPerHour ?? STEPS_PER_HOUR);
      if (props.alarmEmail !== undefined) mailAlarms(this, this.alarms, props.alarmEmail);
      if (queues.workers.size > 0) {
        this.workerPolicy = new ManagedPolicy(this, "WorkerPolicy", { statements: workerPolicy(parts) });
        acknowledge(this.workerPolicy, "IAM5", WILDCARD_REASON);
      }

      // Commands learn from it where the parts are, whatever stack they are in.
      const where = {
        env,
        url: this.url,
        channels: blueprint.channels,
        workerPolicy: this.workerPolicy?.managedPolicyArn,
        holdsNote,
      };
      new StringParameter(this, "Resources", {
        parameterName: `${this.#parameterPath}/resources`,
        stringValue: Stack.of(this).toJsonString({ format: FIRST_FORMAT, ...where }),
      });
    } finally {
      // CDK has copied the bundles by now, unless it was told to use them where they are.
      if (!this.node.tryGetContext("aws:cdk:disable-asset-staging")) rmSync(folder, { recursive: true, force: true });
    }
  }

  /** Those of the tool function, as in `database.connections.allowDefaultPortFrom(agent)`. It needs a `vpc`. */
  get connections(): Connections {
    if (this.functions.tool.isBoundToVpc) return this.functions.tool.connections;
    throw badOption("WakeloopAgent", 'it has no connections outside a VPC. Give it a "vpc".');
  }

  /** Two of one name and stage would share their secrets, and CloudFormation would fail only halfway through. */
  #checkAlone(agentName: string): void {
    const twin = Stack.of(this)
      .node.findAll()
      .find((other) => other !== this && #parameterPath in other && other.#parameterPath === this.#parameterPath);
    if (twin === undefined) return;
    throw badOption(
      "WakeloopAgent",
      `${twin.node.path} is also the agent "${agentName}", with the same stage. Give one of them another name or stage.`,
    );
  }
}

/** The four functions, with what calls each. `env` has all their variables. */
function wireFunctions(
  scope: Construct,
  parts: Parts,
  props: WakeloopAgentProps,
  toolPlacement: Placement,
): { functions: Record<FunctionName, lambda.Function>; env: Resources; url: string } {
  const { blueprint, queues, schedules } = parts;
  const workerUrls = Object.fromEntries([...queues.workers].map(([name, { queueUrl }]) => [name, queueUrl]));
  const common: Resources = {
    WAKELOOP_TABLE: parts.table.tableName,
    WAKELOOP_BUCKET: parts.bucket.bucketName,
    WAKELOOP_INBOX_URL: queues.inbox.live.queueUrl,
    WAKELOOP_WORK_URL: queues.work.live.queueUrl,
    WAKELOOP_WORKER_URLS: Stack.of(scope).toJsonString(workerUrls),
    WAKELOOP_SCHEDULE_GROUP: schedules.group.ref,
    WAKELOOP_SECRETS_PATH: parts.parameterPath,
  };
  const create = (name: FunctionName, own?: Resources, placement?: Placement): lambda.Function =>
    createFunction(scope, name, parts, { ...common, ...own }, props.logRetention ?? RetentionDays.ONE_MONTH, placement);

  const dead = {
    WAKELOOP_INBOX_DEAD_URL: queues.inbox.dead.queueUrl,
    WAKELOOP_WORK_DEAD_URL: queues.work.dead.queueUrl,
  };
  const heartbeat = create("heartbeat", dead);
  schedules.aimAt(heartbeat, queues.work.dead, blueprint.standing, parts.parameterPath);
  const target = {
    WAKELOOP_HEARTBEAT_ARN: heartbeat.functionArn,
    WAKELOOP_SCHEDULE_ROLE_ARN: schedules.role.roleArn,
    WAKELOOP_WORK_DEAD_ARN: queues.work.dead.queueArn,
  };
  const webhook = create("webhook");
  const invokeMode = blueprint.settings.http?.isStreaming ? lambda.InvokeMode.RESPONSE_STREAM : undefined;
  const { url } = webhook.addFunctionUrl({ authType: lambda.FunctionUrlAuthType.NONE, invokeMode });
  const tool = create("tool", { ...target, WAKELOOP_URL: url }, toolPlacement);
  const direct = blueprint.settings.hasPrepare ? { WAKELOOP_TOOL_ARN: tool.functionArn } : undefined;
  const step = create("step", { ...target, WAKELOOP_URL: url, ...direct });
  // `grantInvoke` would cover the function's versions too.
  if (direct)
    step.addToRolePolicy(new PolicyStatement({ actions: ["lambda:InvokeFunction"], resources: [tool.functionArn] }));
  const functions = { webhook, step, tool, heartbeat };

  const { maxConcurrency, maxPollers } = props;
  const provisionedPollerConfig =
    maxPollers === undefined ? undefined : { minimumPollers: 2, maximumPollers: maxPollers };
  for (const name of ["inbox", "work"] as const) {
    const { consumer, batchSize } = blueprint.settings.queues[name];
    // Without the report, returning a failed message's id would delete it.
    const options = { batchSize, reportBatchItemFailures: true, maxConcurrency, provisionedPollerConfig };
    functions[consumer].addEventSource(new SqsEventSource(queues[name].live, options));
  }
  return { functions, env: { ...common, ...dead, ...target, WAKELOOP_URL: url }, url };
}
