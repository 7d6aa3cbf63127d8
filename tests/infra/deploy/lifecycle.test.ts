import { readFileSync } from "node:fs";
import { join } from "node:path";
import { CloudFormation } from "@aws-sdk/client-cloudformation";
import { DynamoDB } from "@aws-sdk/client-dynamodb";
import { Lambda } from "@aws-sdk/client-lambda";
import { S3 } from "@aws-sdk/client-s3";
import { Scheduler } from "@aws-sdk/client-scheduler";
import { SSM } from "@aws-sdk/client-ssm";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { findKept } from "../../../infra/account/data.ts";
import { hasOwnStack } from "../../../infra/account/stack.ts";
import { connect } from "../../../shared/aws/connect.ts";
import { toItem } from "../../../shared/storage/items.ts";
import { hash, reminderKey } from "../../../shared/storage/keys.ts";
import { Logs } from "../../../shared/storage/log.ts";
import { platform } from "../../shared/channels/telegram/fake.ts";
import { CHECKOUT, folderWith, write } from "../../support/folders.ts";
import { hasMoto } from "../../support/moto.ts";
import { startNode, wakeloop } from "../../support/processes.ts";
import { awsAccount } from "./account.ts";

const KEY = "sk-a-key-for-the-model";
const SYNTH = ["--app", `"${process.execPath}" "${join(CHECKOUT, "dist/cli/main.js")}" synth`];
/** What the last `SYNTH` wrote. */
const ASSEMBLY = ["--app", "cdk.out"];
const DEPLOY = ["deploy", "--require-approval", "never"];
const SLOW = { timeout: 900_000 };

const agentWith = (
  apiUrl,
  { instructions = "Be of use.", runOn = "laptop" } = {},
) => `import { defineAgent, defineTool, secret } from "wakeloop";
import { http, telegram } from "wakeloop/channels";
export default defineAgent({
  name: "team_bot",
  instructions: "${instructions}",
  tools: [defineTool({ name: "diff", description: "Diff.", run: () => "", localOnly: "runs git", ${runOn ? `runOn: "${runOn}"` : ""} })],
  channels: [
    http({ token: secret("WAKELOOP_TOKEN") }),
    telegram({ token: secret("TELEGRAM_TOKEN"), webhookSecret: secret("TELEGRAM_WEBHOOK_SECRET"), apiUrl: "${apiUrl}" }),
  ],
});`;

async function setUp(options) {
  const [account, telegram] = [await awsAccount(options), await platform.start()];
  const variables = { OPENAI_MODEL: "m", OPENAI_API_KEY: KEY, WAKELOOP_ALARM_EMAIL: "ops@example.com" };
  const lines = Object.entries({ ...variables, ...telegram.secrets }).map((pair) => `${pair.join("=")}\n`);
  const cwd = folderWith({ "agent.ts": agentWith(telegram.apiUrl), ".env": lines.join("") });
  const env = { ...account.moto.env, HOME: folderWith(), OPENAI_BASE_URL: null };
  const run = async (...args) => {
    const ended = await wakeloop(args, { cwd, env });
    for (const value of [KEY, telegram.secrets.TELEGRAM_TOKEN])
      expect(ended.stdout + ended.stderr).not.toContain(value);
    return ended;
  };
  const succeed = async (...args) => {
    const ended = await run(...args);
    expect(ended.code, ended.stderr).toBe(0);
    return ended;
  };
  const { config } = account.moto;
  const ssm = new SSM(config);
  const parameters = async () => {
    const { Parameters } = await ssm.getParametersByPath({ Path: "/wakeloop", Recursive: true, WithDecryption: true });
    return Object.fromEntries(Parameters.map(({ Name, Value }) => [Name.replace("/wakeloop/team_bot/", ""), Value]));
  };
  const functions = async () => (await new Lambda(config).listFunctions()).Functions;
  const plainCdk = (...args) =>
    startNode("node_modules/aws-cdk/bin/cdk", [...args, "--no-notices"], {
      cwd,
      env: { ...env, CDK_DISABLE_CLI_TELEMETRY: "true" },
    }).ended;
  const cdk = async (...args) => {
    const { code, stderr } = await plainCdk(...args);
    expect(code, stderr).toBe(0);
  };
  // With no key the doctor asks no model, and with a tool that needs this machine it builds no bundles.
  write(cwd, { "local.ts": agentWith(telegram.apiUrl, { runOn: null }) });
  const doctor = async () => {
    const options = { cwd, env: { ...env, OPENAI_API_KEY: "" } };
    const { stdout } = await wakeloop(["doctor", "--json", "--agent", "local.ts"], options);
    return JSON.parse(stdout).map(({ check, status, text }) => `${check} ${status}: ${text}`);
  };
  return { account, telegram, cwd, env, config, run, succeed, parameters, functions, plainCdk, cdk, doctor };
}

const containing = (...patterns) => expect.arrayContaining(patterns.map((each) => expect.stringMatching(each)));

// Each synthesis costs ten seconds of processor time, so each test is one story that needs few of them.
describe.skipIf(!hasMoto())("on moto", () => {
  test("deploy bootstraps, stores secrets and registers webhooks, and data outlives a destroy", SLOW, async () => {
    const { account, telegram, cwd, config, run, succeed, parameters, functions } = await setUp({ quota: 10 });
    const stage = ["--stage", "prod"];
    // A note of data that has since been deleted is in nobody's way.
    const stale = JSON.stringify({ format: 1, env: { WAKELOOP_TABLE: "gone", WAKELOOP_BUCKET: "gone" } });
    await new SSM(config).putParameter({ Name: "/wakeloop/team_bot/prod/kept", Type: "String", Value: stale });

    expect(await run("deploy", ...stage)).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/Bootstrap it.*--yes/),
    });
    expect((await new CloudFormation(config).listStacks()).StackSummaries).toEqual([]);
    expect(await parameters()).toEqual({ "prod/kept": stale });

    const first = await succeed("deploy", "--yes", ...stage);
    expect(first.stdout).toBe(`${account.url}\n`);
    expect(first.stderr).toContain("does not use the table gone");
    expect(first.stderr).toContain("npx wakeloop worker laptop --stage prod");
    expect((await functions()).map(({ Runtime }) => Runtime)).toEqual(Array(4).fill("nodejs24.x"));
    const [template] = account.templates;
    const mappings = Object.values(template.Resources).filter(({ Type }) => Type.endsWith("EventSourceMapping"));
    expect(mappings.map(({ Properties }) => Properties.ScalingConfig.MaximumConcurrency)).toEqual([3, 3]);
    expect(JSON.stringify(template)).toContain("ops@example.com");
    expect(JSON.stringify(template)).not.toContain(KEY);
    expect(await parameters()).toEqual({
      "prod/model/OPENAI_API_KEY": KEY,
      "prod/channel/TELEGRAM_TOKEN": telegram.secrets.TELEGRAM_TOKEN,
      "prod/webhook/TELEGRAM_WEBHOOK_SECRET": telegram.secrets.TELEGRAM_WEBHOOK_SECRET,
      "prod/webhook/WAKELOOP_TOKEN": /WAKELOOP_TOKEN=(\w{48})/.exec(readFileSync(join(cwd, ".env"), "utf8"))[1],
      "prod/resources": expect.any(String),
      "prod/kept": expect.stringMatching(/WAKELOOP_TABLE":"(?!gone)/),
    });
    expect(telegram.webhook).toMatchObject({ url: `${account.url}webhooks/telegram`, secret_token: "hook-secret" });

    expect((await succeed("diff", ...stage)).stdout).toContain("There were no differences");

    const resources = async () => JSON.parse((await parameters())["prod/resources"]).env;
    const before = await resources();
    const ports = connect({ env: { ...account.moto.env, ...before }, warn: console.warn });
    const [name, owner] = [{ agent: "team_bot", session: "http:ops" }, hash("ana")];
    const origin = { sender: { id: "http:ana" }, replyTo: null, hops: 0 };
    const timing = { timezone: "UTC", everyMinutes: 60, atMs: Date.now() - 30 * 60_000 };
    const reminder = { owner, id: "one", text: "Stretch.", timing, session: name.session, origin };
    await ports.table.put(
      await toItem(ports, "reminder", name, reminderKey(name.agent, owner, "one"), reminder),
      "always",
    );
    await ports.blobs.put("output/team_bot/a/b", Buffer.from("kept"));

    const call = { id: "call_1", providerId: "1", tool: "refund", arguments: "{}", queue: "" };
    const approval = {
      number: 1,
      code: "c0de",
      input: "{}",
      askedAtMs: Date.now(),
      expiresAtMs: Date.now() + 3_600_000,
    };
    const logs = new Logs(ports, name.agent);
    await logs.commit(await logs.load("http:waiting"), [
      { kind: "turn-started", id: "turn_1", origin },
      { kind: "answered", text: "", calls: [call] },
      { kind: "approval-asked", callId: call.id, approval },
    ]);
    const stranded = /"http:waiting": A call of refund waits for approval, and that tool is gone/;
    const templates = account.templates.length;
    const stopped = await run("deploy", "--yes", ...stage);
    expect([stopped.code, stopped.stderr, account.templates.length]).toEqual([
      1,
      expect.stringMatching(stranded),
      templates,
    ]);
    expect(stopped.stderr).toContain("--allow-stranded. Nothing was deployed.");

    expect((await run("destroy", ...stage)).stderr).toContain("--yes");
    expect(await functions()).toHaveLength(4);
    const destroyed = await succeed("destroy", "--yes", ...stage);
    expect(destroyed.stdout).toMatch(new RegExp(`${before.WAKELOOP_TABLE}.*destroy --delete-data --stage prod`, "s"));
    expect(destroyed.stderr).not.toMatch(/warning/i);
    expect(await functions()).toEqual([]);

    account.quota = 1000;
    telegram.webhook.url = "https://elsewhere.example/";
    expect((await succeed("deploy", "--no-webhooks", "--allow-stranded", ...stage)).stderr).toMatch(stranded);
    expect(telegram.webhook.url).toBe("https://elsewhere.example/");
    expect(await resources()).toMatchObject({
      WAKELOOP_TABLE: before.WAKELOOP_TABLE,
      WAKELOOP_BUCKET: before.WAKELOOP_BUCKET,
    });
    expect(JSON.stringify(account.templates.at(-1))).not.toMatch(/MaximumConcurrency|AWS::DynamoDB::Table/);
    expect(String(Buffer.from(await ports.blobs.get("output/team_bot/a/b")))).toBe("kept");
    const schedule = await new Scheduler(config).getSchedule({ Name: `reminder-${owner}-one` });
    expect(Math.abs(schedule.StartDate - (timing.atMs + 60 * 60_000))).toBeLessThan(1000);

    write(cwd, { "agent.ts": agentWith(telegram.apiUrl, { instructions: "Be brief." }) });
    const changed = await succeed("diff", ...stage);
    expect([changed.stdout.includes("Agent/Step"), changed.stdout.includes("Agent/Webhook")]).toEqual([true, false]);
    expect(changed.stderr).toContain(`left: ${before.WAKELOOP_TABLE} and ${before.WAKELOOP_BUCKET}`);

    await succeed("destroy", "--yes", "--delete-data", ...stage);
    expect((await new DynamoDB(config).listTables()).TableNames).toEqual([]);
    expect((await new S3(config).listBuckets()).Buckets.map(({ Name }) => Name)).toEqual([
      expect.stringMatching(/^cdk-/),
    ]);
    expect(await parameters()).toEqual({});
    expect((await run("destroy", "--yes", ...stage)).stderr).toContain("E_NOT_DEPLOYED");
  });

  test("plain cdk deploys the same stack, and after its destroy only one that takes up the data", SLOW, async () => {
    const world = await setUp({ quota: 10 });
    const { functions, cdk, doctor } = world;
    expect(await doctor()).toEqual(
      containing(/^Credentials ok/, /^Bootstrap warn.*deploy/, /^Quota warn.*Service Quotas/, /^Webhooks warn.*deploy/),
    );
    await cdk("bootstrap", "aws://123456789012/us-east-1");
    await cdk(...DEPLOY, ...SYNTH);
    expect(await functions()).toHaveLength(4);

    await followDoctor(world);
    await destroyAndTakeUp(world);
  });
});

/** Plain cdk stores no secret and registers no webhook. The doctor names each lack, and its advice mends it. */
async function followDoctor({ telegram, cwd, env, run, succeed, doctor }) {
  expect(await doctor()).toEqual(
    containing(/^Bootstrap ok/, /^Secrets fail.*TELEGRAM_TOKEN.*secrets push/, /^Webhooks fail: telegram.*secrets set/),
  );
  expect(await run("secrets", "push")).toMatchObject({ code: 1, stderr: expect.stringContaining("WAKELOOP_TOKEN") });
  await wakeloop(["secrets", "set", "WAKELOOP_TOKEN"], { cwd, env, input: "a-token\n" });
  const findings = await doctor();
  expect(findings).toEqual(containing(/^Secrets ok: The stage/, /^Webhooks fail: telegram sends to no address/));
  await succeed(.../wakeloop (connect [^"]*)/.exec(findings.join())[1].split(" "));
  expect((await doctor()).filter((line) => line.startsWith("Webhooks"))).toEqual([
    expect.stringMatching(/^Webhooks ok.* answers/),
    `Webhooks ok: telegram sends to ${telegram.webhook.url}.`,
  ]);
}

async function destroyAndTakeUp({ account, config, succeed, parameters, functions, plainCdk, cdk }) {
  const dataIn = async (name) => {
    const { WAKELOOP_TABLE: table, WAKELOOP_BUCKET: bucket } = JSON.parse((await parameters())[`dev/${name}`]).env;
    return { table, bucket };
  };
  const data = await dataIn("resources");
  await cdk("destroy", ...ASSEMBLY, "--force");
  expect(await dataIn("kept")).toEqual(data);

  const refused = await plainCdk(...DEPLOY, ...ASSEMBLY);
  expect([refused.code, refused.stderr]).toEqual([1, expect.stringContaining("PassTableAndBucketOrRunWakeloopDeploy")]);
  expect([await functions(), await dataIn("kept")]).toEqual([[], data]);

  expect((await plainCdk(...DEPLOY, ...SYNTH, "-c", `table=${data.table}`)).stderr).toContain("Give both");
  await cdk(...DEPLOY, ...SYNTH, "-c", `table=${data.table}`, "-c", `bucket=${data.bucket}`);
  expect(await dataIn("resources")).toEqual(data);
  expect(JSON.stringify(account.templates.at(-1))).not.toMatch(/AWS::DynamoDB::Table|\/kept/);
  expect((await succeed("redrive", "--stage", "dev")).stderr).toContain("0 reminders set again");
  // So "wakeloop deploy" would update this stack, and keep its data.
  const stage = { agent: "team_bot", stage: "dev" };
  vi.stubEnv("AWS_ENDPOINT_URL", config.endpoint);
  onTestFinished(() => vi.unstubAllEnvs());
  expect([await hasOwnStack(config, stage), await findKept(config, stage)]).toEqual([true, data]);
}
