import { expect, test } from "vitest";
import { sendJson } from "../../../infra/local/loopback.ts";
import { platform } from "../../shared/channels/telegram/fake.ts";
import { site } from "../../shared/tools/web/site.ts";
import { startWakeloop } from "../../support/processes.ts";
import { busyAgent } from "./busy-agent.ts";
import { deploy } from "./deploy.ts";
import { grantsIn } from "./iam.ts";
import { holdersOf } from "./leaks.ts";
import { respond, SCENARIOS, TOOL_KEY } from "./scenarios.ts";
import { JWT_SECRET, STREAM_SCENARIOS } from "./stream-scenarios.ts";
import { arnOf, ofType } from "./template.ts";
import { HOOK_SECRET, WAIT_SCENARIOS } from "./wait-scenarios.ts";

/** Grants that no SDK call of these scenarios shows. AWS itself uses most of them. */
const UNSEEN = [
  // The runtime writes the logs.
  /^(webhook|step|tool|heartbeat) logs:(CreateLogStream|PutLogEvents) \S+:log-group:Agent\w+:\*$/,
  // The mapping's. Its receiving and deleting are not here, since the harness polls with the function's role.
  /^(step|tool) sqs:GetQueue(Attributes|Url) \S+:Agent(Inbox|Work)[0-9A-F]{8}(\.fifo)?$/,
  // Without it, S3 answers for a missing object as for a denied one.
  /^(webhook|tool|worker) s3:ListBucket arn:aws:s3:::wakeloop$/,
  // Only the first release stored attachments there.
  /^tool s3:GetObject arn:aws:s3:::wakeloop\/file\/test\/\*$/,
  // Scheduler leaves there what it could not deliver.
  /^scheduler sqs:SendMessage \S+:AgentWorkDeadLetters\w+$/,
];

async function start() {
  const chat = await platform.start();
  const embedding = await site((_request, response) => sendJson(response, 200, { data: [{ embedding: [1, 0] }] }));
  const agent = await deploy(
    (model) => busyAgent({ modelUrl: model.url, embeddingUrl: embedding.url, telegramUrl: chat.apiUrl }),
    { secrets: { ...chat.secrets, TOOL_KEY, HOOK_SECRET, JWT_SECRET, MODEL_KEY: "the-model-key" }, respond },
  );
  const { cwd } = agent;
  const env = { ...agent.signedInAs("worker"), HOME: cwd, TOOL_KEY };
  const worker = startWakeloop(["worker", "laptop"], { cwd, env });
  await agent.until(() => worker.stdout.includes("is ready") || worker.child.exitCode !== null);
  expect(worker.child.exitCode, worker.stderr).toBe(null);
  async function tell(message) {
    const response = await fetch(`${agent.url}/webhooks/telegram`, { method: "POST", ...chat.message(message) });
    expect([response.status, await response.text()]).toEqual([200, "\n"]);
  }
  return { ...agent, chat, tell };
}

test("no call is denied, no grant goes unused, and no secret leaks", { timeout: 600_000 }, async ({ annotate }) => {
  const agent = await start();
  const { iam } = agent;
  expectSeparation(agent);
  for (const [name, scenario] of Object.entries({ ...STREAM_SCENARIOS, ...SCENARIOS, ...WAIT_SCENARIOS })) {
    await scenario(agent).catch((cause) => {
      throw new Error(`The scenario "${name}" failed.`, { cause });
    });
  }

  const places = await agent.expectNoDenialOrLeak();
  // The search can find what is there, deflated or not.
  expect(holdersOf(places, "The long prompt ends.")).toEqual(["assembly", "prompts", "table", "bucket"]);
  expect(holdersOf(places, "dead letter went back to the work")).toEqual(["output"]);

  const unused = () => iam.unused().filter((grant) => !UNSEEN.some((pattern) => pattern.test(grant)));
  await annotate(
    `${iam.calls.length} calls, ${Object.values(iam.grants).flat().length} grants, ${iam.unused().length} unseen`,
  );
  expect(unused()).toEqual([]);

  // One prefix more, on an action that is in use, is found out.
  const Condition = { "ForAllValues:StringLike": { "dynamodb:LeadingKeys": ["claim#test#*", "log#test#*"] } };
  const Resource = arnOf("dynamodb", "table/wakeloop");
  iam.grants.tool.push(...grantsIn([{ Effect: "Allow", Action: "dynamodb:GetItem", Resource, Condition }]));
  expect(unused()).toEqual([`tool dynamodb:GetItem ${Resource} log#test#*`]);
});

/** Asks the policies who may do what, whether or not any code would try. */
function expectSeparation({ iam, resources }) {
  const whoMay = (actions, resource, context) =>
    Object.keys(iam.grants)
      .filter((principal) => actions.some((action) => iam.wouldAllow(principal, { action, resource, context })))
      .sort();
  const onItem = (actions, key) =>
    whoMay(
      actions.map((action) => `dynamodb:${action}`),
      arnOf("dynamodb", "table/wakeloop"),
      { "dynamodb:LeadingKeys": key },
    );
  const [READS, WRITES] = [
    ["GetItem", "BatchGetItem", "Query", "Scan"],
    ["PutItem", "UpdateItem", "DeleteItem", "BatchWriteItem"],
  ];
  const readersOf = (kind) =>
    whoMay(
      ["ssm:GetParameter", "ssm:GetParameters", "ssm:GetParametersByPath", "ssm:GetParameterHistory"],
      arnOf("ssm", `parameter/wakeloop/test/dev/${kind}/ANY`),
    );

  expect(["channel", "model", "webhook", "tool"].map(readersOf)).toEqual([
    ["step"],
    ["step"],
    ["webhook"],
    ["heartbeat", "tool"],
  ]);
  for (const kind of ["log", "checkpoint"]) {
    expect(onItem(WRITES, `${kind}#test#a#1`)).toEqual(["step"]);
    expect(onItem(READS, `${kind}#test#a#1`)).toEqual(["step", "webhook"]);
    expect(whoMay(["s3:PutObject", "s3:DeleteObject"], `arn:aws:s3:::wakeloop/${kind}/test/a/b`)).toEqual(["step"]);
  }
  expect(onItem([...READS, ...WRITES], "log#other#a#1")).toEqual([]);

  // A wide grant counts as used after one call, and a managed policy is not in the template to be read.
  const isWide = ({ action, resource }) => action.includes("*") || resource === "*";
  expect(Object.values(iam.grants).flat().filter(isWide)).toEqual([]);
  expect(ofType(resources, "IAM::Role").flatMap(({ properties }) => properties.ManagedPolicyArns ?? [])).toEqual([]);
}
