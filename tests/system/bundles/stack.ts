import { cpSync, existsSync, mkdtempSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { CreateQueueCommand, SetQueueAttributesCommand } from "@aws-sdk/client-sqs";
import { startCloud } from "../../../infra/local/cloud.ts";
import { openDataFolder } from "../../../infra/local/data-folder.ts";
import { serveFunctionUrl } from "../../../infra/local/function-url.ts";
import { startMapping } from "../../../infra/local/mapping.ts";
import { settingsOf } from "../../../infra/settings.ts";
import { SqsQueue, sqsClient } from "../../../shared/aws/queue.ts";
import { responseIn } from "./awslambda.mjs";
import { grantsIn, Iam } from "./iam.ts";
import { LambdaFunction, ProcessEnded } from "./lambda.ts";
import { serveProxy } from "./proxy.ts";
import { ofType, REGION, resolveTemplate, shortName, statementsOf } from "./template.ts";

/**
 * Runs a synthesised stack on the local services: its own bundles, variables, queues, mappings and policies.
 * `parameters` holds the secrets by their full names. `concurrency` is the most processes of each function.
 * No schedule fires by itself. It needs no test runner, so a benchmark can use it too.
 */
export async function startStack(templateFile, { parameters = new Map(), concurrency = {} }, cleanup) {
  const root = isolatedFolder(cleanup);
  const folder = await openDataFolder(join(root, "data"));
  cleanup.add(() => folder.level.close());
  const bare = { agentName: "unused", settings: settingsOf({ tools: [] }), folder, env: {}, secrets: new Map() };
  const cloud = await startCloud(bare, cleanup);
  const resources = resolveTemplate(JSON.parse(readFileSync(templateFile, "utf8")), cloud.env);
  const find = (refOrArn) => resources.find(({ ref, arn }) => ref === refOrArn || arn === refOrArn);
  const propertiesOf = (type) => ofType(resources, type).map(({ properties }) => properties);
  await createQueues(cloud.env, ofType(resources, "SQS::Queue"));

  const iam = new Iam();
  const own = propertiesOf("SSM::Parameter").map(({ Name, Value }) => [Name, Value]);
  const proxy = await serveProxy(iam, cloud.env.AWS_ENDPOINT_URL, new Map([...own, ...parameters]));
  cleanup.add(proxy.close);
  const signedInAs = (principal) => ({
    AWS_REGION: REGION,
    AWS_ACCESS_KEY_ID: principal,
    AWS_SECRET_ACCESS_KEY: "local",
    AWS_SESSION_TOKEN: cloud.env.AWS_SESSION_TOKEN,
    AWS_ENDPOINT_URL: proxy.url,
    AWS_EC2_METADATA_DISABLED: "true",
  });
  for (const { id, properties } of ofType(resources, "IAM::ManagedPolicy"))
    iam.grants[shortName(id).replace("policy", "")] = grantsIn(properties.PolicyDocument.Statement);

  const functions = {};
  for (const { id, properties } of ofType(resources, "Lambda::Function")) {
    const { Code, Role, Handler, Timeout, Environment } = properties;
    const [name, code] = [shortName(id), join(root, id)];
    cpSync(join(dirname(templateFile), `asset.${Code.S3Key.replace(".zip", "")}`), code, { recursive: true });
    iam.grants[name] = grantsIn(statementsOf(resources, Role));
    const reserved = { AWS_LAMBDA_FUNCTION_NAME: id, LAMBDA_TASK_ROOT: code, _HANDLER: Handler };
    // From Node 22 on, the cache makes each cold start cheaper.
    const env = {
      ...Environment.Variables,
      ...signedInAs(name),
      ...reserved,
      NODE_COMPILE_CACHE: join(root, "compiled"),
    };
    const limits = { timeoutSeconds: Timeout, concurrency: concurrency[name] ?? 2 };
    functions[name] = new LambdaFunction({ name, folder: code, env, ...limits });
  }
  const nameOf = (refOrArn) => shortName(find(refOrArn).id);
  cloud.serveFunctions((arn, event) => functions[nameOf(arn)].invoke(event));

  // Lambda polls with the function's own role.
  const [warnings, sqs] = [[], sqsClient(cloud.env)];
  cleanup.add(async () => sqs.destroy());
  const mappings = propertiesOf("Lambda::EventSourceMapping").map((mapping) => {
    const name = nameOf(mapping.FunctionName);
    const isReporting = mapping.FunctionResponseTypes?.includes("ReportBatchItemFailures");
    const { ref: queueUrl } = find(mapping.EventSourceArn);
    const invoke = (event) =>
      functions[name].invoke(event).catch(async (error) => {
        // On AWS the visibility timeout does this, minutes later.
        if (error instanceof ProcessEnded) await new SqsQueue(sqs, queueUrl).hide(event.Records[0].receiptHandle, 0);
        throw error;
      });
    return startMapping(
      { env: signedInAs(name), warn: (text) => warnings.push(text) },
      queueUrl,
      { consumer: name, batchSize: mapping.BatchSize },
      (event) => invoke(event).then((result) => (isReporting ? result : { batchItemFailures: [] })),
    );
  });
  cleanup.add(() =>
    Promise.all([...mappings.map((each) => each.stop()), ...Object.values(functions).map((each) => each.close())]),
  );
  const [{ TargetFunctionArn, InvokeMode }] = propertiesOf("Lambda::Url");
  const { invoke } = functions[nameOf(TargetFunctionArn)];
  const server = await serveFunctionUrl(0, InvokeMode === "RESPONSE_STREAM" ? streamed(invoke) : invoke);
  cleanup.add(server.close);

  const schedules = propertiesOf("Scheduler::Schedule");
  const [{ Target: target }] = schedules;
  iam.grants.scheduler = grantsIn(statementsOf(resources, target.RoleArn));

  /** As Scheduler and then Lambda do: the time is filled in, and an event that fails thrice becomes a dead letter. */
  async function fire(input, atMs = Date.now()) {
    if (!iam.allows("scheduler", { action: "lambda:InvokeFunction", resource: target.Arn })) return;
    const name = nameOf(target.Arn);
    const event = input.replaceAll("<aws.scheduler.scheduled-time>", `${new Date(atMs).toISOString().slice(0, 19)}Z`);
    const once = () => functions[name].invoke(JSON.parse(event));
    const dead = find(find(target.Arn).properties.DeadLetterConfig.TargetArn).ref;
    await once()
      .catch(once)
      .catch(once)
      .catch(() => new SqsQueue(sqsClient(signedInAs(name)), dead).send(event, {}));
  }

  return {
    url: server.url,
    functions,
    iam,
    resources,
    signedInAs,
    fire,
    /** The mappings' own complaints. */
    warnings,
    /** The inputs of the template's schedules, by name without its digest. */
    standing: Object.fromEntries(
      schedules.map(({ Name, Target }) => [Name.replace(/-[0-9a-f]{8}$/, ""), Target.Input]),
    ),
    /** The schedules that functions have made, by name. */
    schedules: cloud.schedules.schedules,
    /** Where the bucket's objects are, as files. */
    objects: join(folder.path, "objects"),
    /** Reaches the stack's resources with every right, and unrecorded. */
    adminEnv: Object.assign(
      { ...cloud.env },
      ...propertiesOf("Lambda::Function").map(({ Environment }) => Environment.Variables),
    ),
  };
}

/** A Function URL that streams. Where a real one would misbehave, it fails. */
function streamed(invoke) {
  return async (event, _trace, out) => {
    let [held, bodyBytes] = [Buffer.alloc(0), 0];
    await invoke(event, (chunk) => {
      if (!out.headersSent) {
        held = Buffer.concat([held, chunk]);
        const response = responseIn(held);
        if (response === undefined) return;
        out.writeHead(response.statusCode, response.headers);
        chunk = response.body;
      }
      bodyBytes += chunk.length;
      if (chunk.length > 0) out.write(chunk);
    });
    if (!out.headersSent) throw new Error("No prelude was sent, so the status and the headers are lost.");
    if (bodyBytes === 0 && out.statusCode !== 204) throw new Error("In some accounts, an empty body never ends.");
    out.end();
  };
}

/** A bundle that still imports a package must not find it further up. */
function isolatedFolder(cleanup) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "wakeloop-stack-")));
  cleanup.add(async () => rmSync(root, { recursive: true, force: true, maxRetries: 5 }));
  for (let below = root; below !== dirname(below); below = dirname(below)) {
    const packages = join(dirname(below), "node_modules");
    if (existsSync(packages)) throw new Error(`The bundles could load ${packages}. Set TMPDIR to another folder.`);
  }
  return root;
}

async function createQueues(env, queues) {
  const client = sqsClient(env);
  for (const { name } of queues) await client.send(new CreateQueueCommand({ QueueName: name }));
  for (const { ref, properties } of queues) {
    const { VisibilityTimeout = 30, RedrivePolicy } = properties;
    const Attributes = { VisibilityTimeout: String(VisibilityTimeout), RedrivePolicy: JSON.stringify(RedrivePolicy) };
    await client.send(new SetQueueAttributesCommand({ QueueUrl: ref, Attributes }));
  }
  client.destroy();
}
