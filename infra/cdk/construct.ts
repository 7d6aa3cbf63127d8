import { Duration, RemovalPolicy, Stack } from "aws-cdk-lib";
import { TreatMissingData } from "aws-cdk-lib/aws-cloudwatch";
import { AttributeType, BillingMode, Table } from "aws-cdk-lib/aws-dynamodb";
import { ManagedPolicy, PolicyStatement } from "aws-cdk-lib/aws-iam";
import * as lambda from "aws-cdk-lib/aws-lambda";
import { SqsEventSource } from "aws-cdk-lib/aws-lambda-event-sources";
import { LogGroup, RetentionDays } from "aws-cdk-lib/aws-logs";
import { BlockPublicAccess, Bucket } from "aws-cdk-lib/aws-s3";
import { Queue, type QueueProps } from "aws-cdk-lib/aws-sqs";
import { StringParameter } from "aws-cdk-lib/aws-ssm";
import { Construct } from "constructs";
import type { ResourceVariable } from "../../shared/aws/config.ts";
import type { ScheduleDefinition } from "../../shared/ports.ts";
import { SWEEP_MINUTES } from "../../shared/schedules/sweep.ts";
import { CACHE_TTL_SECONDS_MAX } from "../../shared/storage/cache.ts";
import { FORMAT } from "../../shared/storage/format.ts";
import { type FunctionName, type QueueName, type Settings, TABLE } from "../settings.ts";
import { ACCESS } from "./access.ts";
import { Schedules } from "./schedules.ts";

export interface AgentProps {
  agentName: string;
  settings: Settings;
  /** The folder that holds each function's bundle. */
  code: Record<FunctionName, string>;
  secretsPath: string;
  standing: ScheduleDefinition[];
  workers: string[];
  /** Where each function's model is. Never a key. */
  modelEnvironment: Partial<Record<FunctionName, Record<string, string>>>;
  /** The Bedrock endpoints that `step` signs requests to. */
  bedrock: ("runtime" | "mantle")[];
}

type Resources = Partial<Record<ResourceVariable, string>>;

const BEDROCK_ACTIONS = {
  runtime: ["bedrock:InvokeModel", "bedrock:InvokeModelWithResponseStream"],
  mantle: ["bedrock-mantle:CreateInference"],
};

/** One agent's resources. Construct ids make logical ids, so renaming one would replace what it holds. */
export class AgentResources extends Construct {
  readonly url: string;
  /** All that `wakeloop worker` needs, for whoever is to run one. Undefined if the agent has none. */
  readonly workerPolicy: ManagedPolicy | undefined;
  readonly #props: AgentProps;
  readonly #table: Table;
  readonly #bucket: Bucket;
  readonly #queues: Record<QueueName, { live: Queue; dead: Queue }>;
  readonly #schedules: Schedules;
  readonly #workers: Map<string, Queue>;

  constructor(scope: Construct, id: string, props: AgentProps) {
    super(scope, id);
    this.#props = props;
    this.#table = new Table(this, "Table", {
      partitionKey: { name: TABLE.partitionKey, type: AttributeType.STRING },
      sortKey: { name: TABLE.sortKey, type: AttributeType.STRING },
      timeToLiveAttribute: TABLE.timeToLive,
      billingMode: BillingMode.PAY_PER_REQUEST,
      pointInTimeRecoverySpecification: { pointInTimeRecoveryEnabled: true },
      removalPolicy: RemovalPolicy.RETAIN,
    });
    this.#bucket = new Bucket(this, "Bucket", {
      blockPublicAccess: BlockPublicAccess.BLOCK_ALL,
      enforceSSL: true,
      lifecycleRules: [{ prefix: "cache/", expiration: Duration.days(CACHE_TTL_SECONDS_MAX / 86_400 + 1) }],
      removalPolicy: RemovalPolicy.RETAIN,
    });
    this.#queues = { inbox: this.#queue("Inbox", "inbox"), work: this.#queue("Work", "work") };

    this.#schedules = new Schedules(this, "Schedules");
    const { inbox, work } = this.#queues;
    this.#workers = new Map(props.workers.map((name) => [name, this.#live(`Worker-${name}`, "work", work.dead)]));

    const heartbeat = this.#function("Heartbeat", "heartbeat", {
      WAKELOOP_INBOX_DEAD_URL: inbox.dead.queueUrl,
      WAKELOOP_WORK_DEAD_URL: work.dead.queueUrl,
    });
    const sweeping = {
      actions: ["sqs:ReceiveMessage", "sqs:DeleteMessage"],
      resources: [inbox.dead.queueArn, work.dead.queueArn],
    };
    heartbeat.addToRolePolicy(new PolicyStatement(sweeping));
    this.#schedules.aimAt(heartbeat, work.dead, props.standing);

    const target = {
      WAKELOOP_HEARTBEAT_ARN: heartbeat.functionArn,
      WAKELOOP_SCHEDULE_ROLE_ARN: this.#schedules.role.roleArn,
      WAKELOOP_WORK_DEAD_ARN: work.dead.queueArn,
    };
    const webhook = this.#function("Webhook", "webhook");
    const consumers = { step: this.#function("Step", "step", target), tool: this.#function("Tool", "tool", target) };
    const workerQueues = [...this.#workers.values()];
    if (workerQueues.length > 0)
      consumers.step.addToRolePolicy(
        new PolicyStatement({ actions: ["sqs:SendMessage"], resources: workerQueues.map(({ queueArn }) => queueArn) }),
      );
    const env = { ...this.#resources(), ...target };
    const resources = new StringParameter(this, "Resources", {
      parameterName: `${props.secretsPath}/resources`,
      stringValue: Stack.of(this).toJsonString({ format: FORMAT, env }),
    });
    this.workerPolicy =
      workerQueues.length === 0
        ? undefined
        : new ManagedPolicy(this, "WorkerPolicy", {
            statements: [
              // A worker's secrets are on its own machine.
              ...this.#policy("tool").filter(({ actions }) => !actions.includes("ssm:GetParameters")),
              new PolicyStatement({ actions: ["ssm:GetParameters"], resources: [resources.parameterArn] }),
              new PolicyStatement({
                actions: ["sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:ChangeMessageVisibility", "sqs:SendMessage"],
                resources: workerQueues.map(({ queueArn }) => queueArn),
              }),
            ],
          });
    this.url = webhook.addFunctionUrl({ authType: lambda.FunctionUrlAuthType.NONE }).url;
    for (const name of ["inbox", "work"] as const) {
      const { consumer, batchSize } = props.settings.queues[name];
      // Without the report, returning a failed message's id would delete it.
      consumers[consumer].addEventSource(
        new SqsEventSource(this.#queues[name].live, { batchSize, reportBatchItemFailures: true }),
      );
    }
  }

  #queue(id: string, name: QueueName): { live: Queue; dead: Queue } {
    const dead = new Queue(this, `${id}DeadLetters`, this.#common(name));
    // A message that throttling put there is gone with the next sweep, and needs nobody.
    const depth = dead.metricApproximateNumberOfMessagesVisible({ period: Duration.minutes(SWEEP_MINUTES) });
    depth.createAlarm(this, `${id}Alarm`, {
      alarmDescription: `A message of the ${name} queue cannot be read, or keeps failing. Read the logs.`,
      threshold: 1,
      evaluationPeriods: 4,
      datapointsToAlarm: 3,
      treatMissingData: TreatMissingData.NOT_BREACHING,
    });
    return { dead, live: this.#live(id, name, dead) };
  }

  #live(id: string, name: QueueName, dead: Queue): Queue {
    const { visibilitySeconds, maxReceiveCount } = this.#props.settings.queues[name];
    const visibilityTimeout = Duration.seconds(visibilitySeconds);
    return new Queue(this, id, {
      ...this.#common(name),
      visibilityTimeout,
      deadLetterQueue: { queue: dead, maxReceiveCount },
    });
  }

  #common(name: QueueName): QueueProps {
    const { fifo, retentionSeconds } = this.#props.settings.queues[name];
    return { fifo: fifo || undefined, retentionPeriod: Duration.seconds(retentionSeconds), enforceSSL: true };
  }

  #resources(): Resources {
    const workerUrls = Object.fromEntries([...this.#workers].map(([name, { queueUrl }]) => [name, queueUrl]));
    return {
      WAKELOOP_TABLE: this.#table.tableName,
      WAKELOOP_BUCKET: this.#bucket.bucketName,
      WAKELOOP_INBOX_URL: this.#queues.inbox.live.queueUrl,
      WAKELOOP_WORK_URL: this.#queues.work.live.queueUrl,
      WAKELOOP_WORKER_URLS: Stack.of(this).toJsonString(workerUrls),
      WAKELOOP_SCHEDULE_GROUP: this.#schedules.group.ref,
      WAKELOOP_SECRETS_PATH: this.#props.secretsPath,
    };
  }

  #function(id: string, name: FunctionName, own: Resources = {}): lambda.Function {
    const { settings, code, modelEnvironment } = this.#props;
    const { timeoutSeconds, memoryMb, allowsRecursion } = settings.functions[name];
    return new lambda.Function(this, id, {
      runtime: lambda.Runtime.NODEJS_24_X,
      architecture: lambda.Architecture.ARM_64,
      code: lambda.Code.fromAsset(code[name]),
      handler: "index.handler",
      timeout: Duration.seconds(timeoutSeconds),
      memorySize: memoryMb,
      recursiveLoop: allowsRecursion ? lambda.RecursiveLoop.ALLOW : lambda.RecursiveLoop.TERMINATE,
      environment: { ...this.#resources(), ...own, ...modelEnvironment[name] },
      logGroup: new LogGroup(this, `${id}Logs`, {
        retention: RetentionDays.ONE_MONTH,
        removalPolicy: RemovalPolicy.DESTROY,
      }),
      // An event that fails has the form of a work message, so the sweep brings it back as one.
      deadLetterQueue: name === "heartbeat" ? this.#queues.work.dead : undefined,
      initialPolicy: this.#policy(name),
    });
  }

  #policy(name: FunctionName): PolicyStatement[] {
    const { items, blobs, schedules, sendsTo, secrets } = ACCESS[name];
    const { agentName, secretsPath } = this.#props;
    const allow = (action: string, resources: string[], conditions?: Record<string, unknown>): PolicyStatement =>
      new PolicyStatement({ actions: [action], resources, conditions });
    const parameters = (kind: string): string =>
      Stack.of(this).formatArn({ service: "ssm", resource: `parameter${secretsPath}/${kind}/*` });
    return [
      ...Object.entries(items).map(([action, kinds]) =>
        allow(`dynamodb:${action}`, [this.#table.tableArn], {
          "ForAllValues:StringLike": { "dynamodb:LeadingKeys": kinds.map((kind) => `${kind}#${agentName}#*`) },
        }),
      ),
      ...Object.entries(blobs).map(([action, kinds]) =>
        allow(
          `s3:${action}`,
          kinds.map((kind) => this.#bucket.arnForObjects(`${kind}/${agentName}/*`)),
        ),
      ),
      // Without it, a missing object looks like a denied one.
      ...(blobs.GetObject ? [allow("s3:ListBucket", [this.#bucket.bucketArn])] : []),
      ...this.#schedules.policy(schedules),
      allow(
        "sqs:SendMessage",
        sendsTo.map((queue) => this.#queues[queue].live.queueArn),
      ),
      allow("ssm:GetParameters", secrets.map(parameters)),
      // A model's id may name a profile that spans regions, so the resources cannot be narrowed from here.
      ...(name === "step" ? this.#props.bedrock.flatMap((endpoint) => BEDROCK_ACTIONS[endpoint]) : []).map((action) =>
        allow(action, ["*"]),
      ),
    ];
  }
}
