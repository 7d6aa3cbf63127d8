import { join } from "node:path";
import { App, Stack, Validations } from "aws-cdk-lib";
import { Annotations, Match, Template } from "aws-cdk-lib/assertions";
import { Table } from "aws-cdk-lib/aws-dynamodb";
import {
  GatewayVpcEndpointAwsService,
  InterfaceVpcEndpointAwsService,
  SecurityGroup,
  SubnetType,
  Vpc,
} from "aws-cdk-lib/aws-ec2";
import { Bucket } from "aws-cdk-lib/aws-s3";
import { AwsSolutionsChecks } from "cdk-nag";
import { expect, onTestFinished, test, vi } from "vitest";
import { WakeloopAgent } from "wakeloop/cdk";
import { drawBlueprint } from "../../../dist/infra/cdk/blueprint.js";
import { loadProject } from "../../../dist/infra/project/load-agent.js";
import { folderWith } from "../../support/folders.ts";
import { agentSource } from "../../support/processes.ts";

// These reach only `unbundled`. A construct that is given no blueprint bundles its agent in another process.
vi.mock("../../../dist/infra/cdk/bundle.js", () => ({
  bundleFunction: async (_name, _project, folder) => ({ folder }),
}));
vi.mock("../../../dist/infra/cdk/load-check.js", () => ({ checkLoads: async () => [] }));

function newStack() {
  const app = new App({ outdir: folderWith(), context: { "@aws-cdk/core:validateAgainstDefaultRules": true } });
  return { app, stack: new Stack(app, "Mine") };
}
const agentIn = (files) => join(folderWith({ "agent.ts": agentSource(), ...files }), "agent.ts");

/** The props for an agent whose functions have no code, for a test that looks only at the template. */
async function unbundled(source = agentSource()) {
  const agent = agentIn({ "agent.ts": source });
  return { agent, blueprint: await drawBlueprint(await loadProject(agent), {}, folderWith({ "index.mjs": "" })) };
}

test("two agents share a stack that passes CDK's validation and cdk-nag, and neither sees the other's .env", () => {
  const { app, stack } = newStack();
  const tools = 'gitDiff({ runOn: "laptop" }), reminders()';
  const bedrock = 'fallbackModel: { id: "b", provider: "bedrock" },';
  const pattern = { source: ["aws.s3"], detail: { size: [{ numeric: [">", 0] }], owner: [null] } };
  const prelude = 'import { trigger } from "wakeloop";';
  const triggers = `triggers: [
    trigger({ name: "files", eventPattern: ${JSON.stringify(pattern)}, to: "http:ops", prompt: "Look." }),
    trigger({ name: "hook", secret: secret("HOOK"), to: "http:ops", prompt: "Look." }),
  ],`;
  const one = new WakeloopAgent(stack, "One", {
    agent: agentIn({
      "agent.ts": agentSource({ prelude, tools, options: bedrock + triggers }),
      ".env": "OPENAI_MODEL=first",
    }),
    alarmEmail: "ops@example.com",
    maxConcurrency: 4,
  });
  const two = new WakeloopAgent(stack, "Two", { agent: agentIn(), stage: "prod", logRetention: 7 });
  Validations.of(app).addPlugins(new AwsSolutionsChecks(app));
  const template = Template.fromJSON(app.synth().getStackArtifact("Mine").template);

  const variablesOf = ({ functions }) =>
    template.toJSON().Resources[stack.getLogicalId(functions.step.node.defaultChild)].Properties.Environment.Variables;
  expect([variablesOf(one).OPENAI_MODEL, variablesOf(two).OPENAI_MODEL]).toEqual(["first", undefined]);
  expect(process.env.OPENAI_MODEL).not.toBe("first");
  Annotations.fromStack(stack).hasWarning("/Mine/Two", Match.stringLikeRegexp("No model is named"));

  // CloudFormation knows a schedule by its name alone.
  const names = Object.values(template.findResources("AWS::Scheduler::Schedule")).map((each) => each.Properties.Name);
  expect(new Set(names).size).toBe(2);
  template.resourcePropertiesCountIs(
    "AWS::Lambda::EventSourceMapping",
    { ScalingConfig: { MaximumConcurrency: 4 } },
    2,
  );
  template.resourcePropertiesCountIs("AWS::Logs::LogGroup", { RetentionInDays: 7 }, 4);
  template.resourcePropertiesCountIs("AWS::CloudWatch::Alarm", { AlarmActions: Match.anyValue() }, one.alarms.length);
  template.hasResourceProperties("AWS::SNS::Subscription", { Protocol: "email", Endpoint: "ops@example.com" });
  expect(JSON.stringify(template.findResources("AWS::SNS::TopicPolicy"))).toContain("cloudwatch.amazonaws.com");
  const withBedrock = Object.entries(template.findResources("AWS::IAM::Policy")).filter(([, policy]) =>
    JSON.stringify(policy).includes("bedrock:InvokeModel"),
  );
  expect(withBedrock.map(([id]) => id)).toEqual([expect.stringMatching(/^OneStepRole/)]);
  expect([one.workerPolicy !== undefined, two.workerPolicy]).toEqual([true, undefined]);

  // One rule, which only the two work queues let in, and which does not exist before they do.
  const [rule, ...otherRules] = Object.values(template.findResources("AWS::Events::Rule"));
  const admitting = Object.entries(template.toJSON().Resources).filter(([, each]) =>
    JSON.stringify(each).includes("events.amazonaws.com"),
  );
  expect([otherRules, JSON.parse(rule.Properties.EventPattern)]).toEqual([[], pattern]);
  expect(admitting.map(([id]) => id.slice(0, -8))).toEqual(["OneWorkDeadLettersPolicy", "OneWorkPolicy"]);
  expect(rule.DependsOn.toSorted()).toEqual(admitting.map(([id]) => id));
  for (const [, { Properties }] of admitting) {
    const { Action, Condition } = Properties.PolicyDocument.Statement.at(-1);
    expect(Action).toBe("sqs:SendMessage");
    expect(JSON.stringify(Condition.ArnEquals["aws:SourceArn"])).toContain(`:rule/${rule.Properties.Name}"`);
  }

  // Nothing that is billed by the hour, and no reserved concurrency.
  expect(JSON.stringify(template)).not.toMatch(/AWS::(EC2|KMS|SecretsManager)|VpcConfig|Reserved|Provisioned|Custom::/);
});

test("what is granted to the agent goes to its tools alone, and cdk-nag can fail", async () => {
  const { app, stack } = newStack();
  const props = await unbundled();
  const agent = new WakeloopAgent(stack, "Bot", props);
  new Bucket(stack, "Reports").grantRead(agent);
  const policies = Object.entries(Template.fromStack(stack).findResources("AWS::IAM::Policy"));
  expect(policies.filter(([, policy]) => JSON.stringify(policy).includes("Reports")).map(([id]) => id)).toEqual([
    expect.stringMatching(/^BotToolRole/),
  ]);
  expect(() => agent.connections).toThrow(/Give it a "vpc"/);
  expect(() => new WakeloopAgent(stack, "Twin", props)).toThrow(/Mine\/Bot is also the agent "test"/);

  Validations.of(app).addPlugins(new AwsSolutionsChecks(app));
  expect(() => app.synth({ force: true })).toThrow(/Mine\/Reports.*AwsSolutions-S1/s);
});

test("subnets from which tools could not reach AWS are refused, until they have every endpoint", async () => {
  const { stack } = newStack();
  const [props, vpc] = [await unbundled(), new Vpc(stack, "Closed", { natGateways: 0 })];
  const inPublic = { ...props, vpc, vpcSubnets: { subnetType: SubnetType.PUBLIC } };
  expect(() => new WakeloopAgent(stack, "Public", inPublic)).toThrow(/no public address/);
  expect(
    new WakeloopAgent(stack, "Routed", { ...props, stage: "a", vpc: new Vpc(stack, "Open") }).node.validate(),
  ).toEqual([]);

  const securityGroups = [new SecurityGroup(stack, "Tools", { vpc })];
  const agent = new WakeloopAgent(stack, "Bot", { ...props, vpc, securityGroups });
  expect(agent.connections.securityGroups).toEqual(securityGroups);
  for (const name of ["DYNAMODB", "S3"]) vpc.addGatewayEndpoint(name, { service: GatewayVpcEndpointAwsService[name] });
  vpc.addInterfaceEndpoint("Sqs", { service: InterfaceVpcEndpointAwsService.SQS });
  expect(agent.node.validate()).toEqual([expect.stringMatching(/^E_VPC.*cannot reach SSM, EventBridge Scheduler\./)]);
  vpc.addInterfaceEndpoint("Ssm", { service: InterfaceVpcEndpointAwsService.SSM });
  vpc.addInterfaceEndpoint("Scheduler", { service: new InterfaceVpcEndpointAwsService("scheduler") });
  expect(agent.node.validate()).toEqual([]);
  expect(agent.node.metadata.map(({ data }) => data)).toContainEqual(expect.stringContaining("no web page"));
});

test("in the example, only `tool` joins the VPC and gets the rights, and cdk-nag finds nothing", async () => {
  vi.stubEnv("CDK_OUTDIR", folderWith());
  onTestFinished(() => vi.unstubAllEnvs());
  const { stack } = await import("../../../examples/own-stack/vpc.ts");
  Validations.of(stack.node.root).addPlugins(new AwsSolutionsChecks(stack.node.root));
  const resources = Object.entries(stack.node.root.synth().getStackArtifact("Platform").template.Resources);
  const holding = (text) =>
    resources.flatMap(([id, each]) => (JSON.stringify(each).includes(text) ? id.slice(0, -8) : []));
  expect(holding("VpcConfig")).toEqual(["AssistantTool"]);
  for (const right of ["rds-db:connect", "ec2:CreateNetworkInterface", "lambda:SourceFunctionArn"])
    expect(holding(right)).toEqual(["AssistantToolRoleDefaultPolicy"]);
  expect(resources.map(([, { Type }]) => Type).filter((type) => type.includes("EC2"))).toEqual([
    "AWS::EC2::SecurityGroup",
    "AWS::EC2::SecurityGroupIngress",
  ]);
});

test("a stack of one's own leaves a note of the data that it made, and of no other", async () => {
  const { stack } = newStack();
  const [table, bucket] = [Table.fromTableName(stack, "T", "shared"), Bucket.fromBucketName(stack, "B", "shared")];
  for (const [stage, props] of Object.entries({ own: {}, half: { table }, given: { table, bucket } }))
    new WakeloopAgent(stack, stage, { ...(await unbundled()), stage, ...props });
  const notes = Template.fromStack(stack).findResources("AWS::SSM::Parameter", {
    DeletionPolicy: "RetainExceptOnCreate",
  });
  // With another id, CloudFormation would try to make the note again, and no stack could be updated.
  expect(
    Object.entries(notes).map(([id, { Properties }]) =>
      [id, Properties.Name, ...JSON.stringify(Properties.Value).match(/WAKELOOP_\w+/g)].join(" "),
    ),
  ).toMatchInlineSnapshot(`
    [
      "ownIfThisExistsDataWasKeptSoPassTableAndBucketOrRunWakeloopDeployA63BF956 /wakeloop/test/own/kept WAKELOOP_TABLE WAKELOOP_BUCKET",
      "halfIfThisExistsDataWasKeptSoPassTableAndBucketOrRunWakeloopDeploy9A494D47 /wakeloop/test/half/kept WAKELOOP_BUCKET",
    ]
  `);
});

test("with the longest names and the most workers, the workers' policy is within IAM's size", async () => {
  const { stack } = newStack();
  const tools = Array.from(
    { length: 8 },
    (_, index) => `defineTool({ name: "t${index}", description: "T.", runOn: "${`${index}`.repeat(20)}", run() {} })`,
  );
  const source = agentSource({ tools: tools.join() }).replace('name: "test"', `name: "${"n".repeat(40)}"`);
  new WakeloopAgent(stack, "Agent", { ...(await unbundled(source)), stage: "s".repeat(32) });
  const [{ Properties }] = Object.values(Template.fromStack(stack).findResources("AWS::IAM::ManagedPolicy"));
  // CloudFormation makes names of up to 80 characters for a queue, 63 for a bucket, 64 for a role or group, and about 120 here for a table.
  const arnChars = (id) =>
    /Bucket/.test(id) ? 13 + 63 : /Table/.test(id) ? 52 + 120 : /Schedules/.test(id) ? 31 + 64 : 41 + 80;
  const resolved = JSON.stringify(Properties.PolicyDocument, (_key, value) => {
    const text = (part) =>
      typeof part === "string"
        ? part
        : "x".repeat(part.Ref?.startsWith("AWS::") ? 14 : arnChars(part.Ref ?? part["Fn::GetAtt"][0]));
    return value?.["Fn::Join"]
      ? value["Fn::Join"][1].map(text).join("")
      : value?.Ref || value?.["Fn::GetAtt"]
        ? text(value)
        : value;
  });
  expect(resolved.length).toBeLessThan(6144);
});

test("maxPollers puts both mappings in provisioned mode", () => {
  const { stack } = newStack();
  new WakeloopAgent(stack, "Bot", { agent: agentIn(), maxPollers: 900 });
  Template.fromStack(stack).resourcePropertiesCountIs(
    "AWS::Lambda::EventSourceMapping",
    { ProvisionedPollerConfig: { MinimumPollers: 2, MaximumPollers: 900 } },
    2,
  );
});

test.each([
  [{ agent: "nowhere.ts" }, /E_AGENT_MISSING: There is no file/],
  [{ agent: "agent.ts", stage: "Prod/1" }, /"stage" is 'Prod\/1'/],
  [{ agent: "agent.ts", maxConcurrency: 1 }, /from 2 to 1000/],
  [{ agent: "agent.ts", maxPollers: 2001 }, /from 2 to 2000/],
  [{ agent: "agent.ts", maxPollers: 900, maxConcurrency: 4 }, /only one of "maxConcurrency" and "maxPollers"/],
  [{ agent: "agent.ts", alarmEmail: "ops" }, /e-mail address/],
  [{ agent: "agent.ts", vpc: "vpc-0123" }, /a VPC construct/],
  [{ agent: "agent.ts", securityGroups: [] }, /"securityGroups" has no effect outside a VPC/],
  [{ agent: "agent.ts", toolPolicy: [{ Action: "s3:*" }] }, /a list of PolicyStatement/],
  [{ file: "agent.ts" }, /no option "file"/],
])("the props %j are refused", (props, error) => {
  expect(() => new WakeloopAgent(newStack().stack, "Bot", props)).toThrow(error);
});

test("an agent that ends its process is reported", () => {
  const agent = agentIn({ "agent.ts": "process.exit(3);" });
  expect(() => new WakeloopAgent(newStack().stack, "Bot", { agent })).toThrow(/E_AGENT_LOAD.*exit code 3/);
});

test("the example app synthesises", async () => {
  vi.stubEnv("CDK_OUTDIR", folderWith());
  onTestFinished(() => vi.unstubAllEnvs());
  const { stack } = await import("../../../examples/own-stack/app.ts");
  expect(JSON.stringify(Template.fromStack(stack))).toContain("REPORTS_BUCKET");
});
